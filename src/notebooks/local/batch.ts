import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Duration } from '../../observe/index.js'
import type { NotebookReport } from '../runner/report.js'
import type { RunnerRequest } from '../runner/request.js'
import { RunnerProcess } from './runner-process.js'
import { readRows, type Row } from './side-by-side.js'

/** One notebook of a batch, with its result. */
export interface Validated {
  file: string
  report: NotebookReport
  seconds: number
  /** Whether it had a golden copy. */
  hasGolden: boolean
  rows: Row[]
}

export interface BatchOptions {
  jobs: number
  timeout: Duration
  /** Whether to fill in `rows`, which hold every output. */
  withRows: boolean
  /** Once it resolves, the notebooks under way are stopped and the others are not run. */
  interrupted: Promise<void>
  onCell?: (line: string) => void
  onNotebook?: (result: Validated, done: number) => void
}

/** Validates `jobs` notebooks at a time, each under a kernel of its own. The results are in the order given. */
export async function validateBatch(
  requests: readonly RunnerRequest[],
  { jobs, timeout, withRows, interrupted, onCell, onNotebook }: BatchOptions,
): Promise<Validated[]> {
  const folder = withRows ? await mkdtemp(join(tmpdir(), 'evenkeel-notebooks-')) : undefined
  const runners = requests.slice(0, jobs).map(() => new RunnerProcess())
  void interrupted.then(() => runners.forEach((runner) => runner.interrupt()))
  const waiting = requests.entries()
  const results: Validated[] = []
  let done = 0

  async function work(runner: RunnerProcess): Promise<void> {
    for (const [at, request] of waiting) {
      const started = performance.now()
      const sideBySide = folder && join(folder, `${at}.json`)
      const report = await runner.run({ ...request, sideBySide }, timeout, onCell)
      const seconds = (performance.now() - started) / 1000
      const rows = sideBySide ? await readRows(sideBySide) : []
      const hasGolden = report.comparisonResult !== undefined
      results[at] = { file: request.notebook, report, seconds, hasGolden, rows }
      onNotebook?.(results[at], ++done)
    }
  }

  try {
    await Promise.all(runners.map(work))
    return results
  } finally {
    await Promise.all(runners.map((runner) => runner.close()))
    if (folder) await rm(folder, { recursive: true })
  }
}
