import { stringifyJson } from '../../index.js'
import { UsageError, type Duration } from '../../observe/index.js'
import { comparisonConfig, type ComparisonConfig } from '../resources/spec.js'
import type { NotebookReport } from '../runner/report.js'
import { checksOf, type NotebookChecks, type RunnerRequest } from '../runner/request.js'
import { RunnerProcess } from './runner-process.js'

/** Options of `validateNotebook`. */
export interface ValidateNotebookOptions extends NotebookChecks {
  /** A notebook whose saved outputs the run must match. Default: none. */
  golden?: string
  /** Saves the new outputs as `golden`, unless a cell fails. Default: false. */
  updateGolden?: boolean
  /** As `spec.comparisonConfig`. */
  comparison?: Partial<ComparisonConfig>
  /** As `spec.parameters`. */
  parameters?: Record<string, unknown>
  /** The file to write the executed notebook to, whatever the result is. Default: none. */
  output?: string
  /** Default: the one that the notebook names, or else `python3`. */
  kernel?: string
  /** Default: 30 minutes. */
  timeout?: Duration
  /** The environment of Python and the kernel. Default: `process.env`. */
  env?: NodeJS.ProcessEnv
  /** Gets a line as each cell ends. */
  onProgress?: (line: string) => void
}

/**
 * Runs a notebook on this machine as a job's pod would, with the Python on PATH.
 *
 * @example
 * const { outcome, message } = await validateNotebook('train.ipynb', { golden: 'train.golden.ipynb' })
 */
export async function validateNotebook(
  file: string,
  options: ValidateNotebookOptions = {},
): Promise<NotebookReport> {
  const { timeout = '30m', env, onProgress } = options
  const runner = new RunnerProcess(env)
  return runner.run(localRequest(file, options), timeout, onProgress).finally(() => runner.close())
}

export function localRequest(notebook: string, options: ValidateNotebookOptions): RunnerRequest {
  const { golden, updateGolden, comparison = {}, parameters, output, kernel } = options
  const { data: rules, error } = comparisonConfig.safeParse(comparison)
  if (!rules)
    throw new UsageError(error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; '))
  if (updateGolden && golden === undefined) throw new UsageError('updateGolden needs the option golden.')
  return {
    ...{ notebook, golden, updateGolden, rules, output, kernel },
    checks: checksOf(options),
    parameters: parameters && stringifyJson(parameters),
  }
}
