import { dnsLabelPattern, fitLabelValue, fitName } from 'evenkeel/workloads'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { compileSelector } from '../../src/kube/selector.js'

const text = fc.string({ unit: fc.constantFrom(...'aZ9.-_/ é'), minLength: 1, maxLength: 90, size: 'max' })

test('any text fits a name and a label, and different texts stay different', () => {
  const property = fc.property(text, text, (a, b) => {
    const name = fitName(a, { suffix: '-job' })
    expect(name).toMatch(dnsLabelPattern)
    expect([name.length <= 63, name.endsWith('-job')]).toEqual([true, true])
    expect(() => compileSelector({ label: fitLabelValue(a) })).not.toThrow()
    expect(fitName(a) === fitName(b)).toBe(a === b)
  })
  fc.assert(property, { seed: 1, numRuns: 300 })
})

test('a name that fits is left as it is', () => {
  expect([fitName('web', { suffix: '-job' }), fitLabelValue('Web_1.2')]).toEqual(['web-job', 'Web_1.2'])
})

test('an unknown option is refused, since the name would differ from the one that was meant', () => {
  expect(() => fitName('web', { hash: 'sha1' })).toThrow('no option "hash"')
})
