// A notebook's content is shown only as escaped text or in an <img>, where not even an SVG can run or load anything.
import type { Validated } from '../local/batch.js'
import { markup, type Markup } from '../../base/markup.js'
import type { Cell, Row } from '../local/side-by-side.js'
import { tallyOf, verdictNames } from './text-report.js'

type Bundle = Cell['outputs'][number]
type Tone = 'passed' | 'failed' | 'error' | 'note' | 'quiet'

const imageTypes = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'image/svg+xml']

/** One page that needs no other file. */
export function htmlReport(results: readonly Validated[]): string {
  const worstFirst = [true, false].flatMap((failed) =>
    results.filter(({ report }) => (report.outcome !== 'passed') === failed),
  )
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Notebooks: ${tallyOf(results)}</title>
<style>${style}</style>
<h1>Notebooks: ${tallyOf(results)}</h1>
${worstFirst.map((result) => notebook(result, results.length === 1))}
</html>
`.text
}

function notebook({ file, report, seconds, hasGolden, rows }: Validated, isOnly: boolean): Markup {
  const { outcome, message } = report
  const plots = rows.filter(hasChangedImage).length
  return markup`<details class="notebook"${(isOnly || outcome !== 'passed') && markup` open`}>
<summary>${badge(outcome, verdictNames[outcome])} <h2>${file}</h2>
${plots > 0 && badge('note', `Images changed in ${plots} ${plots === 1 ? 'cell' : 'cells'}`)}
<span class="time">${seconds.toFixed(1)}s</span><p>${message}</p></summary>
${rows.map((row) => cell(row, hasGolden))}
</details>
`
}

function cell(row: Row, hasGolden: boolean): Markup {
  const { actual, golden, duration, failure, diff } = row
  const { index, kind, source = '' } = actual ?? golden ?? {}
  const [tone, label] = resultOf(row, hasGolden)
  const error = failure && markup`<pre class="stderr">${failure.detail || failure.message}</pre>`
  const sides = [
    hasGolden && markup`<div><h4>Golden</h4>${outputs(golden)}</div>`,
    markup`<div>${hasGolden && markup`<h4>This run</h4>`}${outputs(actual)}${error}</div>`,
  ]
  const hasOutput = Boolean(failure ?? (actual?.outputs.length || golden?.outputs.length))
  return markup`<section class="${tone}">
<header><h3>${actual ? 'Cell' : 'Golden cell'} ${index}</h3> ${badge(tone, label)}
${hasChangedImage(row) && !diff && badge('note', 'Image changed, which does not fail a cell')}
<span class="time">${duration ?? kind}</span></header>
<pre class="source">${source}</pre>
${hasOutput && markup`<div class="sides">${sides}</div>`}
${diff !== undefined && markup`<pre class="diff">${diff.split('\n').slice(2).map(diffLine)}</pre>`}
</section>
`
}

function resultOf({ actual, golden, status, compared, diff }: Row, hasGolden: boolean): [Tone, string] {
  if (status === 'Failure') return ['failed', 'Failed']
  if (!actual) return ['failed', 'Missing from the notebook']
  if (hasGolden && !golden) return ['failed', 'Not in the golden notebook']
  if (diff !== undefined) return ['failed', 'Differs']
  if (compared) return ['passed', 'Matches']
  if (status === 'Success') return ['passed', hasGolden ? 'Ran, not compared' : 'Ran']
  return ['quiet', 'Not run']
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

function imageOf(bundle: Bundle, types = imageTypes): string | undefined {
  const type = types.find((each) => each in bundle)
  const bytes = type && Buffer.from(bundle[type] ?? '', type === 'image/svg+xml' ? 'utf8' : 'base64')
  return bytes && `data:${type};base64,${bytes.toString('base64')}`
}

/** PNG and JPEG images are not compared, so this is how a person learns to look at them. */
function hasChangedImage({ actual, golden, compared }: Row): boolean {
  const images = (side: Cell | undefined): string | undefined =>
    side?.outputs.map((bundle) => imageOf(bundle, ['image/png', 'image/jpeg'])).join('')
  return compared && images(actual) !== images(golden)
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
.source { background: var(--shade) }
.sides { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr) }
.sides > div { padding: .5rem } .sides > div + div { border-left: 1px solid var(--line) }
.diff { border-top: 1px solid var(--line) } .diff span { display: block }
.stderr, .removed { background: #cf222e22 } .added { background: #1a7f3722 }
`
