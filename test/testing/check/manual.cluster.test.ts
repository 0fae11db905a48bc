import { execFile } from 'node:child_process'
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'

// A user's project, made of the examples and of each block in the manual whose first line names a file.
const project = mkdtempSync(join(tmpdir(), 'manual-test-'))
const manual = readFileSync('docs/testing.md', 'utf8')

beforeAll(() => {
  cpSync('examples', project, { recursive: true, filter: (path) => !path.endsWith('.test.ts') })
  for (const [, code, name] of manual.matchAll(/^```[jt]s\n(\/\/ (\S+\.m?[jt]s)\n.*?)^```/gms))
    writeFileSync(join(project, name), code)
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }')
  mkdirSync(join(project, 'node_modules'))
  symlinkSync(resolve(), join(project, 'node_modules/evenkeel'))
  for (const name of ['zod', 'vitest'])
    symlinkSync(realpathSync(`node_modules/${name}`), join(project, 'node_modules', name))
  return () => rmSync(project, { recursive: true })
})

const node = (...args) =>
  new Promise((done) => {
    const options = { cwd: project, env: { ...process.env, NO_COLOR: '1' } }
    const child = execFile(process.execPath, args, options, (_, stdout, stderr) =>
      done({ code: child.exitCode, stdout, stderr }),
    )
    onTestFinished(() => void child.kill())
  })
const check = (...args) => node(resolve('dist/cli/main.js'), 'check', ...args)
const greetings = ['--apply', 'greeting/greetings.yaml']

describe('the manual on testing', () => {
  test('the command exits 0 if every run converges', async () => {
    const { code, stdout, stderr } = await check(
      'greeting/controller.ts',
      ...greetings,
      '--junit',
      'reports/all.xml',
    )
    const [, runs] =
      /^Converges in (\d+) of \1 disturbed runs and 100 random schedules.*Greeting hello: Ready/s.exec(stdout)
    expect(stderr).toMatch(
      /Run (\d+) of \1:.*Update (\d+) of \2:.*Pair 30 of 30.*Schedule 100 of 100: \d+ distinct/s,
    )
    expect(readFileSync(join(project, 'reports/all.xml'), 'utf8')).toContain(
      `tests="${Number(runs) + 1}" failures="0"`,
    )
    expect(code).toBe(0)
  })

  test('it exits 1 with the report that is printed there, and the replay finds the same', async () => {
    const timeless = (report) =>
      report
        .replace(/^ +\d+\.\d\ds/gm, '')
        .replace(/^Other plans[^]*?\n\n/m, '')
        .replace(/(--replay .*\n)[^]*/, '$1')
    const printed = timeless(/^```text\n(Does not converge.*?)^```/ms.exec(manual)[1])
    const found = await check('greeting/faulty.ts', ...greetings, '--fault=crash-after')
    const replayed = await check(
      'greeting/faulty.ts',
      ...greetings,
      '--junit=failed.xml',
      '--replay',
      /--replay '(.*)'/.exec(found.stdout)[1],
    )
    expect([found, replayed].map(({ code, stdout }) => [code, timeless(stdout)])).toEqual([
      [1, printed],
      [1, printed],
    ])
    expect(replayed.stderr).toContain('Run 1 of 1')
    expect(readFileSync(join(project, 'failed.xml'), 'utf8')).toMatch(
      /name="crash-after:0:configmaps\/hello:1"><failure type="different-state".*step &#34;apply&#34;/s,
    )
  })

  test.for([
    [['absent.ts', ...greetings], 'absent.ts is not a module'],
    [['greeting/controller.ts', ...greetings, '--fault', 'flood'], 'no fault "flood"'],
    [
      ['greeting/controller.ts', ...greetings, '--junit', 'package.json/a.xml'],
      'Cannot write package.json/a.xml',
    ],
    [['greeting/controller.ts', ...greetings, '--concurrency', '0'], 'whole number'],
  ])('it exits 2 for %j', async ([args, fix]) => {
    const { code, stderr } = await check(...args)
    expect([code, stderr]).toEqual([2, expect.stringContaining(fix)])
    expect(stderr).not.toContain('    at ')
  })

  test('the vitest examples pass', async () => {
    const { code, stdout, stderr } = await node('node_modules/vitest/vitest.mjs', 'run')
    expect(stdout, stderr).toMatch(/Tests +3 passed \(3\)/)
    expect(code).toBe(0)
  })

  test('the node:test example passes', async () => {
    const { code, stdout } = await node('--test', '--test-reporter=tap', 'backup/check.mjs')
    expect(stdout).toContain('# pass 1')
    expect(code).toBe(0)
  })
})
