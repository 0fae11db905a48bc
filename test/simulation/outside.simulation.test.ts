import { expect, onTestFinished, test } from 'vitest'
import { fakeCloud } from '../../examples/volume/cloud.js'
import { volumeController } from '../../examples/volume/controller.js'
import { allowSimulations } from '../../src/testing/simulation/simulation.js'
import { exhaustive } from '../support/tier.js'
import { simulate } from './support/simulate.js'
import { playSchedule, totals } from './support/outside/schedule.js'

test("no outside resource is made twice, leaked, or deleted while it is retained or another's", async () => {
  onTestFinished(allowSimulations())
  for (let number = 0; number < (exhaustive ? 5000 : 200); number++)
    await expect(
      playSchedule(number),
      `node bench/outside/simulate.js --replay ${number}`,
    ).resolves.toBeUndefined()
  expect(Object.keys(totals)).toEqual(expect.arrayContaining(['crashes', 'lost Leases', 'restores', '429s']))
})

test.for([
  ['a request to forget does not apply to a later resource', 53202],
  ["another process's new id is given time to show", 71554],
  ['a remembered id does not answer a later intent', 84705],
])('%s', async ([, number]) => {
  onTestFinished(allowSimulations())
  await expect(playSchedule(number)).resolves.toBeUndefined()
})

test('the check faults the handlers, and so finds a readsLag that is too short', async () => {
  const check = (lagMs: number) =>
    simulate({
      apply: ['examples/volume/volume.yaml'],
      setup: (_, cloud = fakeCloud({ lagMs })) => ({ cloud: () => cloud, state: () => cloud.disks }),
      controllers: ({ fakes }) => volumeController(fakes.cloud()),
      replay: 'lost-reply:0:fakes.outside.disk.create:1',
    })
  expect((await check(3000)).passed).toHaveLength(1)
  await expect(check(8000)).rejects.toThrow('fakes.outside.disk.create')
})

test('the check faults connect too', async () => {
  const { passed } = await simulate({
    apply: ['examples/volume/volume.yaml'],
    controllers() {
      const { options, ...controller } = volumeController(fakeCloud())
      const outside = options.outside!.map((disk) => ({ ...disk, connect: () => 'an api' }))
      return { ...controller, options: { ...options, outside } }
    },
    replay: 'lost-reply:0:fakes.outside.disk.connect:1',
  })
  expect(passed).toHaveLength(1)
})
