// Writes the runs into the manual, between its two markers, and the chart beside it.
import { readFileSync, writeFileSync } from 'node:fs'
import { basename } from 'node:path'
import { UsageError } from 'evenkeel/observe'
import { format, resolveConfig } from 'prettier'
import { readRuns, type Run } from '../results.js'
import { chart } from './chart.js'
import { formatNumber } from './figures.js'
import { ratioTable } from './ratios.js'
import { scenarioTables } from './tables.js'

const markers = /(<!-- figures: start -->).*(<!-- figures: end -->)/s

export async function report({ results, page }: { results: string; page: string }): Promise<void> {
  const runs = readRuns(results)
  if (runs.length === 0) throw new UsageError(`${results} holds no runs. Take some with npm run bench.`)
  const text = readFileSync(page, 'utf8')
  if (!markers.test(text))
    throw new UsageError(`${page} lacks <!-- figures: start --> and <!-- figures: end -->. Add them.`)

  const picture = `${page.replace(/\.md$/, '')}.svg`
  const blocks = [
    `![The main figures of each contender. Shorter bars are better.](${basename(picture)})`,
    setting(runs),
    ...ratioTable(runs),
    ...scenarioTables(runs),
  ]
  const filled = text.replace(markers, (_, start: string, end: string) =>
    [start, ...blocks, end].join('\n\n'),
  )
  writeFileSync(picture, chart(runs))
  writeFileSync(page, await format(filled, { ...(await resolveConfig(page)), parser: 'markdown' }))
  console.error(`Wrote ${page} and ${picture}.`)
}

function setting(runs: readonly Run[]): string {
  const each = (of: (run: Run) => string): string => [...new Set(runs.map(of))].join('; ')
  const loads = runs.map(({ loadAverage }) => loadAverage)
  const load = [Math.min(...loads), Math.max(...loads)].map(formatNumber).join(' to ')
  return [
    `- Machine: ${each(({ machine }) => machine)}.`,
    `- Versions: ${each(({ versions }) => versions)}.`,
    `- Load average before a run, which includes the run before it: ${load}.`,
  ].join('\n')
}
