import { Command } from 'commander'
import type { LogsFlags } from './logs.js'
import type { RunFlags } from './run.js'
import { collect, withAccessOptions } from '../../command-line/options.js'

/** `evenkeel agent`: starts agent runs and shows their logs. */
export const agentCommand = (): Command =>
  new Command('agent')
    .description('start agent runs and read their logs')
    .addCommand(runCommand())
    .addCommand(logsCommand())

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
      .option('--resume <run>', 'run a finished workflow again from its first step that did not succeed')
      .option('--name <name>', "default: the file's, or else a generated one")
      .option('-p, --parameter <name=value>', 'may be repeated', collect)
      .option('--repo <url>', 'a git repository to work in')
      .option('--ref <ref>', 'its branch, tag or commit (default: HEAD)'),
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
