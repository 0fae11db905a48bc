import { validateNotebook } from 'evenkeel/notebooks'
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { runProgram } from '../../src/testing/programs/run.js'
import { lacks } from '../support/requires.js'
import { code, notebook, widgetsOf } from './support/documents.js'
import { env, run, save, statuses } from './support/local.js'
import { differing } from './support/matches.js'
import { python, whyNoPython } from './support/python.js'

const imports = 'import sys, ipywidgets as w; from IPython.display import clear_output'
const read = (file: string) => JSON.parse(readFileSync(file, 'utf8'))
const shownBy = ({ state }) =>
  state.outputs.map((each) => each.text?.join('') ?? each.data['text/plain'].join(''))

describe.skipIf(lacks(whyNoPython()))('widgets', () => {
  test('the executed notebook keeps their last state, and what each Output shows', async () => {
    const output = save('')
    const report = await run(
      [
        imports,
        'outer, inner, tide = w.Output(), w.Output(), w.IntSlider(2); display(outer, inner, tide)',
        'with outer:\n  print("ebb")\n  with inner: display(7)\n  print("flood")\nprint("cell")',
        'with inner:\n  clear_output(wait=True); print("old"); clear_output(wait=True); print("new"); clear_output(wait=True)',
        'assert outer.outputs[0]["text"] == "ebb\\nflood\\n"; outer.append_stdout("slack\\n"); outer.send_state()',
        'tide.value = 9; gone = w.Checkbox(); gone.close(); picture = w.Image(value=b"\\x00\\xffpng")',
      ],
      { output },
    )
    expect(report.outcome, report.message).toBe('passed')
    expect(report.results[2].output).toBe('cell\n')
    const executed = read(output)
    const widgets = widgetsOf(executed)
    const [outer, inner, tide] = executed.cells[1].outputs.map(
      ({ data }) => widgets[data['application/vnd.jupyter.widget-view+json'].model_id],
    )
    expect([shownBy(outer), shownBy(inner)]).toEqual([['ebb\nflood\nslack\n'], ['new\n']])
    expect(tide).toMatchObject({ model_name: 'IntSliderModel', state: { value: 9 } })
    const named = (name) => Object.values(widgets).find(({ model_name }) => model_name === name)
    expect(named('CheckboxModel')).toBeUndefined()
    expect(named('ImageModel').buffers).toEqual([{ path: ['value'], encoding: 'base64', data: 'AP9wbmc=' }])
    await runProgram(python, [
      '-c',
      'import nbformat, sys; nbformat.validate(nbformat.read(sys.argv[1], 4))',
      output,
    ])

    const plain = save(JSON.stringify({ ...executed, cells: JSON.parse(notebook(['1'])).cells }))
    await validateNotebook(plain, { env, output })
    expect(read(output).metadata).not.toHaveProperty('widgets')
  })

  test('a notebook with widgets matches its own golden copy', async () => {
    const file = save(notebook([imports, 'w.interact(lambda depth: depth + 1, depth=4)']))
    await validateNotebook(file, { env, golden: file, updateGolden: true })
    expect(await validateNotebook(file, { env, golden: file })).toMatchObject({
      comparisonResult: { result: 'matched' },
    })
  })

  test('what they show in the end is compared, but not an input or the text of a progress bar', async () => {
    const cells = (depth: number) => [
      `${imports}; import io, PIL.Image`,
      'label = w.Label(); w.VBox([w.HBox([label])])',
      'html = w.HTML(); html',
      'image = w.Image(); image',
      'slider = w.IntSlider(); slider',
      'rate = w.HTML(); w.HBox([w.FloatProgress(), rate])',
      'clock = w.Label(); clock',
      `depth = ${depth}; label.value = html.value = rate.value = f"depth {depth}"; slider.value = depth`,
      'PIL.Image.new("L", (9, 9), depth).save(file := io.BytesIO(), "png"); image.value = file.getvalue()',
      'import datetime; clock.value = str(datetime.datetime.now())',
    ]
    const golden = save('')
    await run(cells(20), { output: golden })
    expect(differing(await run(cells(90), { golden }))).toEqual([1, 2, 3])
  })

  test('no cell misses its reply, and the kernel gets no message while one runs', async () => {
    // A message to the kernel during a cell is what can hide the reply, so this holds without luck.
    const spy = [
      'arrivals = []; box = w.Output()',
      'box.observe(lambda change: arrivals.append(len(change.new)), "outputs")',
      'with box:\n  for n in range(50): display(n)',
    ].join('\n')
    const many = Array.from({ length: 40 }, (_, n) => `w.interact(lambda k: print(k) or -k, k=${n + 1});`)
    const report = await run([imports, spy, ...many, 'arrivals'], { cellTimeout: '60s' })
    expect(report.outcome, report.message).toBe('passed')
    expect(report.results.at(-1).output).toBe('[50]\n')
  })

  test.each([
    ['an Output', 'with w.Output(): [][3]'],
    ['an Output that is then cleared', 'box = w.Output()\nwith box: [][3]\nbox.clear_output()'],
    ['interact', 'w.interact(lambda n: [][n], n=3);'],
    ['interact, after a change', 'it = w.interactive(lambda n: [0][n], n=(-1, 1)); it.children[0].value = 1'],
    ["a button's callback", 'go = w.Button(); go.on_click(lambda _: [][3]); go.click()'],
  ])('an error in %s fails its cell, unless that may raise', async (_, source) => {
    const cells = [imports, code(source, { tags: ['raises-exception'] }), '1', source, '1']
    const report = await run(cells, { strictMode: true })
    expect(statuses(report).join(' ')).toBe('Success Success Success Failure Skipped')
    expect(report.results[3]).toMatchObject({
      errorMessage: 'IndexError: list index out of range',
      output: expect.stringContaining('Traceback'),
    })
  })

  test('stderr inside an Output counts', async () => {
    const report = await run([imports, 'with w.Output(): print("low", file=sys.stderr)'], {
      failOnStderr: true,
    })
    expect(report.message).toBe('Cell 1 failed: it wrote to stderr: low')
  })
})
