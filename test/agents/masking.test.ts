import { describe, expect, test } from 'vitest'
import { readReport } from '../../src/agents/decide/report.js'
import { reportIsInLog, reportPrefix } from '../../src/agents/decide/supervisor.js'
import { FollowedLog } from '../../src/agents/logs/followed-log.js'
import { Masker } from '../../src/agents/logs/masking.js'
import { gapAtStart } from '../../src/agents/logs/pod-log.js'
import { tailOf } from '../../src/agents/logs/tail.js'
import { maskingVectors, randomVectors } from '../support/masking-vectors.js'

const maskerOf = (data) => new Masker(Object.entries(data).map(([key, value]) => [key, Buffer.from(value)]))
const token = 'hunter2-S3CRET/+x'
const masker = maskerOf({ KEY: token })
const { mask } = masker

test.each(maskingVectors)('masks $name', ({ data, text, masked }) => {
  expect(maskerOf(data).mask(text)).toBe(masked)
})

test('masks random values', () => {
  for (const { data, text, masked } of randomVectors) expect(maskerOf(data).mask(text), text).toBe(masked)
})

test.each(['', 'a', 'ab', 'user:'])('a value is masked in base64 after "%s"', (before) => {
  for (const after of ['', '\n', '@host']) {
    const masked = mask(Buffer.from(before + token + after).toString('base64'))
    const shown = masked.replace('***', '').length
    expect(shown).toBeLessThanOrEqual(Math.ceil(((before + after).length * 4) / 3) + 4)
  }
})

test('no cut of a report leaves four characters of a value', () => {
  const pieces = [...token].map((_, at) => token.slice(at, at + 4)).filter(({ length }) => length === 4)
  for (let shift = 0; shift < 40; shift++) {
    const long = JSON.stringify({ error: '.'.repeat(shift) + `${token} `.repeat(1500) + '.'.repeat(shift) })
    for (const message of [long, long.slice(-4096), reportIsInLog + long.slice(0, 2000)]) {
      const { error } = readReport(message, '', mask).runner
      expect(pieces.filter((piece) => error.includes(piece))).toEqual([])
      expect(error.length).toBeLessThanOrEqual(4000)
    }
  }
})

test('every text of a report is masked', () => {
  const artifacts = [{ name: token, path: token, key: token, url: token }]
  const report = { status: token, error: token, artifacts, outputs: { [token]: { deep: token } } }
  expect(readReport(JSON.stringify(report), '', mask)).toEqual({
    runner: { status: '***', error: '***' },
    artifacts: [{ name: '***', path: '***', key: '***', url: '***' }],
    outputs: { '***': '{"deep":"***"}' },
  })
})

test('a tail that starts within a wrapped value masks the rest, and says how much is gone', () => {
  expect(tailOf('first\nhunter2-S\n3CRET/+x\nend\n', 14, masker)).toEqual({
    log: '***\nend\n',
    notices: ['Earlier output was not kept: 2 of 4 lines, 16 bytes.'],
  })
  expect(tailOf(`0123456789${token}.`, 6, masker).log).toBe('89***.\n')
})

describe('a followed log', () => {
  async function connect(log, ...lines) {
    const given = []
    for await (const line of log.newOf(lines))
      given.push(...log.add({ lines: [line], endsInPause: true }, masker))
    return given
  }

  test('holds back only a line that ends in the start of a value', async () => {
    const log = new FollowedLog()
    expect(await connect(log, `a ${token}`)).toEqual(['a ***'])
    expect(await connect(log, `a ${token}`, 'b hunter2')).toEqual([])
    expect(await connect(log, `a ${token}`, 'b hunter2', '-S3CRET/+x c')).toEqual(['b ***', '*** c'])
  })

  test('gives each line once across a rotation, and takes the rest from the kept log', async () => {
    const log = new FollowedLog()
    await connect(log, 'a', 'b', 'c')
    expect(await connect(log, 'b', 'c', 'd')).toEqual(['d'])
    expect(await connect(log, 'e', `${reportPrefix}{}`)).toEqual(['e'])
    expect(log.restOf(['b', 'c', 'd', 'e', 'f'])).toEqual(['f'])
  })
})

test.each([
  ['2027-01-01T00:00:01.123456789Z hello', /^undefined$/],
  ['2027-01-01T00:01:10.123456789Z hello', /begins 70 s after the agent.*rotated/],
  ['', /is empty.*rotated/],
])('a log that starts with "%s" gets the notice %s', async (start, notice) => {
  const state = { terminated: { startedAt: '2027-01-01T00:00:00Z' } }
  const pod = { status: { containerStatuses: [{ name: 'agent-runner', state }] } }
  expect(String(await gapAtStart({ logs: async () => start }, pod))).toMatch(notice)
})
