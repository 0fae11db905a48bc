import { access, constants, mkdir, writeFile } from 'node:fs/promises'
import { availableParallelism } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { validateBatch, type Validated } from '../local/batch.js'
import { findNotebooks, type Found } from './find.js'
import { interrupted } from '../../command-line/interrupted.js'
import { htmlReport } from './html-report.js'
import { junitReport } from './junit-report.js'
import { parametersJson } from './parameters.js'
import { evidenceOf, tallyOf, verdictNames } from './text-report.js'
import { localRequest } from '../local/validate.js'
import type { NotebookChecks, RunnerRequest } from '../runner/request.js'
import { printable } from '../../observe/log-format.js'

export interface ValidateFlags extends Omit<NotebookChecks, 'strictMode'> {
  golden?: string
  savedOutputs?: boolean
  updateGolden?: boolean
  strategy?: 'exact' | 'normalized'
  tolerance?: string
  compareTimestamps?: boolean
  timestampPattern?: string[]
  ignoreOutput?: string[]
  parameter?: string[]
  parametersFile?: string[]
  kernel?: string
  timeout: string
  strict?: boolean
  jobs?: number
  output?: string
  html?: string
  junit?: string
  json?: boolean
}

const exitCodes = { passed: 0, failed: 1, error: 2 }

export async function validate(paths: string[], flags: ValidateFlags): Promise<void> {
  try {
    const found = findNotebooks(paths, [flags.golden ?? [], flags.output ?? []].flat())
    const requests = requestsFor(found, flags)
    // A report that cannot be written should not be found out after an hour of cells.
    for (const file of [flags.html ?? [], flags.junit ?? []].flat()) {
      await mkdir(dirname(file), { recursive: true })
      await access(dirname(file), constants.W_OK)
    }
    const results = await validateBatch(requests, {
      jobs: flags.jobs ?? availableParallelism(),
      timeout: flags.timeout,
      interrupted: interrupted(),
      withRows: flags.html !== undefined,
      ...(found.isMany
        ? { onNotebook: (result, done) => showProgress(result, `${done}/${requests.length}`) }
        : { onCell: process.stderr.isTTY ? console.error : undefined }),
    })
    if (flags.html !== undefined) await writeFile(flags.html, htmlReport(results))
    if (flags.junit !== undefined) await writeFile(flags.junit, junitReport(results))
    process.exitCode = Math.max(...results.map(({ report }) => exitCodes[report.outcome]))
    if (found.isMany) showMany(results, flags)
    else for (const { report } of results) showOne(report, flags)
  } catch (error) {
    process.exitCode = exitCodes.error
    showOne({ outcome: 'error', reason: 'CannotStart', message: messageOf(error), results: [] }, flags)
  }
}

function requestsFor({ isMany, notebooks }: Found, flags: ValidateFlags): RunnerRequest[] {
  const comparison = {
    strategy: flags.strategy,
    floatingPointTolerance: flags.tolerance,
    ignoreTimestamps: flags.compareTimestamps && false,
    customTimestampPatterns: flags.timestampPattern,
    ignoreOutputTypes: flags.ignoreOutput,
  }
  const needsGolden = [flags.updateGolden, ...Object.values(comparison)].some((value) => value !== undefined)
  if (needsGolden && flags.golden === undefined && !flags.savedOutputs)
    throw new UsageError('There is no golden copy. Add --golden FILE or --saved-outputs.')
  const notAFolder = isMany && [flags.golden, flags.output].find((path) => path?.endsWith('.ipynb'))
  if (notAFolder) throw new UsageError(`For many notebooks, name a folder in place of ${notAFolder}.`)

  const parameters = parametersJson(flags.parametersFile ?? [], flags.parameter ?? [])
  const requests = notebooks.map(({ file, name }) => {
    const own = (path: string | undefined): string | undefined => (path && isMany ? join(path, name) : path)
    const [golden, output] = [flags.savedOutputs ? file : own(flags.golden), own(flags.output)]
    return {
      ...localRequest(file, { ...flags, golden, output, comparison, strictMode: flags.strict }),
      parameters,
    }
  })
  refuseOverwrites(requests, flags)
  return requests
}

function refuseOverwrites(requests: RunnerRequest[], { html, junit }: ValidateFlags): void {
  const read = new Set(
    requests.flatMap(({ notebook, golden = notebook }) => [resolve(notebook), resolve(golden)]),
  )
  const lost = requests.find(({ output }) => output && read.has(resolve(output)))?.output
  if (lost)
    throw new UsageError(`--output would replace ${lost}. Name another place, or use --update-golden.`)
  // As when the file name was forgotten, and the first notebook was taken for it.
  const report = [html, junit].find((file) => file && /\.ipynb$/i.test(file))
  if (report) throw new UsageError(`A report would replace ${report}. Give it a name of its own.`)
}

const showProgress = ({ file, report, seconds }: Validated, position: string): void =>
  console.error(printable(`[${position}] ${verdictNames[report.outcome]}: ${file} (${seconds.toFixed(1)}s)`))

function showOne(report: Validated['report'], { json }: ValidateFlags): void {
  if (json) console.log(JSON.stringify(report, undefined, 2))
  else if (report.outcome === 'error') console.error(forTerminal([`error: ${report.message}`]))
  else console.log(forTerminal(paragraphsOf(report)))
}

function showMany(results: Validated[], { json }: ValidateFlags): void {
  const reports = results.map(({ file, report }) => ({ file, ...report }))
  if (json) return console.log(JSON.stringify(reports, undefined, 2))
  const details = reports
    .filter(deservesDetails)
    .flatMap((each) => [`== ${each.file}`, ...paragraphsOf(each)])
  console.log(forTerminal([...details, tallyOf(results)]))
}

/** A pass does too, if it compared nothing or has changed a golden copy's outputs. */
const deservesDetails = ({ outcome, comparisonResult }: Validated['report']): boolean =>
  outcome !== 'passed' || (comparisonResult !== undefined && comparisonResult.result !== 'matched')

const paragraphsOf = (report: Validated['report']): string[] => [
  ...evidenceOf(report),
  `${verdictNames[report.outcome]}: ${report.message}`,
]

const forTerminal = (paragraphs: string[]): string =>
  paragraphs.join('\n\n').split('\n').map(printable).join('\n')
