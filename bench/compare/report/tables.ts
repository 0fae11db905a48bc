// One table for each scenario and size that has been run.
import { contenderNames } from '../contenders.js'
import { sameCase, scenarioNames, type FigureName, type Run, type ScenarioName } from '../results.js'
import {
  contenderTitles,
  figureTitles,
  formatNumber,
  markdownTable,
  summarise,
  type Summary,
} from './figures.js'

const layouts: Record<ScenarioName, { title: (size: string) => string; columns: FigureName[] }> = {
  converge: {
    title: (size) => `Converging ${size} objects`,
    columns: ['cpuSeconds', 'peakMegabytes', 'wallSeconds', 'requests', 'reconcilesEach', 'conflicts'],
  },
  restart: {
    title: (size) => `Restarting over ${size} settled objects`,
    columns: ['firstServedSeconds', 'allServedSeconds', 'cpuSeconds', 'peakMegabytes', 'wastedRequests'],
  },
  latency: { title: (size) => `Latency of ${size} changes`, columns: ['p50Ms', 'p99Ms'] },
  rival: {
    title: (size) => `A rival writer on ${size} objects`,
    columns: ['wastedRequests', 'conflicts', 'reconcilesEach', 'wallSeconds'],
  },
  quota: {
    title: (size) => `A full quota for ${size} objects`,
    columns: ['refused', 'requests', 'recoverySeconds'],
  },
  start: { title: (size) => `Starting, ${size} times a run`, columns: ['readySeconds', 'peakMegabytes'] },
}

export function scenarioTables(runs: readonly Run[]): string[] {
  return scenarioNames.flatMap((scenario) => {
    const sizes = new Set(runs.filter((run) => run.scenario === scenario).map(({ size }) => size))
    return [...sizes].sort((a, b) => a - b).flatMap((size) => section(runs, scenario, size))
  })
}

function section(runs: readonly Run[], scenario: ScenarioName, size: number): string[] {
  const { title, columns } = layouts[scenario]
  const cases = contenderNames
    .map((contender) => ({ scenario, size, contender }))
    .filter((each) => runs.some((run) => sameCase(run, each)))
  const lowest = (figure: FigureName): number =>
    Math.min(...cases.map((each) => summarise(runs, each, figure)?.median ?? Infinity))

  const rows = cases.map((each) => {
    const own = runs.filter((run) => sameCase(run, each))
    const finished = own.filter((run) => !run.unfinished).length
    const count = finished === own.length ? String(finished) : `${finished} of ${own.length}`
    const cells = columns.map((figure) => cell(summarise(runs, each, figure), lowest(figure)))
    return [contenderTitles[each.contender], ...cells, count]
  })
  const here = runs.filter((run) => run.scenario === scenario && run.size === size)
  const fullFor = [...new Set(here.flatMap(({ figures }) => figures.fullSeconds ?? []))]
  return [
    `### ${title(formatNumber(size))}${fullFor.length > 0 ? `, for ${fullFor.join(' or ')} s` : ''}`,
    markdownTable(['', ...columns.map((figure) => figureTitles[figure]), 'Runs'], rows),
    ...here.filter((run) => run.unfinished).map(shortfall),
  ]
}

function cell(summary: Summary | undefined, lowest: number): string {
  if (!summary) return ''
  const [median, min, max] = [summary.median, summary.min, summary.max].map(formatNumber)
  return (
    (median === formatNumber(lowest) ? `**${median}**` : `${median}`) +
    (min === max ? '' : ` (${min}–${max})`)
  )
}

function shortfall({ contender, unfinished, figures: { cpuSeconds, peakMegabytes } }: Run): string {
  const spent =
    cpuSeconds && peakMegabytes
      ? `, with ${formatNumber(cpuSeconds)} s of CPU and ${formatNumber(peakMegabytes)} MB`
      : ''
  return `A run of ${contenderTitles[contender]} did not finish: ${unfinished}${spent}.`
}
