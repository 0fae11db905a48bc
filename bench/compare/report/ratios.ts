// Evenkeel's main figures, over those of the better variant of controller-runtime.
import type { ContenderName } from '../contenders.js'
import type { FigureName, Run, ScenarioName } from '../results.js'
import { scenarios } from '../scenarios.js'
import { formatNumber, markdownTable, summarise } from './figures.js'

type Row = [title: string, scenario: ScenarioName, figure: FigureName, size?: number]

const [few, many] = [scenarios.converge.size, scenarios.restart.size]
const rows: Row[] = [
  ['Wasted requests under a rival', 'rival', 'wastedRequests'],
  ['Refused writes under a full quota', 'quota', 'refused'],
  ...[few, many].flatMap((size): Row[] => [
    [`CPU for ${formatNumber(size)} objects`, 'converge', 'cpuSeconds', size],
    [`Peak memory for ${formatNumber(size)} objects`, 'converge', 'peakMegabytes', size],
    [`Wall time for ${formatNumber(size)} objects`, 'converge', 'wallSeconds', size],
  ]),
  [`First change served after a restart over ${formatNumber(many)}`, 'restart', 'firstServedSeconds'],
  ['Latency, p99', 'latency', 'p99Ms'],
  ['Start to first object served', 'start', 'readySeconds'],
]

export function ratioTable(runs: readonly Run[]): string[] {
  const cells = rows.flatMap(([title, scenario, figure, size = scenarios[scenario].size]) => {
    const medianOf = (contender: ContenderName): number =>
      summarise(runs, { scenario, size, contender }, figure)?.median ?? Infinity
    const [ours, theirs] = [medianOf('evenkeel'), Math.min(medianOf('cr-update'), medianOf('cr-apply'))]
    return Number.isFinite(ours + theirs) ? [[title, (ours / theirs).toFixed(2)]] : []
  })
  if (cells.length === 0) return []
  return [
    '### Against controller-runtime',
    markdownTable(['', "Evenkeel's median over the better variant's"], cells),
  ]
}
