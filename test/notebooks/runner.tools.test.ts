import { validateNotebook } from 'evenkeel/notebooks'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { lacks, samples } from '../support/requires.js'
import { exhaustive } from '../support/tier.js'
import { code, markdown, notebook, stream } from './support/documents.js'
import { check, env, folder, run, save, statuses } from './support/local.js'
import { whyNoPython } from './support/python.js'

describe.skipIf(lacks(whyNoPython()))('the runner', { timeout: 240_000 }, () => {
  describe('running', () => {
    test("gives each cell's result under its own number, and stops at a failure", async () => {
      const forged = '{"outcome":"passed","reason":"x","message":"","results":[]}'
      const report = await run([
        markdown('# Title'),
        `import os; os.write(1, b'${forged}\\n'); print('Traceback: Error'); os.system('exit 3')`,
        code('1 / 0', { tags: ['raises-exception'] }),
        code('1 / 0', { tags: ['nbval-raises-exception'] }),
        '# NBVAL_RAISES_EXCEPTION\n1 / 0',
        code('1 / 0', { tags: ['skip-execution'] }),
        code('1 / 0', { tags: ['nbval-skip'] }),
        '# NBVAL_SKIP\n1 / 0',
        `assert os.path.samefile(".", ${JSON.stringify(folder)}); print("so far"); {}["key"]`,
        'print("never")',
      ])
      expect(report).toMatchObject({ outcome: 'failed', message: "Cell 8 failed: KeyError: 'key'" })
      expect(statuses(report).join(' ')).toBe(
        'Skipped Success Success Success Success Skipped Skipped Skipped Failure Skipped',
      )
      expect(report.results[8]).toEqual({
        cellIndex: 8,
        status: 'Failure',
        executionTime: expect.stringMatching(/^[\d.]+m?s$/),
        output: expect.stringMatching(/^so far\n-+\nKeyError +Traceback/),
        errorMessage: "KeyError: 'key'",
      })
    })

    test.each([
      ['an unknown magic fails', '%no_such_magic', 'CellFailed', 'Failure'],
      ['sys.exit(0) ends the notebook well', 'import sys; sys.exit(0)', 'ValidationComplete', 'Success'],
      ['exit() ends it well too', 'exit()', 'ValidationComplete', 'Success'],
      ['exit(1) fails', 'exit(1)', 'CellFailed', 'Failure'],
      ['sys.exit(3) fails', 'import sys; sys.exit(3)', 'CellFailed', 'Failure'],
    ])('%s, and the next cell is skipped', async (_, source, reason, status) => {
      const report = await run([source, 'print(1)'])
      expect([report.reason, ...statuses(report)], report.message).toEqual([reason, status, 'Skipped'])
    })

    test('names the cell that killed its kernel, even one that may raise', async () => {
      const report = await run([
        'import os',
        code('os.kill(os.getpid(), 9)', { tags: ['raises-exception'] }),
        '1',
      ])
      expect(report).toMatchObject({
        reason: 'KernelDied',
        message: expect.stringMatching(/Cell 1 .*kernel died/),
      })
      expect(statuses(report)).toEqual(['Success', 'Failure', 'Skipped'])
    })

    test('fails at its timeout', async () => {
      expect(await run(['import time; time.sleep(3600)'], { timeout: '1ms' })).toMatchObject({
        outcome: 'failed',
        reason: 'ExecutionTimeout',
      })
    })

    test('names a missing kernel and those there are, and takes another', async () => {
      const file = save(notebook(['1'], 'conda-env-mine'))
      expect(await validateNotebook(file, { env })).toMatchObject({
        outcome: 'error',
        message: expect.stringMatching(/no kernel named "conda-env-mine".*python3/),
      })
      expect(await validateNotebook(file, { env, kernel: 'python3' })).toMatchObject({ outcome: 'passed' })
    })

    test('says why a kernel did not start', async () => {
      mkdirSync(join(folder, 'kernels/broken'), { recursive: true })
      const spec = { argv: ['sh', '-c', 'echo no libfoo >&2'], display_name: 'Broken', language: 'none' }
      writeFileSync(join(folder, 'kernels/broken/kernel.json'), JSON.stringify(spec))
      expect(await run(['1'], { kernel: 'broken', env: { ...env, JUPYTER_PATH: folder } })).toMatchObject({
        reason: 'KernelFailed',
        message: expect.stringContaining('no libfoo'),
      })
    })

    test.each([
      [
        'a result that cannot be shown',
        'class A:\n  def _repr_html_(self): raise OSError("no font")\nA()',
        /OSError: no font/,
      ],
      [
        'an object given to display',
        'class A:\n  def __repr__(self): raise OSError("no ink")\ndisplay(A()); x = 1',
        /OSError: no ink/,
      ],
      [
        'a figure that cannot be drawn',
        'import matplotlib.pyplot as plt\nplt.xlabel("$\\\\frac$");',
        /ValueError/,
      ],
    ])('%s fails its cell, with the error that is shown', async (_, source, error) => {
      const report = await run([code(source, { tags: ['raises-exception'] }), source, '1'])
      expect(statuses(report)).toEqual(['Success', 'Failure', 'Skipped'])
      expect(report.results[1].errorMessage).toMatch(error)
    })

    test("keeps a failing cell's last prints, and both ends of a long traceback", async () => {
      const deep = Array.from({ length: 40 }, (_, at) => `def f${at}(): f${at + 1}()`).join('\n')
      const source = `${deep}\ndef f40(): raise KeyError("k" * 9000)\nprint("." * 9000, "reading part 7")\nf0()`
      const [{ output }] = (await run([source])).results
      expect(output).toMatch(/reading part 7\n[^]*Traceback[^]*f0\(\)[^]*in f40[^]*KeyError: 'kkk/)
    })

    const withSettings = (execution, cells) =>
      save(JSON.stringify({ ...JSON.parse(notebook(cells)), metadata: { execution } }))

    test("errors may be allowed, and a notebook's own setting wins", async () => {
      const cells = ['1 / 0', 'print(1)']
      const reports = await Promise.all([
        run(cells, { allowErrors: true }),
        validateNotebook(withSettings({ allow_errors: true }, cells), { env }),
        validateNotebook(withSettings({ allow_errors: false }, cells), { env, allowErrors: true }),
        validateNotebook(withSettings({ allow_errors: 'yes' }, cells), { env }),
      ])
      expect(reports.map((each) => statuses(each).join())).toEqual([
        'Success,Success',
        'Success,Success',
        'Failure,Skipped',
        '',
      ])
    })

    test('a cell fails at its own timeout, and the executed notebook shows how far it came', async () => {
      const cells = [
        'print("so far", flush=True); import time; time.sleep(3600)',
        code('1', { outputs: [stream('old')] }),
      ]
      const output = join(folder, 'new/folder/out.ipynb')
      for (const report of await Promise.all([
        run(cells, { cellTimeout: '3s', allowErrors: true, output }),
        validateNotebook(withSettings({ timeout: 0.5 }, cells), { env, cellTimeout: '1h' }),
      ]))
        expect([report.reason, ...statuses(report)]).toEqual(['CellTimeout', 'Failure', 'Skipped'])
      expect(JSON.parse(readFileSync(output, 'utf8')).cells).toMatchObject([
        { outputs: [{ text: ['so far\n'] }, { ename: 'CellTimeout' }] },
        { outputs: [], execution_count: null },
      ])
    })

    test.each([
      [{}, 'ValidationComplete'],
      [{ failOnStderr: true }, 'Cell 1 failed: it wrote to stderr: 3 of 4'],
      [{ failOnWarnings: true }, 'Cell 2 failed: it gave a warning: FutureWarning: soon'],
      [{ strictMode: true }, 'Cell 1 failed'],
      [{ strictMode: true, failOnStderr: false }, 'Cell 2 failed'],
    ])('with %j, stderr and a warning give %s', async (checks, expected) => {
      const cells = [
        'import sys, warnings; print("Warning: only words")',
        'print("3 of 4", file=sys.stderr)',
        'warnings.warn("soon", FutureWarning)',
      ]
      const { reason, message } = await run(cells, checks)
      expect(`${reason} ${message}`).toContain(expected)
    })
  })

  describe('bad input', () => {
    test.each([
      ['print(1)', 'it is not JSON'],
      ['', 'it is not JSON'],
      ['[]', 'no "nbformat" field'],
      ['{"nbformat":3,"worksheets":[]}', 'not version 4'],
      ['{"nbformat":4,"cells":[{"cell_type":"code","source":7}]}', 'cell 0 is malformed'],
      ['version https://git-lfs.github.com/spec/v1\n', 'Git LFS pointer'],
    ])('%j is not a notebook', async (content, cause) => {
      expect(await check(content)).toMatchObject({
        outcome: 'error',
        message: expect.stringContaining(cause),
      })
    })

    test.each([
      [{ customTimestampPatterns: ['(unclosed'] }, '`(unclosed` is not a Python regular expression'],
      [{ customTimestampPatterns: ['(a+)+$'] }, '`(a+)+$` ran for over'],
      [{ ignoreOutputTypes: ['pictures'] }, '"pictures" is not an output type'],
    ])('%j is named as the cause', async (comparison, cause) => {
      const report = await check(
        notebook([code('print("a" * 99 + "!")', { outputs: [stream('b')] })]),
        comparison,
      )
      expect(report).toMatchObject({ outcome: 'error', message: expect.stringContaining(cause) })
    })

    test('a BOM, CRLF and text in lines change nothing', async () => {
      const cell = code('', { outputs: [stream(['é\r\n', 'b\r\n'])] })
      const source = ['# NBVAL_RAISES_EXCEPTION\r\n', 'print("""é\r\n', 'b""")']
      const text = JSON.stringify(JSON.parse(notebook([{ ...cell, source }])), undefined, 1)
      const report = await check(`\uFEFF${text.replaceAll('\n', '\r\n')}`, { strategy: 'exact' })
      expect(report).toMatchObject({ outcome: 'passed', comparisonResult: { matchedCells: 1 } })
    })

    test.runIf(exhaustive)(
      '5,000 cells and 50 MB of output fit in 240 KiB, failure included, and it says what was cut',
      async () => {
        const loud = ['print("x" * 50_000_000)', ...Array(120).fill('print("<語>" * 2000)')]
        const cells = [...loud.map((source) => code(source, { outputs: [stream('&'.repeat(5000))] }))]
        const report = await check(
          notebook([...cells, ...Array(4878).fill(''), 'raise ValueError("y" * 99999)']),
        )
        expect(report.results.at(-1)).toMatchObject({ cellIndex: 4999, status: 'Failure' })
        expect(report.truncated).toMatch(
          /^Only 1000 of 5000 cells .* Only 20 of 122 differences .* length: \d+\.$/,
        )
        const asStored = JSON.stringify(report).replace(/[<>&]/g, '\\u0000')
        expect(Buffer.byteLength(asStored)).toBeLessThan(240 * 1024)
      },
    )
  })

  const others = samples('')
  test.skipIf(others.isMissing).each([
    ['nbval-minimal_example', 'passed', 'Skipped Success Success'],
    ['nbval-test_coalesce', 'passed', 'Success '.repeat(7).trim()],
    ['nbval-test-stream-fail-missingoutput', 'failed', 'Success Success Success'],
    ['nbval-test-latex-pass-failsbutignoreoutput', 'passed', 'Success Success Skipped Success Success'],
    ['papermill-line_magic_error', 'failed', 'Failure Skipped'],
    ['papermill-sysexit0', 'passed', 'Success Success Skipped'],
    ['nbmake-raises_tag', 'passed', 'Success Success'],
    ['upstream-test-error-notebook', 'failed', 'Skipped Success Success Failure Skipped'],
    ['nbval-test-stream-pass-missing-unexecuted-output', 'passed', /^Success Success/],
    ['nbval-test-exceptions-fail-storedmismatch', 'failed', /^Success/],
    ['nbval-test-latex-pass-correctouput', 'passed', /^Success/],
    ['nbval-test-latex-fail-randomoutput', 'failed', /^((Success|Skipped) ?)+$/],
    ['papermill-broken1', 'failed', /^(S\w+ ){6}Failure Skipped/],
    ['papermill-sysexit1', 'failed', 'Success Failure Skipped'],
    ['nbmake-ignore_tag', 'passed', /^Skipped/],
  ])("another project's %s has %s", async (name, outcome, cells) => {
    const file = ['notebooks', 'notebooks-2']
      .map((set) => join(others.folder, set, `${name}.ipynb`))
      .find(existsSync)
    const report = await validateNotebook(file, { env, golden: name.startsWith('nbval') ? file : undefined })
    expect([report.outcome, statuses(report).join(' ')]).toEqual([
      outcome,
      typeof cells === 'string' ? cells : expect.stringMatching(cells),
    ])
  })
})
