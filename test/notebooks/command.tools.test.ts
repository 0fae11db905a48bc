import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { describe, expect, test } from 'vitest'
import { runProgram } from '../../src/testing/programs/run.js'
import { lacks } from '../support/requires.js'
import { code, markdown, notebook, stream } from './support/documents.js'
import { env, folder } from './support/local.js'
import { python, whyNoPython } from './support/python.js'

const path = (relative: string) => fileURLToPath(new URL(`../../${relative}`, import.meta.url))

/** A folder with these files, and the command as it runs there. A list stands for a notebook's cells. */
function project(files = {}) {
  const cwd = mkdtempSync(join(folder, 'project-'))
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true })
    writeFileSync(join(cwd, name), Array.isArray(content) ? notebook(content) : content)
  }
  const read = (name) => readFileSync(join(cwd, name), 'utf8')
  return {
    read,
    has: (name) => existsSync(join(cwd, name)),
    cellsOf: (name) => JSON.parse(read(name)).cells,
    python: (source) => runProgram(python, ['-c', source], { cwd }),
    validate: (...args: string[]) =>
      new Promise((resolve) => {
        const command = [path('dist/cli/main.js'), 'notebook', 'validate', ...args]
        execFile(process.execPath, command, { env, cwd }, (error, stdout, stderr) =>
          resolve({ exitCode: error?.code ?? 0, stdout, stderr }),
        )
      }),
  }
}
const prints = (text, saved = text) =>
  code(`print(${JSON.stringify(text)})`, { outputs: [stream(`${saved}\n`)] })

