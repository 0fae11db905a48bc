import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { lacks } from '../support/requires.js'
import { code, markdown, notebook, stream } from './support/documents.js'
import { check, folder, run, save } from './support/local.js'
import { differing, expectMatches } from './support/matches.js'
import { whyNoPython } from './support/python.js'

describe.skipIf(lacks(whyNoPython()))('comparing', () => {
  test('normalized allows for rounding, and for nothing else', () =>
    expectMatches([
      ['either side of a rounding step', '0.12344999', '0.12345001', true],
      ['at the tolerance', 'x=1.00001', 'x=1.0', true],
      ['past the tolerance', 'x=1.00002', 'x=1.0', false],
      ['the same proportion at any size', '3.00001e-40 7.00002e+30', '3e-40 7.0e+30', true],
      ['long decimals', '0.1111111111', '0.9999999999', false],
      ['notation and sign', '[ 0.  1e-3]', '[-0.0 0.001 ]', true],
      ['large floats', '123456789012345.62', '123456789012345.67', true],
      ['large numbers', '1000000.0', '1000050.0', false],
      ['a cent', '98765432.10', '98765432.11', false],
      ['a full stop', 'It is 0.500001.', 'It is 0.5.', true],
      ['a unit', '0.500001kg', '0.5kg', true],
      ['integers', '9876543210', '9876543211', false],
      ['versions', '1.000001.2', '1.000002.2', false],
      ['small numbers', 'p=2e-11', 'p=8e-05', false],
      ['small decimals', '0.00002', '0.00009', false],
      ['tiny numbers', '6.6e-34', '1.1e-34', false],
      ['another sign', '4e-06', '-4e-06', false],
      ['what rounding leaves', '1.1e-16 -3e-17 0.0', '4.4e-16 2e-16 -7e-14', true],
      ['femtometres', '2.8e-15', '8.4e-15', false],
      ['a small number and zero', '0.0', '8e-09', false],
      ['a tiny number and zero', '6.6e-34', '0.0', false],
    ]))

  test('normalized allows for what names one process, and for nothing else', () =>
    expectMatches([
      [
        'random UUIDs',
        'a 0b8e9d1c-52f7-4a36-9c01-7d3e5f6a8b90',
        'a f47ac10b-58cc-4372-a567-0e02b2c3d479',
        true,
      ],
      [
        'UUIDs of names',
        '886313e1-3b8a-5372-9b90-0c9aee199e5d',
        '2ed6657d-e927-568b-95e1-2665a8aea6a2',
        false,
      ],
      ['hashes', '9e107d9d372bb6826bd81d3542a419d6', 'e4d909c290d0fb1ca068ffaddf22cbd0', false],
      ['temporary paths', '/var/folders/zz/a_b/T/tmpk3_x9a0q/m.pt', '/tmp/tmp8fh2l1zc/m.pt', true],
      ['with a prefix', '/tmp/run-k3_x9a0q.csv', '/tmp/run-8fh2l1zc.csv', true],
      ['a file in one', '/tmp/tmpk3_x9a0q/a.csv', '/tmp/tmp8fh2l1zc/b.csv', false],
      ['its suffix', '/tmp/tmpk3_x9a0q.csv', '/tmp/tmp8fh2l1zc.png', false],
      ['chosen names', '/tmp/train.csv', '/tmp/valid.csv', false],
      ['%%writefile', 'Writing tides.py\n', 'Overwriting tides.py\n', true],
      ['a display', `<Handle display_id=${'3e'.repeat(16)}>`, `<Handle display_id=${'c1'.repeat(16)}>`, true],
      ['a hash of that length', `md5=${'3e'.repeat(16)}`, `md5=${'c1'.repeat(16)}`, false],
      ['a Mock', "<MagicMock name='db' id='140230'>", "<MagicMock name='db' id='139871'>", true],
      ['the order of a set', `{'ash', "o'ak", 'elm'}`, `{'elm', 'ash', "o'ak"}`, true],
      ['its members', "{'ash', 'elm'}", "{'elm', 'fir'}", false],
      ['the order of a list', "['ash', 'elm']", "['elm', 'ash']", false],
      [
        "matplotlib's own results",
        "<AxesSubplot:> Text(0.5, 23.5, 'x')",
        "<Axes: > Text(0.5, 25.7, 'x')",
        true,
      ],
      ['dates', '2020-01-02', '2020-01-03', false],
      ['addresses, colours, spaces', '<A at 0x7f01>  a\n', '\x1b[31m<A at 0x55ee>\x1b[0m a', true],
      ['words', 'a b', 'ab', false],
      ['a progress bar', '100%\n', '10%\r50%\r10x\b0%\n', true],
    ]))

  test('takes its tolerance and patterns from the settings', async () => {
    await expectMatches(
      [
        ['wider tolerance', '0.91', '0.95', true],
        ['small numbers too', '2e-11', '8e-05', true],
        ['integers still', '1', '2', false],
        ['a pattern', 'Epoch 1/5 done', 'Epoch 3/5 done', true],
      ],
      { floatingPointTolerance: '1.5', customTimestampPatterns: ['Epoch \\d+'] },
    )
    await expectMatches([['timings', 'Wall time: 3 ms', 'Wall time: 4 ms', false]], {
      ignoreTimestamps: false,
    })
  })

  test('the tolerance that release 0.1.0 stored in a job does not make small numbers equal', async () => {
    const rows = (isAbsolute): [string, string, string, boolean][] => [
      ['within it', '0.5001', '0.5', true],
      ['past it', '0.5002', '0.5', false],
      ['small numbers', '6.6e-34', '2e-05', isAbsolute],
    ]
    await expectMatches(rows(false), { floatingPointTolerance: '0.0001' })
    await expectMatches(rows(true), { floatingPointTolerance: '1e-4' })
  })

  test('exact allows for nothing', () =>
    expectMatches(
      [
        ['the same', 'a 1.0\n', 'a 1.0\n', true],
        ['a space', 'a\n', 'a \n', false],
        ['a digit', '0.12344999', '0.12345001', false],
      ],
      { strategy: 'exact' },
    ))

  const shown = (data: object) => ({ output_type: 'display_data', data, metadata: {} })
  const show = (data: object) => `display(${JSON.stringify(data)}, raw=True)`

  test("merges streams, compares bundles and errors, and follows nbval's exemptions", async () => {
    const wrong = { outputs: [stream('wrong')] }
    const raised = (evalue) => ({
      tags: ['raises-exception'],
      outputs: [{ output_type: 'error', ename: 'ValueError', evalue, traceback: ['elsewhere'] }],
    })
    const matching = [
      code('import sys; print("a", flush=True); print("e", file=sys.stderr, flush=True); print("b")', {
        outputs: [stream('e\n', 'stderr'), stream('a\nb\n')],
      }),
      code(show({ 'text/plain': 'Figure', 'application/json': { a: 1, b: 2 } }), {
        outputs: [shown({ 'text/plain': 'Figure', 'application/json': { b: 2, a: 1 } })],
      }),
      code('raise ValueError("a")', raised('a')),
    ]
    const exempt = [
      'print("never run before")',
      code('# NBVAL_IGNORE_OUTPUT\nprint(1)', wrong),
      code('print(1)', { ...wrong, tags: ['nbval-ignore-output'] }),
      code('print(1)', { ...wrong, tags: ['nbval-skip'] }),
    ]
    const different = [
      code('print("a")', { outputs: [stream('a\n', 'stderr')] }),
      code('print("a")', { outputs: [] }),
      code(show({ 'text/html': '<b>1</b>' }), { outputs: [shown({ 'text/html': '<b>2</b>' })] }),
      code('raise ValueError("a")', raised('b')),
      '# NBVAL_CHECK_OUTPUT\nprint("never run before")',
    ]
    const report = await check(notebook([...matching, ...exempt, ...different]))
    expect(differing(report)).toEqual([7, 8, 9, 10, 11])
    expect(report).toMatchObject({
      reason: 'GoldenMismatch',
      comparisonResult: { result: 'failed', totalCells: 12, matchedCells: 3, mismatchedCells: 5 },
    })
  })

  test('leaves out the types that it is told to, and compares counts when asked', async () => {
    const cells = [
      code(`import sys; print("noise", file=sys.stderr); ${show({ 'text/html': 'x' })}; 7`, {
        outputs: [],
      }),
      code('pass', { outputs: [] }),
    ]
    const ignoreOutputTypes = ['stderr', 'text/html', 'execute_result']
    const report = await check(notebook(cells), { ignoreOutputTypes, ignoreExecutionCount: false })
    expect(report.comparisonResult?.diffs).toMatchObject([{ cellIndex: 1, actual: 'execution count 2' }])
  })

  test('shows the first real difference in a long output, and cells that are changed or missing', async () => {
    const lines = Array.from({ length: 500 }, (_, at) => `row ${at}: ${at === 400 ? 9.5 : 1.000001}\n`)
    const source = 'for at in range(500): print(f"row {at}: 1.0")'
    const golden = save(notebook([code(source, { outputs: [stream(lines)] }), markdown('Old'), '1', 'gone']))
    const { comparisonResult } = await run([source, markdown('New'), markdown('1')], { golden })
    expect(comparisonResult?.diffs?.[0].diff).toContain(
      ' row 399: 1.000001\n-row 400: 9.5\n+row 400: 1.0\n row 401',
    )
    expect(comparisonResult?.diffs?.slice(1)).toMatchObject([
      { cellType: 'markdown', severity: 'minor', expected: 'Old', actual: 'New' },
      { expected: 'a code cell', actual: 'a markdown cell' },
      { diffType: 'missing_cell', expected: 'gone' },
    ])
  })

  test('fails against a golden copy that was cleared or never run', async () => {
    const cells = [markdown('Title'), code('x = 1', { outputs: [] }), 'x']
    expect(await check(notebook(cells))).toMatchObject({
      outcome: 'failed',
      reason: 'NothingCompared',
      message: expect.stringContaining('cleared or never run'),
      comparisonResult: { result: 'skipped' },
    })
  })

  test('a notebook of assertions has nothing to compare, which only strict mode fails', async () => {
    const cells = [code('assert True', { outputs: [] }), '']
    const golden = save(notebook(cells))
    const [lenient, strict] = await Promise.all([
      run(cells, { golden }),
      run(cells, { golden, strictMode: true }),
    ])
    expect(lenient).toMatchObject({ outcome: 'passed', comparisonResult: { result: 'skipped' } })
    expect(lenient.message).toMatch(/none failed\. No output was compared/)
    expect(strict).toMatchObject({ outcome: 'failed', reason: 'NothingCompared' })
  })

  test('counts as a match only what it compared', async () => {
    const showing = (data) => code(show(data), { outputs: [shown(data)] })
    const cells = [
      showing({ 'text/plain': 'compared' }),
      showing({ 'text/plain': '<Figure>', 'application/pdf': 'AAAA' }),
      showing({ 'text/latex': 'x' }),
      'print("new")',
      code('1', { tags: ['nbval-ignore-output'] }),
    ]
    const { message } = await check(notebook(cells), { ignoreOutputTypes: ['text/latex'] })
    expect(message).toContain(
      '1 of 5 cells were compared, and all match. Not compared: 1 with a PDF, 1 with only ignored types of output, 1 never run in the golden notebook, 1 marked to be left out.',
    )
  })

  test('an unchanged notebook matches what it has just saved, but not once its SVG or its HTML has changed', async () => {
    const cells = (value) => [
      'import time, uuid, warnings; warnings.warn("careful")',
      'time.time(), time.time_ns() // 10**6',
      `%config InlineBackend.figure_formats = ['svg']\nimport matplotlib.pyplot as plt\nplt.plot([1, ${value}, 2], 'o-');`,
      `name = uuid.uuid4()\ndisplay({'text/html': f'<style>#T_{name} {{}}</style><p id="T_{name}">x</p>'}, raw=True)`,
      `display({'text/html': '<p id="row-${value}0000">${value}0000</p>'}, raw=True)`,
    ]
    const golden = join(folder, 'saved.ipynb')
    expect(await run(cells(5), { golden, updateGolden: true })).toMatchObject({ reason: 'GoldenUpdated' })
    const [same, changed] = await Promise.all([run(cells(5), { golden }), run(cells(7), { golden })])
    expect(same.comparisonResult).toMatchObject({ diffs: [], matchedCells: 5 })
    expect(differing(changed)).toEqual([2, 4])
  })

  const prints = (text, id?, source = `print("${text}")`) => ({
    ...code(source, { outputs: [stream(`${text}\n`)] }),
    id,
  })
  const [a, b, c] = ['alpha', 'beta', 'gamma'].map((text) => prints(text))
  const numbered = (cells) => cells.map((cell, at) => ({ ...cell, id: String(at) }))

  test.each([
    ['a heading is added', [a, b, c], [a, markdown('# New'), b, c], ['extra_cell 1']],
    ['a cell is removed', [a, b, c], [b, c], ['missing_cell 0']],
    [
      'a cell is added before one that was edited',
      [a, b],
      [a, 'x = 1', prints('beta', undefined, 'print("beta") # why')],
      ['extra_cell 1'],
    ],
    [
      'cells with ids are moved and rewritten',
      [prints('x', 'one'), prints('y', 'two')],
      [prints('y', 'two', 'print(chr(121))'), prints('x', 'one')],
      [],
    ],
    [
      'every id is new',
      [prints('x', 'one'), prints('y', 'two')],
      [markdown('# New'), prints('x', 'three'), prints('y', 'four')],
      ['extra_cell 0'],
    ],
    [
      'ids only count the cells',
      numbered([a, b, c]),
      numbered([markdown('# New'), a, b, c]),
      ['extra_cell 0'],
    ],
  ])('pairs the cells when %s', async (_, before, after, expected) => {
    const { comparisonResult } = await run(after, { golden: save(notebook(before)) })
    expect(comparisonResult.diffs.map(({ diffType, cellIndex }) => `${diffType} ${cellIndex}`)).toEqual(
      expected,
    )
  })
})
