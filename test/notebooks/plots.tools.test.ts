import { validateNotebook } from 'evenkeel/notebooks'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { comparisonConfig } from '../../src/notebooks/resources/spec.js'
import { runnerFolder } from '../../src/notebooks/runner/assets.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { lacks } from '../support/requires.js'
import { code, notebook } from './support/documents.js'
import { check, env, folder, run, save } from './support/local.js'
import { differing } from './support/matches.js'
import { python, wheels, whyNoPython } from './support/python.js'

const prelude = `import io, numpy as np, matplotlib.pyplot as plt
from IPython.display import Image
from PIL import Image as Pillow
x = np.linspace(0, 6, 40)
def plot(draw=lambda ax: ax.plot(x, np.sin(x), label="tide"), title="Depth 12.3", count=1, format="png", rc={}, **saving):
    with plt.rc_context({"figure.figsize": (5, 3.5), **rc}):
        figure, axes = plt.subplots(1, count, squeeze=False, layout="tight")
        for ax in axes[0]: draw(ax)
        ax.set(title=title, xlabel="hour")
        if ax.get_legend_handles_labels()[0]: ax.legend(loc="upper right")
        figure.savefig(file := io.BytesIO(), format=format, bbox_inches="tight", **saving)
        plt.close()
    display(Image(file.getvalue()))
def pixels(array):
    Pillow.fromarray(array).save(file := io.BytesIO(), "png")
    display(Image(file.getvalue()))
font = {"font.family": "DejaVu Serif"}`

let saved = 0
async function goldenOf(cells) {
  const golden = join(folder, `golden-${saved++}.ipynb`)
  expect(await run(cells, { golden, updateGolden: true })).toMatchObject({ reason: 'GoldenUpdated' })
  return golden
}

/** Each row is a name, the golden copy's cell, the new cell, and whether they match. */
async function expectPlots(rows: [string, string, string, boolean][], comparison = {}) {
  const cellsOf = (side) => [prelude, ...rows.map((row, at) => ({ ...code(row[side]), id: `row-${at}` }))]
  const report = await run(cellsOf(2), { golden: await goldenOf(cellsOf(1)), comparison })
  expect(differing(report).map((at) => rows[at - 1][0])).toEqual(
    rows.filter((row) => !row[3]).map(([name]) => name),
  )
  return report
}

const shown = (data) => ({ output_type: 'display_data', data, metadata: {} })
const showing = (now, before) =>
  code(`display(${JSON.stringify(now)}, raw=True)`, { outputs: [shown(before)] })

