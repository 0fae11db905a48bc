import { Command, InvalidArgumentError } from 'commander'
import type { CheckOptions, ControllerSource, FaultName } from '../testing/index.js'
import { interrupted } from './exit.js'
import { collect, durationOption, moduleHelp } from './options.js'
import { progressLine, type ProgressLine } from './progress-line.js'

interface Flags extends Pick<
  CheckOptions,
  'ignore' | 'replay' | 'seed' | 'budget' | 'concurrency' | 'quiet' | 'stepTimeout'
> {
  apply: string[]
  fault?: FaultName[]
}

/** `evenkeel check`: searches for a fault after which a controller does not converge. */
export function checkCommand(): Command {
  return new Command('check')
    .description('search for a fault after which the controllers do not converge')
    .argument('<module...>', moduleHelp)
    .requiredOption('--apply <path>', 'a YAML or JSON file, or a folder of them; may be repeated', collect)
    .option(
      '--ignore <path>',
      'a field or kind not to compare, such as Greeting:status.note; may be repeated',
      collect,
    )
    .option('--fault <name>', 'try only this fault, such as crash-after; may be repeated', collect)
    .option('--replay <plan>', 'run only this plan, as a report names it')
    .option(
      '--seed <number>',
      'decides which objects are converted between versions; default: 1',
      wholeNumber,
    )
    .addOption(durationOption('--budget', 'start no run after this long; default: 5m'))
    .option('--concurrency <runs>', 'how many runs are concurrent; default: 4', wholeNumber)
    .addOption(durationOption('--quiet', 'how long a step must be idle to count as settled; default: 1s'))
    .addOption(durationOption('--step-timeout', 'how long a step may take; default: 2m'))
    .action(check)
}

function wholeNumber(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError('Give a whole number, 1 or more.')
  return Number(value)
}

async function check(modules: string[], { fault, ...flags }: Flags): Promise<void> {
  const { checkConvergence, ConvergenceError } = await import('../testing/index.js')
  const { formatReport } = await import('../testing/check/report.js')
  const { loadControllers } = await import('./modules.js')
  // Report a bad module before the slow start of a cluster.
  await loadControllers(modules)
  const controllers = [...new Set(modules)].map((module): ControllerSource =>
    module.includes('.') ? module : () => loadControllers([module]),
  )

  const progress = showProgress()
  // The cluster removes itself when this process ends.
  void interrupted().then(() => process.exit(2))
  const report = await checkConvergence({ ...flags, faults: fault, controllers, onProgress: progress.show })
    .catch((error: unknown) => {
      if (error instanceof ConvergenceError) return error.report
      throw error
    })
    .finally(progress.end)
  console.log(formatReport(report, (plan) => `add --replay '${plan.replaceAll("'", `'\\''`)}'`))
  process.exitCode = report.finding ? 1 : 0
}

function showProgress(): ProgressLine {
  const line = progressLine()
  let hasWarned = false
  return {
    show(message) {
      if (!hasWarned)
        console.error(
          'Calls that the controllers make outside the cluster are real, and are repeated in every run.',
        )
      hasWarned = true
      line.show(message)
    },
    end: line.end,
  }
}
