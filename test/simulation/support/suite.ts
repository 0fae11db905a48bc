import { describe, expect, test } from 'vitest'
import { updateFaults } from '../../../src/testing/check/scenario/plan.js'
import { exhaustive } from '../../support/tier.js'
import { simulate, simulateSchedules } from './simulate.js'

const schedules = exhaustive ? 250 : 10
// Each of these has dozens of plans, and an update has one more for each fault at each of its writes.
const slowest = [...updateFaults, 'bad-edit', 'mid-edit', 'edit-meanwhile', 'delete-failing']

/** Simulates each scenario with one replica, with three, and with shards. */
export function describeSimulations(scenarios) {
  describe.for(Object.keys(scenarios))('%s', (name) => {
    const { ends, ...scenario } = scenarios[name]

    test('converges after each single fault', async () => {
      const { undisturbed, passed, notes } = await simulate({
        ...scenario,
        schedules,
        pairs: exhaustive ? 200 : 0,
        skip: [...(scenario.skip ?? []), ...(exhaustive ? [] : slowest)],
      })
      expect(undisturbed).toEqual(expect.arrayContaining(ends.map((end) => expect.stringMatching(end))))
      expect(passed.length).toBeGreaterThan(20)
      expect(notes).toEqual([])
    })

    test.for([1, 4])('converges on three replicas with %i shards', async (shards) => {
      expect(await simulateSchedules({ ...scenario, schedules, replicas: 3, shards })).toBe(schedules)
    })
  })
}
