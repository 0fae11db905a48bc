import { test } from 'vitest'
import { examples } from '../../simulation/support/scenarios.js'
import { checkPlans } from '../../support/convergence.js'

test('the example with an outside service converges on the real server', async ({ expect }) => {
  const { ends, ...scenario } = examples.volume
  const plans = [
    'crash-after:0:volumes/photos/status:1',
    'crash-after:2:volumes/photos:1',
    'crash-and-delete:0:volumes/photos/status:1',
    'quota:2:volumes/photos:1',
  ]
  const report = await checkPlans(expect, { ...scenario, plans })
  expect(report.undisturbed).toEqual(ends)
  expect(report.varying).toEqual([
    'Volume:metadata.annotations.evenkeel.dev/outside',
    'Volume:status.createdOnce.0',
    'Volume:status.id',
    'fakes:*.tag',
  ])
})
