import { expect, test } from 'vitest'
import { suspectOf } from '../../src/agents/decide/startup.js'

test('a run that waits for quota asks again why its Job has no pod, even before the Job has a status', () => {
  const job = { metadata: { name: 'j' }, status: {} }
  const suspect = (reason) => suspectOf({ status: { reason } }, job, [], 0)
  expect([suspect('QuotaExceeded'), suspect('Starting')]).toEqual([job, undefined])
})
