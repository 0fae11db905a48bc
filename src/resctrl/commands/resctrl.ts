import { Command, Option } from 'commander'
import { UsageError } from '../../base/usage-error.js'
import type { ResctrlAgentOptions } from '../index.js'
import { interrupted } from '../../command-line/interrupted.js'
import {
  durationOption,
  watchNamespaceOption,
  withAccessOptions,
  withLogOptions,
  withServingOptions,
  type LogFlags,
} from '../../command-line/options.js'
import type { ChoiceFlags } from './pod-choice.js'
import { keepHeapSmall } from '../../base/heap.js'

const pathOption = (flag: string, description: string): Option =>
  new Option(`${flag} <path>`, description).argParser((value) => {
    if (value === '') throw new UsageError(`${flag} is empty. Give it a path, or leave it unset.`)
    return value
  })

/** `evenkeel resctrl`: the node agent. */
export function resctrlCommand(): Command {
  const command = new Command('resctrl')
    .description("serve each pod's cache occupancy and memory bandwidth, from this node's resctrl")
    .addOption(
      pathOption('--nri-socket', "the runtime's NRI socket; default: /var/run/nri/nri.sock").env(
        'NRI_SOCKET_PATH',
      ),
    )
    .addOption(pathOption('--resctrl-root', 'default: where resctrl is mounted').env('RESCTRL_MOUNT'))
    .addOption(pathOption('--cgroup-root', "the host's cgroup mount; default: /sys/fs/cgroup"))
    .option('--auto-mount', 'mount resctrl if it is not mounted')
    .addOption(
      durationOption('--retry-interval', 'the wait between retries; default: 10s').env(
        'RESCTRL_RETRY_INTERVAL',
      ),
    )
    .addOption(watchNamespaceOption('monitor only pods in these namespaces, separated by commas'))
    .option('--pod-selector <selector>', 'monitor only pods with these labels, such as "tier=db,env!=test"')
    .option(
      '--pod-priority',
      'give free RMIDs to waiting pods by their priority, which is read from the API server',
    )
    .option('--per-domain', "also serve each pod's counters for each cache domain")
    .addOption(
      new Option('--check', 'say whether this node has what the agent needs; exit 0 if so, else 1').conflicts(
        'autoMount',
      ),
    )
  return withLogOptions(withServingOptions(withAccessOptions(command))).action(run)
}

type Flags = ResctrlAgentOptions & ChoiceFlags & LogFlags & { check?: boolean }

async function checkThisNode(options: ResctrlAgentOptions): Promise<void> {
  const { checkNode } = await import('../index.js')
  const checks = await checkNode(options)
  for (const { name, ok, message } of checks) console.log(`${ok ? 'ok     ' : 'PROBLEM'} ${name}: ${message}`)
  process.exitCode = checks.every(({ ok }) => ok) ? 0 : 1
}

async function run({ logLevel, logFormat, check, ...options }: Flags): Promise<void> {
  // The agent has little under way at any time.
  keepHeapSmall(2 * 2 ** 20)
  const { createLogger } = await import('../../observe/index.js')
  const { startResctrlAgent } = await import('../index.js')
  const log = createLogger({ level: logLevel, format: logFormat })
  const { podChoice } = await import('./pod-choice.js')
  const choice = await podChoice(options, log)
  if (check) return checkThisNode(options)
  const agent = await startResctrlAgent({ ...options, ...choice, log })
  await interrupted()
  await agent.stop()
}
