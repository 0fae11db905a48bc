// Parameters under kernels other than Python's.
import { validateNotebook } from 'evenkeel/notebooks'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { runnerFolder } from '../../src/notebooks/runner/assets.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { lacks } from '../support/requires.js'
import { code, notebook } from './support/documents.js'
import { homeOf, whyNoLanguage } from './support/languages.js'
import { env, folder, save } from './support/local.js'
import { python, whyNoPython } from './support/python.js'

const ran = join(folder, 'ran')
/** It would run code, or change, if any of the three languages took a part of it for syntax. */
const text = `"'\\ \\n $(touch ${ran}) \`touch ${ran}\` $HOME !! %s #\t\r\n"); system("touch ${ran}"); ("\x03\x7f é1語😀\u2028\\`
const hex = (value: string) => Buffer.from(value).toString('hex')
const long = 'é'.repeat(20_000)

const withR = {
  ...env,
  LC_ALL: 'C',
  PATH: `${env.PATH}${delimiter}${join(homeOf('R'), 'bin')}`,
  JUPYTER_PATH: join(homeOf('R'), 'share/jupyter'),
}
const run = (kernel: string, cells, parameters, options = {}) =>
  validateNotebook(save(notebook(cells, kernel)), { env: withR, parameters, ...options })
const outputsOf = ({ results }) => results.map(({ output }) => output?.trim())
const defaults = (source: string) => code(source, { tags: ['parameters'] })

describe.skipIf(lacks(whyNoPython() ?? whyNoLanguage('R') ?? whyNoLanguage('Julia')))('parameters', () => {
  test('reach R as literals, in any locale', async () => {
    const output = save('')
    const report = await run(
      'ir',
      [
        defaults('n.iter <- 1; kept <- "default"'),
        'cat(as.character(charToRaw(text)), sep = "")',
        'stopifnot(identical(n.iter, -3), identical(rate, 1e-7), isTRUE(on), is.null(none), nchar(long) == 20000)',
        'stopifnot(identical(grid, structure(list(list(1, "a", NULL), list()), names = c(text, ""))))',
        { ...code('cat(kept)'), metadata: { nbmake: { mock: { kept: 'mocked' } } } },
        { ...code('cat(kept)'), metadata: { nbmake: { post_cell_execute: ['stop("shallow")'] } } },
      ],
      {
        text,
        long,
        'n.iter': -3,
        rate: 1e-7,
        on: true,
        none: null,
        grid: { [text]: [1, 'a', null], '': [] },
      },
      { output },
    )
    expect(outputsOf(report).slice(0, 5), report.message).toEqual([
      undefined,
      hex(text),
      undefined,
      undefined,
      'default',
    ])
    expect(report.results[5].output).toMatch(/^mocked/)
    expect(report.message).toMatch(/^Cell 5 failed: in its post_cell_execute, [^]*shallow\s*$/)
    expect(JSON.parse(readFileSync(output, 'utf8')).cells[1].source).toContain('n.iter <- -3\n')
    expect(existsSync(ran)).toBe(false)
  })

  test('reach Bash as literals, whatever their defaults declared', async () => {
    const inHex = (word: string) => `printf %s "${word}" | od -An -v -tx1 | tr -d ' \\n'`
    const count = `a[$(touch ${ran})]`
    const report = await run(
      'bash',
      [
        defaults('export REGION=none; declare -i count=1; files=(x y z); ports=(1)'),
        ...['$text', '${files[1]}', '${ports[$text]}'].map(inHex),
        'printenv REGION; echo "$count|$on|$none|$rate|${#files[@]}|$(printf %s "$long" | wc -c)"',
        '(exit 4)',
      ],
      {
        text,
        long,
        REGION: 'north',
        count,
        on: true,
        none: null,
        rate: 0.5,
        files: ['*', text],
        ports: { [text]: text },
      },
    )
    expect(outputsOf(report).slice(1, 5), report.message).toEqual([
      ...Array(3).fill(hex(text)),
      `north\n${count}|true||0.5|2|40000`,
    ])
    expect(report.message).toBe('Cell 5 failed: Error: 4')
    expect(existsSync(ran)).toBe(false)
  })

  // Julia's kernel, IJulia, comes only from Julia's own registry, so Julia itself runs the cell.
  test('reach Julia as literals', async () => {
    const values = `{"text": ${JSON.stringify(text)}, "n": -3, "huge": 1${'0'.repeat(40)}, "rate": 1e-7, "top": -Infinity,
      "on": true, "none": null, "sizes": [1, 2], "grid": {"$x": [1, 2.0, true, []], "b": {}}}`
    const write = 'import json, literals, sys; print(literals.assignments(json.loads(sys.argv[1]), "julia"))'
    const cell = await runProgram(python, ['-B', '-c', write, values], { cwd: runnerFolder })
    const checks = [
      '@assert n === -3 && huge == big(10)^40 && rate === 1e-7 && top === -Inf && on === true && none === nothing',
      '@assert sizes isa Vector{Int} && all(grid["\\$x"][1:3] .=== (1, 2.0, true)) && isempty(grid["b"])',
      'print(bytes2hex(codeunits(text)))',
    ]
    const julia = join(homeOf('Julia'), 'bin/julia')
    expect(await runProgram(julia, ['--startup-file=no', save([cell, ...checks].join('\n'))])).toBe(hex(text))
  })

  test.each([
    ['ir', { _x: 1 }, "'_x' is not a name in R"],
    ['ir', { id: 2n ** 60n }, 'in id, R would round'],
    ['ir', { a: 'x\0' }, 'NUL'],
    ['bash', { 'n.iter': 1 }, 'not a name in Bash'],
    ['bash', { grid: [[1]] }, 'in grid, Bash has no list or mapping inside another'],
    ['bash', { UID: 7, later: 1 }, 'The kernel refused the parameters'],
    ['julia-1.12', { end: 1 }, 'not a name in Julia'],
    ['scala', { a: 1 }, 'the kernel runs scala'],
  ])('are refused by %s as %o', async (kernel, parameters, cause) => {
    for (const name of ['julia-1.12', 'scala']) {
      mkdirSync(join(folder, 'kernels', name), { recursive: true })
      const spec = { argv: ['false'], display_name: name, language: name.split('-')[0] }
      writeFileSync(join(folder, 'kernels', name, 'kernel.json'), JSON.stringify(spec))
    }
    const JUPYTER_PATH = [withR.JUPYTER_PATH, folder].join(delimiter)
    expect(await run(kernel, ['1'], parameters, { env: { ...withR, JUPYTER_PATH } })).toMatchObject({
      reason: 'InvalidParameters',
      message: expect.stringContaining(cause),
    })
  })
})
