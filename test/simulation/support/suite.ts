import { describe, expect, test } from 'vitest'
import { updateFaults } from '../../../src/testing/check/scenario/plan.js'
import { exhaustive } from '../../support/tier.js'
import { simulate, simulateSchedules } from './simulate.js'

const schedules = exhaustive ? 250 : 25

/** Simulates each scenario with one replica, with three, and with shards. */
export function describeSimulations(scenarios) {
  describe.for(Object.keys(scenarios))('%s', (name) => {
    const { ends, ...scenario } = scenarios[name]

    test('converges after each single fault', async () => {
      const { undisturbed, passed, notes } = await simulate({
        ...scenario,
        schedules,
        pairs: exhaustive ? 200 : 0,
        // A fault at each write of each generated update takes minutes, so the short tier plays those updates apart.
        skip: [...(scenario.skip ?? []), ...(exhaustive ? [] : updateFaults)],
      })
      expect(undisturbed).toEqual(expect.arrayContaining(ends.map((end) => expect.stringMatching(end))))
      expect(passed.length).toBeGreaterThan(20)
      expect(notes).toEqual([])
      if (!exhaustive) await simulate({ ...scenario, faults: [...updateFaults, 'restart'] })
    })

    test.for([1, 4])('converges on three replicas with %i shards', async (shards) => {
      expect(await simulateSchedules({ ...scenario, schedules, replicas: 3, shards })).toBe(schedules)
    })
  })
}
