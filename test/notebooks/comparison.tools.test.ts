import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { lacks } from '../support/requires.js'
import { code, markdown, notebook, stream } from './support/documents.js'
import { check, folder, run, save } from './support/local.js'
import { whyNoPython } from './support/python.js'

const differing = ({ comparisonResult }) => comparisonResult.diffs.map(({ cellIndex }) => cellIndex)

/** Each row is a name, what the golden copy holds, what the run prints, and whether they match. */
async function expectMatches(rows: [string, string, string, boolean][], comparison = {}) {
  const cells = rows.map(([, golden, printed]) =>
    code(`print(${JSON.stringify(printed)}, end="")`, { outputs: [stream(golden)] }),
  )
  const report = await check(notebook(cells), comparison)
  const names = (chosen) => chosen.map(([name]) => name)
  expect(names(differing(report).map((at) => rows[at]))).toEqual(names(rows.filter((row) => !row[3])))
}

describe.skipIf(lacks(whyNoPython()))('comparing', () => {
  test('normalized allows for noise, and for nothing else', () =>
    expectMatches([
      ['either side of a rounding step', '0.12344999', '0.12345001', true],
      ['at the tolerance', 'x=1.0001', 'x=1.0', true],
      ['past the tolerance', 'x=1.00011', 'x=1.0', false],
      ['long decimals', '0.1111111111', '0.9999999999', false],
      ['notation and sign', '[ 0.  1e-9]', '[-0.00001 0.0 ]', true],
      ['large floats', '1.2345678901234567e20', '1.2345678901234566e20', true],
      ['large numbers', '1000000.0', '1000050.0', false],
      ['a full stop', 'It is 0.50001.', 'It is 0.5.', true],
      ['a unit', '0.50001kg', '0.5kg', true],
      ['integers', '9876543210', '9876543211', false],
      ['versions', '1.00001.2', '1.00002.2', false],
      [
        'timestamps',
        '2020-01-02T03:04:05Z 01/02/2020 03:04:05',
        '2026-11-12 13:14:15.6 11/12/2026 13:14:15',
        true,
      ],
      [
        'durations',
        'took 1.5s, Duration: 12ms at 1700000000',
        'took 20.25s, Duration: 7ms at 1800000000123',
        true,
      ],
      ['sums that look like times', 'budget 1620000000', 'budget 1710000000', false],
      [
        'such sums after a time',
        '2020-01-02 03:04:05 1620000000.5',
        '2020-01-02 03:04:05 1620000090.5',
        false,
      ],
      ['a word that ends as a label does', 'lifetime 1620000000000', 'lifetime 1630000000000', false],
      [
        'labelled times',
        "{'created_at': 1620000000, 'ts': 1620000000123}",
        "{'created_at': 1710000000, 'ts': 1710000000456}",
        true,
      ],
      ['a CSV field after a time', '2020-01-02 03:04:05,150\n', '2020-01-02 03:04:05,990\n', false],
      ["a log's milliseconds", '2020-01-02 03:04:05,150 INFO', '2020-01-02 03:04:05,990 INFO', true],
      ['small numbers', 'p=2e-11', 'p=8e-05', false],
      ['small decimals', '0.00002', '0.00009', false],
      ['small and close', '2.0001e-07', '2.0002e-07', true],
      ['noise around zero', '1.1e-16 -3e-17 0.0 6e-08', '4.4e-16 2e-15 1e-10 -6e-08', true],
      ['a small number and zero', '0.0', '8e-05', false],
      [
        '%timeit',
        '9 ns ± 1 ns per loop (mean ± std. dev. of 7 runs, 10 loops each)',
        '1.2 μs ± 30 ns per loop (mean ± std. dev. of 7 runs, 1 loop each)',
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
    await expectMatches([['timestamps', '2020-01-02 03:04:05', '2020-01-02 03:04:06', false]], {
      ignoreTimestamps: false,
    })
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
      code(show({ 'text/plain': 'Figure', 'image/png': 'AAAA', 'application/json': { a: 1, b: 2 } }), {
        outputs: [shown({ 'text/plain': 'Figure', 'image/png': 'BBBB', 'application/json': { b: 2, a: 1 } })],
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
    const lines = Array.from({ length: 500 }, (_, at) => `row ${at}: ${at === 400 ? 9.5 : 1.00001}\n`)
    const source = 'for at in range(500): print(f"row {at}: 1.0")'
    const golden = save(notebook([code(source, { outputs: [stream(lines)] }), markdown('Old'), '1', 'gone']))
    const { comparisonResult } = await run([source, markdown('New'), markdown('1')], { golden })
    expect(comparisonResult?.diffs?.[0].diff).toContain(
      ' row 399: 1.00001\n-row 400: 9.5\n+row 400: 1.0\n row 401',
    )
    expect(comparisonResult?.diffs?.slice(1)).toMatchObject([
      { cellType: 'markdown', severity: 'minor', expected: 'Old', actual: 'New' },
      { expected: 'a code cell', actual: 'a markdown cell' },
      { diffType: 'missing_cell', expected: 'gone' },
    ])
  })

  test('does not call it a match when the golden copy has no outputs, and strict mode fails it', async () => {
    const cells = [markdown('Title'), code('x = 1', { outputs: [] }), 'x']
    const golden = save(notebook(cells))
    const [lenient, strict] = await Promise.all([
      run(cells, { golden }),
      run(cells, { golden, strictMode: true }),
    ])
    expect(lenient).toMatchObject({ outcome: 'passed', comparisonResult: { result: 'skipped' } })
    expect(lenient.message).toMatch(/none failed\. No output was compared/)
    expect(strict).toMatchObject({ outcome: 'failed', reason: 'NothingCompared' })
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
