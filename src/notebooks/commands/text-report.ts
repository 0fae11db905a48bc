import type { NotebookReport } from '../runner/report.js'
import type { Validated } from '../local/batch.js'

export const verdictNames = { passed: 'Passed', failed: 'Failed', error: 'Could not run' }

/** The failing cell's output and each difference, as paragraphs. */
export function evidenceOf({ outcome, results, comparisonResult, truncated }: NotebookReport): string[] {
  const failures = results
    .filter(({ status, output }) => status === 'Failure' && output)
    .map(({ cellIndex, output = '' }) => `Cell ${cellIndex}:\n${output.trimEnd()}`)
  const differences = (comparisonResult?.diffs ?? [])
    .filter(({ diffType }) => diffType !== 'execution_error')
    .map(({ cellIndex, diffType, diff }) => `Cell ${cellIndex}, ${diffType.replace('_', ' ')}:\n${diff}`)
  return [...failures, ...differences, ...(outcome === 'failed' && truncated ? [truncated] : [])]
}

export const countOf = (results: readonly Validated[], outcome: NotebookReport['outcome']): number =>
  results.filter(({ report }) => report.outcome === outcome).length

/** Such as "18 passed, 2 failed". */
export const tallyOf = (results: readonly Validated[]): string =>
  (['passed', 'failed', 'error'] as const)
    .filter((outcome) => countOf(results, outcome) > 0)
    .map((outcome) => `${countOf(results, outcome)} ${verdictNames[outcome].toLowerCase()}`)
    .join(', ')
