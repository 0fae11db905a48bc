// A notebook's content is shown only as escaped text or in an <img>, where not even an SVG can run or load anything.
import type { Validated } from '../local/batch.js'
import { markup, type Markup } from '../../base/markup.js'
import type { Cell, Row } from '../local/side-by-side.js'
import { tallyOf, verdictNames } from './text-report.js'

type Bundle = Cell['outputs'][number]
type Tone = 'passed' | 'failed' | 'error' | 'note' | 'quiet'

const imageTypes = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'image/svg+xml']

/** One page that needs no other file. It opens on what failed, and folds the rest. */
export function htmlReport(results: readonly Validated[]): string {
  const worstFirst = [true, false].flatMap((failed) =>
    results.filter(({ report }) => (report.outcome !== 'passed') === failed),
  )
  const failed = worstFirst.filter(({ report }) => report.outcome !== 'passed')
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Notebooks: ${tallyOf(results)}</title>
<style>${style}</style>
<h1>Notebooks: ${tallyOf(results)}</h1>
${failed.length > 0 && markup`<nav aria-label="What failed"><ul>${failed.map(indexEntry)}</ul></nav>`}
${worstFirst.map(notebook)}
</html>
`.text
}

function indexEntry({ file, report, rows, hasGolden }: Validated, at: number): Markup {
  const links = rows.map(
    (row, position) => hasFailed(row, hasGolden) && markup` <a href="#n${at}-${position}">${nameOf(row)}</a>`,
  )
  return markup`<li>${badge(report.outcome, verdictNames[report.outcome])} <a href="#n${at}"><b>${file}</b></a>${links}</li>`
}

function notebook({ file, report, seconds, hasGolden, rows }: Validated, at: number): Markup {
  const { outcome, message } = report
  const cells = rows.map((row, position) => ({
    isFailure: hasFailed(row, hasGolden),
    shown: cell(row, hasGolden, `n${at}-${position}`),
  }))
  const failures = cells.filter(({ isFailure }) => isFailure).map(({ shown }) => shown)
  const others = cells.filter(({ isFailure }) => !isFailure).map(({ shown }) => shown)
  const folded = markup`<details class="others"><summary>Other cells: ${others.length}</summary>${others}</details>`
  return markup`<details class="notebook" id="n${at}"${outcome !== 'passed' && markup` open`}>
<summary>${badge(outcome, verdictNames[outcome])} <h2>${file}</h2>
<span class="time">${seconds.toFixed(1)}s</span><p>${message}</p></summary>
${failures}${outcome === 'passed' ? others : others.length > 0 && folded}
</details>
`
}

function cell(row: Row, hasGolden: boolean, id: string): Markup {
  const { actual, golden, duration, failure, diff, overlays } = row
  const { kind, source = '' } = actual ?? golden ?? {}
  const [tone, label] = resultOf(row, hasGolden)
  const error = failure && markup`<pre class="stderr">${failure.detail || failure.message}</pre>`
  const marked = overlays.map((png) =>
    output({ 'image/png': png, 'text/plain': 'Where the pictures differ' }),
  )
  const sides = [
    hasGolden && markup`<div><h4>Golden</h4>${outputs(golden)}</div>`,
    markup`<div>${hasGolden && markup`<h4>This run</h4>`}${outputs(actual)}${error}</div>`,
    marked.length > 0 && markup`<div><h4>Where they differ (red is gone, green is new)</h4>${marked}</div>`,
  ]
  const hasOutput = Boolean(failure ?? (actual?.outputs.length || golden?.outputs.length))
  return markup`<section class="${tone}" id="${id}">
<header><h3>${nameOf(row)}</h3> ${badge(tone, label)}
<span class="time">${duration ?? kind}</span></header>
<pre class="source">${source}</pre>
${diff !== undefined && markup`<pre class="diff">${diff.split('\n').slice(2).map(diffLine)}</pre>`}
${hasOutput && markup`<div class="sides">${sides}</div>`}
</section>
`
}

const nameOf = ({ actual, golden }: Row): string =>
  actual ? `Cell ${actual.index}` : `Golden cell ${golden?.index}`

const hasFailed = (row: Row, hasGolden: boolean): boolean => resultOf(row, hasGolden)[0] === 'failed'

function resultOf(row: Row, hasGolden: boolean): [Tone, string] {
  const { actual, golden, status, matches, whyNotCompared, diff } = row
  if (status === 'Failure') return ['failed', 'Failed']
  if (!actual) return ['failed', 'Missing from the notebook']
  if (hasGolden && !golden) return ['failed', 'Not in the golden notebook']
  if (diff !== undefined) return ['failed', 'Differs']
  if (matches) return ['passed', 'Matches']
  if (status !== 'Success') return ['quiet', 'Not run']
  return whyNotCompared ? ['note', `Not compared: a cell ${whyNotCompared}`] : ['passed', 'Ran']
}

const badge = (tone: Tone, label: string): Markup => markup`<span class="badge ${tone}">${label}</span>`

const diffLine = (line: string): Markup =>
  markup`<span class="${line.startsWith('+') ? 'added' : line.startsWith('-') && 'removed'}">${line}\n</span>`

const outputs = (side: Cell | undefined): Markup[] => side?.outputs.map(output) ?? []

function output(bundle: Bundle): Markup {
  const image = imageOf(bundle)
  if (image) return markup`<img alt="${bundle['text/plain'] ?? 'An image'}" src="${image}">`
  const shown = 'text/plain' in bundle ? 'text/plain' : Object.keys(bundle)[0]
  return markup`${Object.entries(bundle)
    .sort(([a], [b]) => Number(b === shown) - Number(a === shown))
    .map(([type, text]) =>
      type === shown
        ? markup`<pre class="${(type === 'stderr' || type === 'error') && 'stderr'}">${text}</pre>`
        : markup`<details><summary>${type}</summary><pre>${text}</pre></details>`,
    )}`
}

function imageOf(bundle: Bundle): string | undefined {
  const type = imageTypes.find((each) => each in bundle)
  const bytes = type && Buffer.from(bundle[type] ?? '', type === 'image/svg+xml' ? 'utf8' : 'base64')
  return bytes && `data:${type};base64,${bytes.toString('base64')}`
}

const style = markup`
:root { color-scheme: light dark; --line: #8885; --shade: #8881 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 80rem; margin: 1.5rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem }
h2, h3 { display: inline; font-size: 1rem; overflow-wrap: anywhere }
h4 { margin: 0 0 .25rem; font-size: .8rem; opacity: .7 }
p { margin: .25rem 0 0; overflow-wrap: anywhere }
pre { margin: 0; padding: .5rem; font: 13px/1.4 ui-monospace, monospace; max-height: 30rem; overflow: auto }
img { display: block; max-width: 100%; background: #fff }
summary { cursor: pointer }
.notebook { border-top: 1px solid var(--line); padding: .75rem 0 }
section { margin-top: .75rem; border: 1px solid var(--line); border-left: 4px solid var(--tone); border-radius: 4px }
header { padding: .35rem .5rem }
.passed { --tone: #1a7f37 } .failed, .error { --tone: #cf222e } .note { --tone: #9a6700 } .quiet { --tone: #6e7781 }
.badge { background: var(--tone); color: #fff; border-radius: 1em; padding: .1em .6em; font-size: .8rem }
.time { float: right; opacity: .7; font-size: .85rem }
.source { background: var(--shade); max-height: 9rem }
nav ul { list-style: none; padding: 0; max-height: 12rem; overflow: auto } nav li { margin: .25rem 0 }
nav a { margin-left: .4rem; overflow-wrap: anywhere }
.others { margin-top: .75rem }
.sides { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr) }
.sides > div { padding: .5rem } .sides > div + div { border-left: 1px solid var(--line) }
.diff { border-block: 1px solid var(--line); max-height: 15rem } .diff span { display: block }
.stderr, .removed { background: #cf222e22 } .added { background: #1a7f3722 }
`
