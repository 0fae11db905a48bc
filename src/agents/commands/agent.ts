import { Command } from 'commander'
import type { CancelFlags } from './cancel.js'
import type { ListFlags } from './list.js'
import type { LogsFlags } from './logs.js'
import type { ReleaseFlags } from './release-pods.js'
import type { RunFlags } from './run.js'
import { collect, durationOption, withAccessOptions } from '../../command-line/options.js'

/** `evenkeel agent`: starts, lists and cancels agent runs, and shows their logs. */
export const agentCommand = (): Command =>
  new Command('agent')
    .description('start, list and cancel agent runs, and read their logs')
    .addCommand(runCommand())
    .addCommand(listCommand())
    .addCommand(logsCommand())
    .addCommand(cancelCommand())
    .addCommand(releaseCommand())

const inCluster = (command: Command): Command =>
  withAccessOptions(command.option('-n, --namespace <name>', "default: the context's"))

const runCommand = (): Command =>
  inCluster(
    new Command('run')
      .description(
        'start a run and follow it; exit 0 if it succeeds, 1 if it does not, 2 if it cannot be started',
      )
      .argument('[agent]', "the Agent's name")
      .argument('[prompt]', 'what it is to do')
      .option('-f, --file <file>', 'an AgentRun as YAML or JSON, in place of the two arguments')
      .option('--resume <run>', 'go on from the step or the push that did not succeed in a finished run')
      .option('--name <name>', "default: the file's, or else a generated one")
      .option('-p, --parameter <name=value>', 'may be repeated', collect)
      .option('--secret <name>', 'a Secret whose keys become environment variables; may be repeated', collect)
      .option('--service-account <name>', "default: the provider's")
      .addOption(
        durationOption('--grace-period', 'how long the agent has to stop after a cancel (default: 30s)'),
      )
      .option('--repo <url>', 'a git repository to work in')
      .option('--ref <ref>', 'its branch, tag or commit (default: HEAD)')
      .option('--git-credentials <secret>', 'a Secret to clone and push with, which the agent does not get')
      .option('--push <branch>', 'push the work to this branch after a success'),
  ).action(async (agent: string | undefined, prompt: string | undefined, flags: RunFlags) =>
    (await import('./run.js')).startRun(agent, prompt, flags),
  )

const logsCommand = (): Command =>
  inCluster(
    new Command('logs')
      .description("print a run's logs, across its steps and attempts")
      .argument('<run>', "the run's name")
      .option('-f, --follow', 'go on until the run has finished'),
  ).action(async (run: string, flags: LogsFlags) => (await import('./logs.js')).showLogs(run, flags))

const listCommand = (): Command =>
  inCluster(
    new Command('list')
      .description('list runs, oldest first')
      .option('--agent <name>', 'only the runs of this Agent')
      .option('--active', 'only the runs that have not finished')
      .option('-A, --all-namespaces', 'in every namespace'),
  ).action(async (flags: ListFlags) => (await import('./list.js')).listRuns(flags))

const cancelCommand = (): Command =>
  inCluster(
    new Command('cancel')
      .description('stop runs and keep their records')
      .argument('<run...>', "the runs' names")
      .option('--no-wait', 'return before they have stopped'),
  ).action(async (runs: string[], flags: CancelFlags) =>
    (await import('./cancel.js')).cancelRuns(runs, flags),
  )

const releaseCommand = (): Command =>
  withAccessOptions(
    new Command('release-pods')
      .description('let pods go that were deleted over 5 minutes ago and still wait for the controller')
      .option('--watch-namespace <name>', 'may be repeated (default: all)', collect),
  ).action(async (flags: ReleaseFlags) => (await import('./release-pods.js')).releasePods(flags))
