import { setFlagsFromString } from 'node:v8'
import { Command, Option } from 'commander'
import type { LoggerOptions } from '../observe/index.js'
import { UsageError } from '../observe/usage-error.js'
import type { ResctrlAgentOptions } from '../resctrl/index.js'

interface Flags extends ResctrlAgentOptions {
  logLevel: LoggerOptions['level']
  logFormat: LoggerOptions['format']
}

/** `evenkeel resctrl`: the node agent. */
export function resctrlCommand(): Command {
  const path = (flag: string, description: string): Option =>
    new Option(`${flag} <path>`, description).argParser((value) => {
      if (value === '') throw new UsageError(`${flag} is empty. Give it a path, or leave it unset.`)
      return value
    })
  return new Command('resctrl')
    .description("serve each pod's cache occupancy and memory bandwidth, from this node's resctrl")
    .addOption(
      path('--nri-socket', "the runtime's NRI socket")
        .env('NRI_SOCKET_PATH')
        .default('/var/run/nri/nri.sock'),
    )
    .addOption(path('--resctrl-root', 'the resctrl mount; found by itself if unset').env('RESCTRL_MOUNT'))
    .addOption(path('--cgroup-root', "the host's cgroup mount").default('/sys/fs/cgroup'))
    .option('--auto-mount', 'mount resctrl if it is not mounted')
    .addOption(
      new Option('--retry-interval <duration>', 'the wait between retries')
        .env('RESCTRL_RETRY_INTERVAL')
        .default('10s'),
    )
    .option('--metrics-bind-address <address>', 'where to serve /metrics; 0 for nowhere', ':8080')
    .option(
      '--health-probe-bind-address <address>',
      'where to serve /healthz and /readyz; 0 for nowhere',
      ':8081',
    )
    .option('--log-level <level>', 'debug, info, warn, error or silent', 'info')
    .addOption(
      new Option('--log-format <format>', 'text on a terminal, otherwise json').choices(['json', 'text']),
    )
    .action(run)
}

async function run({ logLevel, logFormat, ...options }: Flags): Promise<void> {
  // One agent runs on every node. Left alone, V8 grows its space for short-lived objects by 30 MB.
  setFlagsFromString('--semi-space-growth-factor=1')
  const { createLogger } = await import('../observe/index.js')
  const { startResctrlAgent } = await import('../resctrl/index.js')
  const log = createLogger({ level: logLevel, format: logFormat })
  const agent = await startResctrlAgent({ ...options, log })
  await new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve))
  await agent.stop()
}
