import { access, constants, mkdir, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { Command } from 'commander'
import { messageOf, UsageError } from '../base/usage-error.js'
import type { CheckOptions, ControllerSource, FaultName } from '../testing/index.js'
import { interrupted } from '../command-line/interrupted.js'
import { collect, durationOption, moduleHelp, wholeNumberFrom } from '../command-line/options.js'
import { progressLine, type ProgressLine } from './progress-line.js'

interface Flags extends Pick<
  CheckOptions,
  | 'exec'
  | 'ignore'
  | 'skip'
  | 'pairs'
  | 'strict'
  | 'replay'
  | 'seed'
  | 'budget'
  | 'concurrency'
  | 'quiet'
  | 'stepTimeout'
> {
  apply: string[]
  fault?: FaultName[]
  junit?: string
}

/** `evenkeel check`: searches for a fault after which a controller does not converge. */
export function checkCommand(): Command {
  return new Command('check')
    .description('search for a fault after which the controllers do not converge')
    .argument('[module...]', moduleHelp)
    .option('--exec <command>', 'check this program instead of a module; it gets KUBECONFIG')
    .requiredOption('--apply <path>', 'a YAML or JSON file, or a folder of them; may be repeated', collect)
    .option(
      '--ignore <path>',
      'a field or kind not to compare, such as Greeting:status.note; may be repeated',
      collect,
    )
    .option('--fault <name>', 'try only this fault, such as crash-after; may be repeated', collect)
    .option('--skip <name>', 'do not try this fault; may be repeated', collect)
    .option(
      '--pairs <number>',
      'how many pairs of faults to try; default: 30, or 0 with --fault',
      wholeNumberFrom(0),
    )
    .option('--strict', 'fail if a plan is not reached')
    .option('--junit <file>', 'write JUnit XML, with a test case for each plan')
    .option('--replay <plan>', 'run only this plan, as a report names it')
    .option(
      '--seed <number>',
      'decides the pairs, and the objects that are converted; default: 1',
      wholeNumberFrom(1),
    )
    .addOption(durationOption('--budget', 'start no run after this long; default: 10m'))
    .option('--concurrency <runs>', 'how many runs are concurrent; default: 4', wholeNumberFrom(1))
    .addOption(
      durationOption(
        '--quiet',
        'how long a step must be idle to count as settled; default: 1s, or 3s with --exec',
      ),
    )
    .addOption(durationOption('--step-timeout', 'how long a step may take; default: 2m'))
    .action(check)
}

async function check(modules: string[], { fault, junit, ...flags }: Flags): Promise<void> {
  if (modules.length > 0 === (flags.exec !== undefined))
    throw new UsageError(
      'Give either a module or --exec COMMAND. Put a command that has arguments in quotes.',
    )
  const { checkConvergence, ConvergenceError } = await import('../testing/index.js')
  const { formatReport } = await import('../testing/check/report.js')
  const { junitReport } = await import('./check/junit-report.js')
  const { loadControllers } = await import('./modules.js')
  // Report a bad module before the slow start of a cluster.
  if (modules.length > 0) await loadControllers(modules)
  if (junit !== undefined) await prepareToWrite(junit)
  const controllers = [...new Set(modules)].map((module): ControllerSource =>
    module.includes('.') ? module : () => loadControllers([module]),
  )

  const progress = showProgress()
  // The cluster removes itself when this process ends.
  void interrupted().then(() => process.exit(2))
  const report = await checkConvergence({
    ...flags,
    faults: fault,
    controllers: modules.length > 0 ? controllers : undefined,
    onProgress: progress.show,
  })
    .catch((error: unknown) => {
      if (error instanceof ConvergenceError) return error.report
      throw error
    })
    .finally(progress.end)
  const text = formatReport(report, (plan) => `add --replay '${plan.replaceAll("'", `'\\''`)}'`)
  console.log(text)
  if (junit !== undefined) await writeFile(junit, junitReport(report, text))
  process.exitCode = report.finding ? 1 : 0
}

/** A report that cannot be written should not be found out at the end. */
async function prepareToWrite(file: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true })
    await access(dirname(file), constants.W_OK)
  } catch (error) {
    throw new UsageError(`Cannot write ${file}: ${messageOf(error)}. Choose another place.`)
  }
}

function showProgress(): ProgressLine {
  const line = progressLine()
  let hasWarned = false
  return {
    show(message, count) {
      if (!hasWarned)
        console.error(
          'Calls that the controllers make outside the cluster are real, and are repeated in every run.',
        )
      hasWarned = true
      line.show(message, count)
    },
    end: line.end,
  }
}
