import { test } from 'vitest'
import { examples } from '../../simulation/support/scenarios.js'
import { checkPlans } from '../../support/convergence.js'

test('the example with an outside service converges on the real server', async ({ expect }) => {
  const { ends, ...scenario } = examples.bucket
  const plans = [
    'crash-after:0:buckets/photos/status:1',
    'crash-after:2:buckets/photos:1',
    'crash-and-delete:0:buckets/photos/status:1',
    'quota:2:buckets/photos:1',
  ]
  const report = await checkPlans(expect, { ...scenario, plans })
  expect(report.undisturbed).toEqual(ends)
  expect(report.varying).toEqual(['Bucket:status.id', 'fakes:*.tag'])
})
