import { expect, test } from 'vitest'
import { suspectOf } from '../../src/agents/decide/startup.js'

test('a run that waits for quota asks again why its Job has no pod, even before the Job has a status', () => {
  const job = { metadata: { name: 'j' }, status: {} }
  const suspect = (reason) => suspectOf({ status: { reason } }, job, [], 0)
  expect([suspect('QuotaExceeded'), suspect('Starting')]).toEqual([job, undefined])
})

test("so does one whose reason an error has replaced, but not for an earlier Job's age", () => {
  const job = { metadata: { name: 'j' }, status: {} }
  const jobObservedAt = new Date(0).toISOString()
  const suspect = (name, now) =>
    suspectOf({ status: { reason: 'Retriable', runtimeRef: { name, jobObservedAt } } }, job, [], now)
  expect([suspect('j', 60_000), suspect('j', 1000), suspect('i', 60_000)]).toEqual([
    job,
    undefined,
    undefined,
  ])
})
