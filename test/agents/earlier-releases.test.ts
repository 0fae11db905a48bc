import fc from 'fast-check'
import { createHash } from 'node:crypto'
import { describe, expect, test } from 'vitest'
import { verdictOf } from '../../src/agents/decide/job-state.js'
import { childName, claimName, fingerprint, labelValue } from '../../src/agents/decide/names.js'

describe('what release 0.2.0 stored is computed again', () => {
  const name = 'nightly.review-of-the-payment-service-and-all-of-its-many-dependencies'
  const run = { metadata: { name }, spec: { agentRef: { name: 'helper' }, idempotencyKey: 'pull/41 "é"' } }
  const spec = { z: [{ b: 1, a: null }], parameters: { 10: 'x', 9: 'y', B: '', a: 'é' }, cancel: undefined }

  // That release printed each expected value.
  test.each([
    ['a Job', childName(run, 'job'), 'nightly-review-of-the-payment-service-and-all-of-its-m-62c03093'],
    [
      "a step's Job",
      childName(run, 'step-2', 'attempt-1'),
      'nightly-review-of-the-payment-service-and-all-of-its-m-e395cfcf',
    ],
    ['a long label', labelValue(name), 'nightly.review-of-the-payment-service-and-all-of-its-m-7dbb154c'],
    ['a label with other characters', labelValue('feature/new login'), 'feature-new-login-26ba7683'],
    ['the claim of a key', claimName(run), 'agentrun-key-7009f30b08713dee78acde1881279bd44028c90b'],
    ['specHash', fingerprint(spec), 'db8ddde8d12fb90e96b7ec938572b8a3bbf27dde754a896ce7ca88eee8ac528d'],
  ])('%s', (_, computed, stored) => {
    expect(computed).toBe(stored)
  })

  test('the fingerprint of any JSON', () => {
    const sortingKeys = (_, value) =>
      typeof value === 'object' && value !== null && !Array.isArray(value)
        ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
        : value
    const property = fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
      const stored = createHash('sha256').update(JSON.stringify(value, sortingKeys)).digest('hex')
      expect(fingerprint(value)).toBe(stored)
    })
    fc.assert(property, { seed: 1, numRuns: 2000 })
  })
})

describe('a Job of release 0.1.0', () => {
  const verdictFor = (status, ...pods) => {
    const spec = { backoffLimit: 0, activeDeadlineSeconds: 60, template: { spec: {} } }
    return verdictOf({ name: 'j', job: { metadata: { name: 'j' }, spec, status }, pods, cancelled: false })
  }
  const condition = (type, reason) => ({ conditions: [{ type, status: 'True', reason }] })

  test.each([
    [undefined, {}],
    ['Completed', { succeeded: 1 }],
    ['Completed', condition('Complete', 'CompletionsReached')],
    ['BackoffLimitExceeded', condition('Failed', 'BackoffLimitExceeded')],
    ['DeadlineExceeded', condition('Failed', 'DeadlineExceeded')],
  ])('with no pod has the verdict %s for %j', (reason, status) => {
    expect(verdictFor(status)?.reason).toBe(reason)
  })

  test('has timed out at its own deadline, although the pod that it stops exits with 0', () => {
    const terminated = { exitCode: 0, finishedAt: '2026-01-01T00:01:01Z' }
    const stopped = {
      metadata: { name: 'p', deletionTimestamp: '2026-01-01T00:01:30Z', deletionGracePeriodSeconds: 30 },
      status: { phase: 'Succeeded', containerStatuses: [{ name: 'agent-runner', state: { terminated } }] },
    }
    expect(verdictFor(condition('FailureTarget', 'DeadlineExceeded'), stopped)).toMatchObject({
      outcome: 'TimedOut',
      message: 'Job j was stopped after its timeout of 60 s',
    })
  })
})
