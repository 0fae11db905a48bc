// The main figures as panels of bars: the median, with a line from the lowest run to the highest.
import { contenderNames, type ContenderName } from '../contenders.js'
import { sameCase, type FigureName, type Run, type ScenarioName } from '../results.js'
import { scenarios } from '../scenarios.js'
import { contenderTitles, figureTitles, formatNumber, summarise } from './figures.js'

interface Panel {
  title: string
  scenario: ScenarioName
  size: number
  figure: FigureName
}

const panel = (
  subject: string,
  scenario: ScenarioName,
  figure: FigureName,
  size = scenarios[scenario].size,
): Panel => ({
  title: `${subject}: ${figureTitles[figure]}`,
  scenario,
  size,
  figure,
})

const panels = [
  ...[scenarios.converge.size, scenarios.restart.size].flatMap((size) =>
    (['cpuSeconds', 'peakMegabytes', 'wallSeconds'] as const).map((figure) =>
      panel(`${formatNumber(size)} objects`, 'converge', figure, size),
    ),
  ),
  panel('Restart', 'restart', 'firstServedSeconds'),
  panel('Latency', 'latency', 'p99Ms'),
  panel('Empty cluster', 'start', 'readySeconds'),
  panel('Rival', 'rival', 'wastedRequests'),
  panel('Full quota', 'quota', 'refused'),
  { ...panel('Full quota', 'quota', 'recoverySeconds'), title: 'Full quota: Time to recover, s' },
]

const columns = 3
const labelWidth = 180
const panelWidth = 250
const longestBar = 170
const rowHeight = 20
const panelHeight = rowHeight * (contenderNames.length + 2)

export function chart(runs: readonly Run[]): string {
  const width = labelWidth + columns * panelWidth
  const height = Math.ceil(panels.length / columns) * panelHeight + rowHeight
  const drawn = panels.map((each, index) => {
    const column = index % columns
    const place = `${labelWidth + column * panelWidth} ${Math.floor(index / columns) * panelHeight + 26}`
    return [`<g transform="translate(${place})">`, ...draw(runs, each, column === 0), '</g>'].join('\n')
  })
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="12" fill="#1f2328" role="img">`,
    '<title>Evenkeel beside controller-runtime, kube-rs and kopf. Shorter bars are better.</title>',
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    ...drawn,
    '</svg>\n',
  ].join('\n')
}

function draw(runs: readonly Run[], { title, scenario, size, figure }: Panel, labelled: boolean): string[] {
  const summaryOf = (contender: ContenderName) => summarise(runs, { scenario, size, contender }, figure)
  const most = Math.max(...contenderNames.map((contender) => summaryOf(contender)?.max ?? 0)) || 1
  const length = (value: number): number => Math.round((Math.max(0, value) / most) * longestBar)

  const bars = contenderNames.map((contender, index) => {
    const y = (index + 1) * rowHeight
    const label = labelled
      ? `<text x="-8" y="${y}" text-anchor="end">${contenderTitles[contender]}</text>`
      : ''
    const summary = summaryOf(contender)
    if (!summary) {
      const tried = runs.some((run) => sameCase(run, { scenario, size, contender }))
      return `${label}<text y="${y}" fill="#656d76">${tried ? 'not finished' : 'not run'}</text>`
    }
    const colour = contender === 'evenkeel' ? '#0969da' : '#afb8c1'
    return [
      label,
      `<rect y="${y - 11}" width="${length(summary.median) || 1}" height="14" fill="${colour}"/>`,
      `<path d="M${length(summary.min)} ${y - 4}H${length(summary.max)}" stroke="#1f2328"/>`,
      `<text x="${length(summary.max) + 6}" y="${y}">${formatNumber(summary.median)}</text>`,
    ].join('')
  })
  return [`<text font-weight="bold">${title}</text>`, ...bars]
}