describe.skipIf(lacks(whyNoPython()))('evenkeel notebook validate', { timeout: 240_000 }, () => {
  test('exits 0 for a pass and 1 for a failure', async () => {
    const { validate } = project()
    const tides = path('examples/notebooks/tides.ipynb')
    const { exitCode, stdout } = await validate(tides, '--golden', tides, '--json')
    expect([exitCode, JSON.parse(stdout).comparisonResult.matchedCells]).toEqual([0, 4])
    expect(await validate(path('examples/notebooks/aground.ipynb'))).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining("Failed: Cell 2 failed: KeyError: 'sandbank'"),
    })
  })

  test.each([
    ['missing.ipynb', 'Cannot read missing.ipynb'],
    ['empty', 'holds no .ipynb file'],
    ['a.ipynb --tolerance 1', 'Add --golden'],
    ['a.ipynb --update-golden', 'Add --golden'],
    ['a.ipynb --golden list.yaml --update-golden', 'list.yaml is not a notebook'],
    ['. --golden a.ipynb', 'holds no .ipynb file'],
    ['. --output out.ipynb', 'name a folder'],
    ['a.ipynb --output ./a.ipynb', 'would replace'],
    ['a.ipynb --output list.yaml/out.ipynb', 'Cannot write'],
    ['--html a.ipynb a.ipynb', 'would replace'],
    ['a.ipynb -p alpha', 'Write NAME=VALUE'],
    ['a.ipynb -p x;y=1', 'not a name in Python'],
    ['a.ipynb -p __debug__=1', 'refused the parameters'],
    ['a.ipynb --parameters-file list.yaml', 'not a mapping'],
  ])('%s exits 2 before any cell runs', async (line, cause) => {
    const { validate, has } = project({
      'a.ipynb': ['open("ran", "w")'],
      'list.yaml': '- 1\n',
      'empty/x': '',
    })
    expect(await validate(...line.split(' '))).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(cause),
    })
    expect(has('ran')).toBe(false)
  })

  test('parameters arrive with their types, and as data whatever they hold', async () => {
    const hostile = `'"\\\nimport os; os.mkdir("ran") #\u2028!ls`
    const typed = {
      ...{
        '3': 3,
        '1.0': '1.0',
        '1e3': '1000.0',
        true: 'True',
        null: 'None',
        '.inf': 'inf',
        '"007"': "'007'",
      },
      ...{
        '12345678901234567891': '12345678901234567891',
        '': "''",
        'a=b': "'a=b'",
        '1 # of 3': "'1 # of 3'",
      },
      ...{
        '[1, 2]': "'[1, 2]'",
        'a: b': "'a: b'",
        '2024-01-02': "'2024-01-02'",
        '*.csv': "'*.csv'",
        no: "'no'",
      },
    }
    const names = Object.keys(typed).map((_, at) => `p${at}`)
    const { validate, cellsOf, has, python } = project({
      'a.ipynb': [
        markdown('# Title'),
        code('kept, rate, grid = "default", 0, None', { tags: ['parameters'] }),
        code('kept = "from an earlier run"', { tags: ['injected-parameters'] }),
        `print(*map(repr, [${names}]), sep="|")`,
        'print(kept, rate, grid)',
        'import json; print(json.dumps(text))',
      ],
      'values.yaml': '\uFEFFrate: 1\r\ngrid: {sizes: [2, 2.0], on: yes}\r\n',
    })
    const flags = [
      ...Object.keys(typed).map((text, at) => `p${at}=${text}`),
      'rate=0.5',
      `text=${hostile}`,
      'rat=1',
    ]
    const { stdout } = await validate(
      'a.ipynb',
      ...flags.flatMap((flag) => ['-p', flag]),
      '--parameters-file=values.yaml',
      '-o',
      'out.ipynb',
      '--json',
    )
    const { results, message } = JSON.parse(stdout)
    expect(results[3].output.trim()).toBe(Object.values(typed).join('|'))
    expect(results[4].output).toBe("default 0.5 {'sizes': [2, 2.0], 'on': 'yes'}\n")
    expect([JSON.parse(results[5].output), has('ran')]).toEqual([hostile, false])
    expect(message).toContain('No cell mentions these parameters: rat.')

    const injected = cellsOf('out.ipynb').filter(({ metadata }) =>
      metadata.tags?.includes('injected-parameters'),
    )
    expect(injected).toEqual([cellsOf('out.ipynb')[2]])
    expect(injected[0].source).toContain('rate = 0.5\n')
    await python('import json, nbformat; nbformat.validate(json.load(open("out.ipynb")))')
  })

  test('runs the notebooks of a folder, goes on after a timeout, and reports on each', async () => {
    const { validate, cellsOf, python } = project({
      'books/a hangs.ipynb': ['print("so far")', 'import time; time.sleep(3600)'],
      'books/b/<same>.ipynb': [prints('same')],
      'books/c.ipynb': [prints('new \x01 ]]> <b>', 'old')],
      'books/d.ipynb': '{',
      'books/.ipynb_checkpoints/c.ipynb': '{',
    })
    const flags = '--saved-outputs --jobs 1 --timeout 15s --output books/out --junit reports/junit.xml'.split(
      ' ',
    )
    const { exitCode, stdout, stderr } = await validate('books', ...flags)
    expect(exitCode).toBe(2)
    expect(stderr).toMatch(
      /^\[1\/4\] Failed: books\/a hangs.*\n\[2\/4\] Passed: .*\n\[3\/4\] Failed.*\n\[4\/4\] Could not run/,
    )
    expect(stdout).toMatch(/== books\/c.ipynb[^]*-old[^]*1 passed, 2 failed, 1 could not run\n$/)
    expect(cellsOf('books/out/a hangs.ipynb').map(({ outputs }) => outputs)).toMatchObject([
      [{ text: ['so far\n'] }],
      [{ ename: 'Interrupted' }],
    ])
    expect(cellsOf('books/out/b/<same>.ipynb')).toHaveLength(1)

    const readJunit = `import xml.etree.ElementTree as xml
for case in xml.parse("reports/junit.xml").iter("testcase"): print(case.get("name"), *[each.get("type") for each in case])`
    expect((await python(readJunit)).trim().split('\n')).toEqual([
      'books/a hangs.ipynb ExecutionTimeout',
      'books/b/<same>.ipynb',
      'books/c.ipynb GoldenMismatch',
      'books/d.ipynb InvalidNotebook',
    ])
  })

  test('an interruption is in the reports, and is no pass', async () => {
    const interrupt =
      'import os, psutil, time; os.kill(psutil.Process().parent().ppid(), 2); time.sleep(3600)'
    const { validate, read, cellsOf } = project({ 'a.ipynb': [interrupt], 'b.ipynb': ['1'] })
    expect(await validate('.', '-j', '1', '--junit', 'junit.xml', '-o', 'out')).toMatchObject({ exitCode: 2 })
    expect(read('junit.xml')).toContain('tests="2" failures="1" errors="1"')
    expect(cellsOf('out/a.ipynb')[0].outputs).toMatchObject([{ ename: 'Interrupted' }])
  })

  test('runs notebooks at the same time', async () => {
    const meet = (me, other) => [
      `import os, time\nopen("${me}", "w")\nwhile not os.path.exists("${other}"): time.sleep(0.01)`,
    ]
    const { validate } = project({ 'a.ipynb': meet('a', 'b'), 'b.ipynb': meet('b', 'a') })
    expect(JSON.parse((await validate('a.ipynb', 'b.ipynb', '-j', '2', '--json')).stdout)).toMatchObject([
      { file: 'a.ipynb', outcome: 'passed' },
      { file: 'b.ipynb', outcome: 'passed' },
    ])
  })

  test('updates the golden copy only of a notebook that ran, and keeps what it did not run', async () => {
    const skipped = code('slow()', { tags: ['nbval-skip'], outputs: [stream('precious')] })
    const { validate, read, cellsOf } = project({
      'good.ipynb': [
        code('n = 1', { tags: ['parameters'] }),
        code('print(n)', { outputs: [stream('old')] }),
        skipped,
      ],
      'bad.ipynb': [prints('new', 'old'), '1 / 0'],
    })
    const before = read('bad.ipynb')
    expect(await validate('.', '--saved-outputs', '--update-golden', '-p', 'n=2')).toMatchObject({
      exitCode: 1,
    })
    expect(read('bad.ipynb')).toBe(before)
    expect(cellsOf('good.ipynb').map(({ outputs }) => outputs[0]?.text)).toEqual([
      undefined,
      ['2\n'],
      ['precious'],
    ])
    expect(await validate('good.ipynb', '--saved-outputs', '-p', 'n=2')).toMatchObject({ exitCode: 0 })
  })

  test("the page shows golden and new outputs, and none of a notebook's markup", async () => {
    const markup = '</pre><script>alert(1)</script><img src=x onerror=alert(1)>'
    const svg = `<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`
    const shows = (now, before) =>
      code(`display(${JSON.stringify(now)}, raw=True)`, {
        outputs: [{ output_type: 'display_data', metadata: {}, data: before }],
      })
    const { validate, read } = project({
      '<i>.ipynb': [
        markdown(markup),
        shows(
          { 'image/png': 'AAAA', 'text/plain': `"${markup}` },
          { 'image/png': `BBBB"${markup}`, 'text/plain': `"${markup}` },
        ),
        shows({ 'text/html': markup }, { 'image/svg+xml': svg }),
        `raise ValueError(${JSON.stringify(markup)})`,
      ],
    })
    await validate('<i>.ipynb', '--saved-outputs', '--html', 'page.html')
    const page = read('page.html')
    expect(page).not.toMatch(/<(script|svg|i)\b|<img src=x/)
    expect([...page.matchAll(/ src="([^"]{0,26})/g)].map(([, source]) => source)).toEqual([
      'data:image/png;base64,BBBB',
      'data:image/png;base64,AAAA',
      'data:image/svg+xml;base64,',
    ])
    expect(page).toMatch(/Cell 1<.*Differs[^]*Cell 2<.*Differs[^]*Cell 3<.*Failed[^]*Traceback/)
  })

  test('the page opens on what failed, with an index, and shows where a plot differs', async () => {
    const plot = (last) => `import matplotlib.pyplot as plt; plt.plot([1, ${last}, 3]);`
    const { validate, read } = project({
      'old/a.ipynb': [prints('fine')],
      'old/b.ipynb': [prints('fine'), plot(2)],
      'new/a.ipynb': [prints('fine')],
      'new/b.ipynb': [prints('fine'), plot(1)],
    })
    await validate('old', '--saved-outputs', '--update-golden')
    await validate('new', '--golden', 'old', '--html', 'page.html')
    const page = read('page.html')
    const found = (pattern) => [...page.matchAll(pattern)].map(([, part]) => part)
    expect(found(/href="#([^"]+)"/g)).toEqual(['n0', 'n0-1'])
    expect(found(/<((?:details|section) class=[^>]+)>/g)).toEqual([
      'details class="notebook" id="n0" open',
      'section class="failed" id="n0-1"',
      'details class="others"',
      'section class="passed" id="n0-0"',
      'details class="notebook" id="n1"',
      'section class="passed" id="n1-0"',
    ])
    expect(page).toContain('<img alt="Where the pictures differ" src="data:image/png;base64,iVBOR')
  })
})
