import { toMs, type Duration } from '../../observe/index.js'
import type { ComparisonConfig } from '../resources/spec.js'

/** What the runner, ../assets/runner, is asked to do. */
export interface RunnerRequest {
  notebook: string
  golden?: string
  rules: ComparisonConfig
  checks?: RunnerChecks
  kernel?: string
  /** A JSON object, as text, since only text can tell `1.0` from `1`. */
  parameters?: string
  /** The file to write the executed notebook to. */
  output?: string
  updateGolden?: boolean
  /** The file to write each cell and its golden cell to. */
  sideBySide?: string
  /** Whether the runner may install nbclient for this run. */
  install?: boolean
  /** Whether the log gets the cells' output as they run, and the executed notebook at the end. */
  logCells?: boolean
  logNotebook?: boolean
  /** Variables and folders whose contents are masked. */
  secretVariables?: string[]
  secretFolders?: string[]
  /** The file to write the report's digest to. In a pod, that is the termination message. */
  receipt?: string
}

interface RunnerChecks {
  cellTimeoutSeconds?: number
  allowErrors?: boolean
  failOnStderr?: boolean
  failOnWarnings?: boolean
  failIfNotRaised?: boolean
  failIfNothingCompared?: boolean
}

/** What fails a cell, as in `spec.validationConfig`. */
export interface NotebookChecks {
  /** For each cell. A notebook's own `metadata.execution.timeout` wins. Default: none. */
  cellTimeout?: Duration
  /** Lets every cell raise. A notebook's own `metadata.execution.allow_errors` wins. Default: false. */
  allowErrors?: boolean
  /** Default: `strictMode`. */
  failOnStderr?: boolean
  /** Default: `strictMode`. */
  failOnWarnings?: boolean
  /** Also fails a `raises-exception` cell that does not raise, and a golden copy with no output to compare. Default: false. */
  strictMode?: boolean
}

export function checksOf({
  cellTimeout,
  allowErrors,
  strictMode,
  failOnStderr = strictMode,
  failOnWarnings = strictMode,
}: NotebookChecks = {}): RunnerChecks {
  const cellTimeoutSeconds =
    cellTimeout === undefined ? undefined : toMs(cellTimeout, 'The cell timeout') / 1000
  return {
    cellTimeoutSeconds,
    allowErrors,
    failOnStderr,
    failOnWarnings,
    failIfNotRaised: strictMode,
    failIfNothingCompared: strictMode,
  }
}
