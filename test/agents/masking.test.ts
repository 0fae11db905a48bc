import { expect, test } from 'vitest'
import { readReport } from '../../src/agents/decide/report.js'
import { maskOfValues } from '../../src/agents/logs/masking.js'

const token = 'hunter2-S3CRET/+x'
const mask = maskOfValues([token])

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
    const long = JSON.stringify({ error: '.'.repeat(shift) + token.repeat(600) + '.'.repeat(shift) })
    for (const message of [long, long.slice(-4096)]) {
      const error = mask(readReport(message).runner.error)
      expect(pieces.filter((piece) => error.includes(piece))).toEqual([])
      expect(readReport(message).runner.error.length).toBeLessThanOrEqual(4000)
    }
  }
})
