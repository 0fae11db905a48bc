import { access, constants, mkdir, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { Command, Option } from 'commander'
import { messageOf, UsageError } from '../base/usage-error.js'
import { interrupted } from '../command-line/interrupted.js'
import { collect, durationOption, moduleHelp, wholeNumberFrom } from '../command-line/options.js'
import type { Finding } from '../testing/index.js'
import { optionsOf, type Flags } from './check/flags.js'
import { progressLine, type ProgressLine } from './progress-line.js'

/** `evenkeel check`: searches for a fault after which a controller does not converge. */
export function checkCommand(): Command {
  return new Command('check')
    .description('search for a fault after which the controllers do not converge')
    .argument('[module...]', moduleHelp)
    .option('--exec <command>', 'check this program instead of a module; it gets KUBECONFIG')
    .option(
      '--kubebuilder <folder>',
      "check this project's manager, with its CRDs, roles, webhooks and samples",
    )
    .option('--apply <path>', 'a YAML or JSON file, or a folder of them; may be repeated', collect)
    .option('--steps <file>', 'a YAML file of steps that follow the first apply')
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
    .option(
      '--schedules <number>',
      'how many random schedules to simulate; default: 100, or 0 with --fault or --pairs 0',
      wholeNumberFrom(0),
    )
    .addOption(
      new Option('--server <which>', 'where the runs take place; default: both, or real with --exec').choices(
        ['memory', 'real', 'both'],
      ),
    )
    .option(
      '--replicas <number>',
      'how many managers to simulate, with leader election; default: 1',
      wholeNumberFrom(1),
    )
    .option(
      '--shards <number>',
      'into how many shards they split the objects; default: 1',
      wholeNumberFrom(1),
    )
    .option('--start-time <time>', 'where the clock starts; default in a simulation: 2030-01-01T00:00:00Z')
    .option('--strict', 'fail if a plan is not reached')
    .option('--partial', 'pass although the budget ends before the single faults do')
    .option('--accepted <file>', 'a YAML file of findings that do not fail the check')
    .option('--accept-all', 'add the findings of this check to that file')
    .option('--allow-outside', 'let the controllers connect to more than the cluster and loopback')
    .option('--junit <file>', 'write JUnit XML, with a test case for each plan')
    .option('--replay <plan>', 'run only this plan, as a report names it')
    .option(
      '--seed <number>',
      'decides the pairs, the schedules and all else that is random; default: 1',
      wholeNumberFrom(1),
    )
    .addOption(durationOption('--budget', 'start no run after this long; default: 10m'))
    .option(
      '--concurrency <runs>',
      'how many runs are concurrent; default: 4 on the real server, what the machine allows for a program, and a thread for each core for schedules',
      wholeNumberFrom(1),
    )
    .addOption(
      durationOption(
        '--quiet',
        'how long a step must be idle to count as settled; default: 1s, or 3s with --exec',
      ),
    )
    .addOption(durationOption('--step-timeout', 'how long a step may take; default: 2m'))
    .action(runCheck)
}

async function runCheck(modules: string[], { junit, acceptAll, ...flags }: Flags): Promise<void> {
  if (modules.length > 0 === ((flags.exec ?? flags.kubebuilder) !== undefined))
    throw new UsageError(
      'Give either a module or --exec COMMAND or --kubebuilder FOLDER. Put a command that has arguments in quotes.',
    )
  if (!flags.apply && flags.kubebuilder === undefined)
    throw new UsageError('Give the objects that each run starts with, as --apply PATH.')
  const { check } = await import('../testing/check/check.js')
  const { startThreads } = await import('./check/threads.js')
  const { formatFinding, formatReport } = await import('../testing/check/report.js')
  const { junitReport } = await import('./check/junit-report.js')
  const { confined } = await import('../testing/check/confined.js')
  const { accept, openToAccept } = await import('./check/accept.js')
  const { loadControllers } = await import('./modules.js')
  // Report a bad module before the slow start of a cluster.
  const load = () => loadControllers(modules)
  if (modules.length > 0)
    await (flags.allowOutside ? load() : confined('the top level of a module', undefined, load))
  const acceptedFile = acceptAll ? await openToAccept(flags.accepted) : undefined
  if (junit !== undefined) await prepareToWrite(junit)

  const progress = showProgress(flags.allowOutside ?? modules.length === 0)
  // The cluster removes itself when this process ends.
  void interrupted().then(() => process.exit(2))
  const options = { ...optionsOf(modules, flags), onProgress: progress.show }
  const report = await check(options, () => startThreads(modules, flags)).finally(progress.end)
  const howToReplay = (plan: string): string => `add --replay '${plan.replaceAll("'", `'\\''`)}'`
  console.log(formatReport(report, howToReplay))
  const findings = acceptedFile === undefined ? report.findings : await accept(acceptedFile, report.findings)
  const accepted = [...report.accepted, ...report.findings.filter((each) => !findings.includes(each))]
  const textOf = (finding: Finding): string => formatFinding(finding, howToReplay)
  if (junit !== undefined) await writeFile(junit, junitReport({ ...report, findings, accepted }, textOf))
  const [first] = findings
  // Findings that are accepted just now may have come from a check that was cut short.
  const isCutShort = flags.strict ? report.notReached.length > 0 : report.untried.length > 0 && !flags.partial
  const hasFailed = first !== undefined && first.cause !== 'not-reached'
  process.exitCode = hasFailed ? 1 : !first && !isCutShort ? 0 : flags.strict ? 1 : 3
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

function showProgress(callsOut: boolean): ProgressLine {
  const line = progressLine()
  let hasWarned = !callsOut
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
