import { appendFileSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { ProgramLog } from '../../../src/testing/check/program/log.js'
import { Pool } from '../../../src/testing/check/program/pool.js'
import { SecretValues } from '../../../src/testing/check/run/secret-values.js'
import { WriteErrors } from '../../../src/testing/check/program/write-errors.js'

const field = (number, bytes) => Buffer.concat([Buffer.of(8 * number + 2, bytes.length), Buffer.from(bytes)])
const inProtobuf = (value) =>
  Buffer.concat([Buffer.from('k8s\0'), field(2, field(4, Buffer.concat([field(1, 'key'), field(2, value)])))])

test.for([
  ['JSON', { data: { key: btoa('p@ss "word"') } }],
  ['a JSON patch', [{ op: 'add', path: '/stringData/key', value: 'p@ss "word"' }]],
  ['protobuf', inProtobuf('p@ss "word"')],
])('a value that was sent as %s is hidden in each form', ([, body]) => {
  const secrets = new SecretValues()
  secrets.addFrom({ group: '', resource: 'secrets', body })
  const line =
    'p@ss "word" | "p@ss \\"word\\"" | cEBzcyAid29yZCI= | p%40ss%20%22word%22 | [112 64 115 115 32 34 119 111 114 100 34]'
  expect(secrets.hideIn(line)).toBe('[secret] | "[secret]" | [secret] | [secret] | [[secret]]')
})

test('each line of a value is hidden, and a short one only where it is a word', () => {
  const secrets = new SecretValues()
  secrets.addAllOf({ stringData: { file: 'first line\nsecond line\n', user: 'app', empty: '' } })
  expect(secrets.hideIn('apply as app: second line')).toBe('apply as [secret]: [secret]')
})

test("a log has all of a run's processes, without stacks, repeats or a value that was stored later", () => {
  const folder = mkdtempSync(join(tmpdir(), 'log-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const secrets = new SecretValues()
  const log = new ProgramLog(secrets)
  for (const [name, text] of [
    ['first', '\x1b[31mmade hunter2\x1b[0m\nmain.run\n\t/src/main.go:12\ncut of'],
    ['second', 'started\n  File "a.py", line 1, in f\n    f()\nstarted\n'],
  ]) {
    log.follow(join(folder, name))
    appendFileSync(join(folder, name), text)
  }
  log.stop()
  secrets.add(Buffer.from('hunter2'))
  expect(log.tail()).toBe('made [secret]\ncut of\nstarted')
})

test.for([
  ['a conflict', 409, 409, false],
  ['an injected conflict', 409, undefined, true],
  ['a lost reply', 0, 200, true],
])(
  'whether a retry may still come after %s and then a success, or the right state',
  ([, code, serverCode, expected]) => {
    const errors = new WriteErrors()
    const request = { verb: 'update', group: '', resource: 'secrets', namespace: 'a', name: 'b', serverCode }
    errors.record(request, code)
    const atFirst = errors.mayAwaitRetry
    errors.record(request, 200)
    const afterSuccess = errors.mayAwaitRetry
    errors.record(request, code)
    errors.forgetConflicts()
    expect([atFirst, afterSuccess, errors.mayAwaitRetry]).toEqual([true, expected, expected])
  },
)

function poolOf(size, make) {
  const failures = []
  return {
    failures,
    pool: new Pool(1, { size, atOnce: 1, make, onFailure: (error) => failures.push(error) }),
  }
}
const hold = async (item) => (await nextTurn(), item)

test('a pool grows only while borrowers wait, and only to its size', async () => {
  let made = 1
  const { pool } = poolOf(3, async () => ++made)
  expect([await pool.borrow(hold), await pool.borrow(hold), made]).toEqual([1, 1, 1])
  expect(await pool.borrow(hold, 1)).toBe(2)
  const lent = await Promise.all([1, 2, 3, 4, 5].map(() => pool.borrow(hold)))
  expect([lent.slice(0, 3), await pool.drain()]).toEqual([
    [1, 2, 3],
    [1, 2, 3],
  ])
})

test('a pool that cannot grow lends what it has', async () => {
  const { pool, failures } = poolOf(3, () => Promise.reject(new Error('full')))
  expect([await pool.borrow(hold, 1), failures.length]).toEqual([1, 1])
})