describe.skipIf(lacks(whyNoPython()))('plots', { timeout: 240_000 }, () => {
  const curve = (y, rest = '') => `plot(lambda ax: ax.plot(x, ${y}, label="tide"), ${rest})`
  const bars = (last, rest = '') => `plot(lambda ax: ax.bar(["a", "b", "c"], [9, 4, ${last}]), ${rest})`

  test('match under another font, resolution or compression', () =>
    expectPlots([
      ['a font', 'plot()', 'plot(rc=font)', true],
      ['a font that moves the panels', bars(5, 'count=2'), bars(5, 'count=2, rc=font'), true],
      ['a pixel under another version', bars(5), bars(5.04, 'metadata={"Software": "next"}'), true],
      ['hinting', 'plot()', 'plot(rc={"text.hinting": "none"})', true],
      ['resolution', 'plot()', 'plot(rc={"savefig.dpi": 200})', true],
      ['a JPEG', 'plot(format="jpg")', 'plot(format="jpg", rc=font)', true],
      [
        'a dark theme',
        'plot(rc=plt.style.library["dark_background"])',
        'plot(rc={**plt.style.library["dark_background"], **font})',
        true,
      ],
    ]))

  test('differ if they show other data, and the difference says where', async () => {
    const dots = (y, rest = '') =>
      `plot(lambda ax: ax.scatter([1, 2, 3], [1, ${y}, 3], c="k", marker="+"), ${rest})`
    const dashed = (y, rest = '') => `plot(lambda ax: ax.plot(x, ${y}, "k--"), ${rest})`
    const heat = (value) => `plot(lambda ax: ax.imshow([[0, ${value}], [5, 9]]))`
    const report = await expectPlots([
      ['a bar', bars(5), bars(5.2), false],
      ['by one pixel', bars(5), bars(5.04), false],
      ['a curve', 'plot()', curve('np.cos(x)'), false],
      ['one value', 'plot()', curve('np.sin(x) - 0.1 * (x == x[20])'), false],
      ['only the scale', 'plot()', curve('np.sin(x) * 100'), false],
      ['a digit of the title', 'plot()', 'plot(title="Depth 12.8")', false],
      ['a point that looks like a letter', dots(2), dots(2.5), false],
      ['a cell of a heat map', heat(3), heat(4), false],
      ['nothing is drawn', 'plot()', 'plot(lambda ax: None)', false],
      ['another panel', 'plot()', 'plot(count=2)', false],
      ['a bar and the font', bars(5), bars(5.5, 'rc=font'), false],
      ['such a point and the font', dots(2), dots(2.5, 'rc=font'), false],
      ['a dashed curve and the font', dashed('x'), dashed('6 - x', 'rc=font'), false],
      ['the scale and the font', 'plot()', curve('np.sin(x) * 100', 'rc=font'), false],
      ['a JPEG', bars(5, 'format="jpg"'), bars(6, 'format="jpg"'), false],
      [
        'one pixel of a few',
        'pixels(np.eye(8, dtype="u1") * 255)',
        'pixels(np.diag(np.uint8([255] * 7 + [0])))',
        false,
      ],
      ['16 bits', 'pixels(np.full((9, 9), 9000, "u2"))', 'pixels(np.full((9, 9), 50000, "u2"))', false],
      ['another shape', 'pixels(np.zeros((90, 90), "u1"))', 'pixels(np.zeros((30, 90), "u1"))', false],
    ])
    const [, left, top] = /a picture that differs at x (\d+)-\d+, y (\d+)-\d+$/.exec(
      report.comparisonResult.diffs[0].diff,
    )
    // The top of the last of three bars, in a picture of 490 by 340 pixels.
    expect([Math.floor(left / 100), Math.floor(top / 100)]).toEqual([3, 1])
  })

  test('must have the same pixels under the exact strategy', () =>
    expectPlots(
      [
        ['the same', 'plot()', 'plot()', true],
        ['a font', 'plot()', 'plot(rc=font)', false],
      ],
      { strategy: 'exact' },
    ))

  test('are compared inside a widget, if the golden copy has its state', async () => {
    const cells = (sign) => [
      prelude,
      `import ipywidgets\nipywidgets.interact(lambda n=2: ${curve(`${sign}x ** n`)});`,
    ]
    const golden = await goldenOf(cells('+'))
    const stateless = save(JSON.stringify({ ...JSON.parse(readFileSync(golden, 'utf8')), metadata: {} }))
    expect((await run(cells('+'), { golden })).message).toContain('2 of 2 cells were compared')
    expect(differing(await run(cells('-'), { golden }))).toEqual([1])
    expect((await run(cells('-'), { golden: stateless })).message).toMatch(
      /1 of 2 cells were compared.* 1 with a widget that has no saved state to compare/,
    )
  })

  test('a failed cell does not make the widgets before it differ', async () => {
    const cells = (middle) => [
      'import ipywidgets; box = ipywidgets.Output(); box',
      middle,
      'with box: print(1)',
    ]
    expect(differing(await run(cells('1 / 0'), { golden: await goldenOf(cells('pass')) }))).toEqual([1])
  })

  test('of Plotly are compared by their data, and a picture that cannot be read by its bytes', async () => {
    const plotly = (y, version) => ({
      'application/vnd.plotly.v1+json': { data: [{ y }], layout: { template: { version } } },
      'text/html': `<script src="plotly-${version}.js">`,
    })
    const packed = (...values) => ({
      dtype: 'f8',
      shape: '2, 1',
      bdata: Buffer.from(new Float64Array(values).buffer).toString('base64'),
    })
    const cells = [
      showing(plotly(packed(0.1 + 0.2, 2), 6), plotly([[0.3], [2]], 5)),
      showing(plotly(packed(0.4, 2), 6), plotly(packed(0.3, 2), 6)),
      showing({ 'image/png': 'AAAA' }, { 'image/png': ['AA', 'AA\n'] }),
      showing({ 'image/png': 'AAAA' }, { 'image/png': 'BBBB' }),
    ]
    expect(differing(await check(notebook(cells)))).toEqual([1, 3])
  })

  test('of a formula give way to its LaTeX, unless they are all that shows the object', async () => {
    const formula = (plain, png) => ({ 'text/latex': '$x$', 'text/plain': plain, 'image/png': png })
    const cells = ['x', '<Fit>'].map((plain) => showing(formula(plain, 'AAAA'), formula(plain, 'BBBB')))
    expect(differing(await check(notebook(cells)))).toEqual([1])
  })

  test('are never passed for want of Pillow, which a pod installs', async () => {
    const bare = join(folder, 'bare')
    const barePython = join(bare, 'bin/python3')
    await runProgram(python, ['-m', 'venv', '--without-pip', bare])
    // It has every library of the tests' Python but Pillow.
    const link = `import pathlib, site, sys
own = next(pathlib.Path(sys.argv[1]).glob("lib/*/site-packages"))
for each in pathlib.Path(site.getsitepackages()[0]).iterdir():
    if not each.name.lower().startswith("pil"): (own / each.name).symlink_to(each)`
    await runProgram(python, ['-c', link, bare])
    const golden = await goldenOf([prelude, 'plot()', 'plot(rc=font)'])
    const [, before, after] = JSON.parse(readFileSync(golden, 'utf8')).cells.map(
      ({ outputs }) => outputs[0]?.data,
    )
    const file = save(notebook([code('open("ran", "w");'), showing(after, before)]))
    const options = { golden: file, env: { ...env, PATH: join(bare, 'bin') } }

    expect(await validateNotebook(file, options)).toMatchObject({
      outcome: 'error',
      message: expect.stringContaining('pip install --upgrade pillow'),
    })
    expect(existsSync(join(folder, 'ran'))).toBe(false)

    const request = JSON.stringify({
      notebook: file,
      golden: file,
      rules: comparisonConfig.parse({}),
      install: true,
    })
    const inPod = (links) =>
      runProgram(barePython, ['-B', runnerFolder, request], {
        env: { ...options.env, TMPDIR: folder, PIP_NO_INDEX: '1', PIP_FIND_LINKS: links },
      })
    expect(await inPod(wheels)).toContain('1 of 2 cells were compared, and all match')
    await expect(inPod(bare)).rejects.toThrow()
  })
})
