import { checkConvergence } from 'evenkeel/testing'
import { expect, inject, test } from 'vitest'
import { fakeCloud } from '../../../examples/volume/cloud.js'
import { examples } from '../../simulation/support/scenarios.js'

// The simulation has every plan. Here reads lag in real time, while the controller's clock stands still.
test.for([
  'crash-after:0:volumes/photos:1',
  'crash-and-delete:0:fakes.outside.disk.create:1',
  'quota:2:volumes/photos:1',
])('the example with an outside service converges on the real server after %s', async (replay) => {
  const { ends, ...scenario } = examples.volume
  function setup() {
    const cloud = fakeCloud({ lagMs: 200 })
    return { cloud, state: () => cloud.disks }
  }
  const report = await checkConvergence({
    ...scenario,
    setup,
    replay,
    server: 'real',
    kubeconfig: inject('kubeconfig'),
  })
  expect(report).toMatchObject({ passed: [replay], undisturbed: ends })
  expect(report.varying).toEqual([
    'Volume:metadata.annotations.evenkeel.dev/outside',
    'Volume:status.createdOnce.0',
    'Volume:status.id',
    'fakes:*.tag',
  ])
})
