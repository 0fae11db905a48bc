// What the figures are called, and how they are summed up over runs.
import type { ContenderName } from '../contenders.js'
import { sameCase, type Case, type FigureName, type Run } from '../results.js'
import { median } from '../statistics.js'

export const contenderTitles: Record<ContenderName, string> = {
  evenkeel: 'Evenkeel',
  'cr-update': 'controller-runtime, updates',
  'cr-apply': 'controller-runtime, apply',
  'kube-rs': 'kube-rs',
  kopf: 'kopf',
}

export const figureTitles: Record<FigureName, string> = {
  cpuSeconds: 'CPU, s',
  peakMegabytes: 'Peak memory, MB',
  wallSeconds: 'Wall time, s',
  requests: 'Requests',
  conflicts: 'Conflicts',
  reconcilesEach: 'Reconciles an object',
  wastedRequests: 'Wasted requests',
  firstServedSeconds: 'First change served, s',
  allServedSeconds: 'All changes served, s',
  p50Ms: 'p50, ms',
  p99Ms: 'p99, ms',
  fullSeconds: 'Full for, s',
  refused: 'Refused writes',
  recoverySeconds: 'Converged after room appears, s',
  readySeconds: 'Start to ready, s',
}

export interface Summary {
  median: number
  min: number
  max: number
}

/** Over the runs that finished. */
export function summarise(runs: readonly Run[], wanted: Case, figure: FigureName): Summary | undefined {
  const values = runs
    .filter((run) => sameCase(run, wanted) && !run.unfinished)
    .flatMap((run) => run.figures[figure] ?? [])
  if (values.length === 0) return undefined
  return { median: median(values), min: Math.min(...values), max: Math.max(...values) }
}

/** Three significant digits, but a whole number is never rounded. */
export const formatNumber = (value: number): string =>
  value.toLocaleString('en', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 })

/** Prettier aligns it later. */
export const markdownTable = (head: string[], rows: string[][]): string =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')
