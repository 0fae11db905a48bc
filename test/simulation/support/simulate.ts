import { checkOn } from '../../../src/testing/check/check-on.js'
import { MemoryBackend } from '../../../src/testing/check/memory/backend.js'
import { formatReport } from '../../../src/testing/check/report.js'
import { nameOfPlan } from '../../../src/testing/check/scenario/plan.js'
import { scenarioOf } from '../../../src/testing/check/scenario/scenario.js'
import { searchSchedules } from '../../../src/testing/check/schedule-search.js'
import { Search } from '../../../src/testing/check/search.js'
import { Trials } from '../../../src/testing/check/trials.js'
import { learn } from '../../../src/testing/check/undisturbed.js'
import { assertGuarantees } from './guarantees.js'

async function inMemory(options, work) {
  const scenario = scenarioOf({ server: 'memory', stepTimeout: '1h', ...options })
  const backend = new MemoryBackend(scenario, assertGuarantees)
  const search = { deadline: Infinity, states: backend.states.seen, startThreads: () => [], onProgress() {} }
  return work(backend, scenario, search).finally(backend.close)
}

/** The whole check, with the guarantees as invariants. Throws the report if there is a finding. */
export async function simulate(options) {
  const results = await inMemory(options, checkOn)
  const [finding] = results.findings
  if (finding)
    throw new Error(formatReport({ ...results, finding, durationMs: 0 }, (plan) => `replay ${plan}`))
  return results
}

/** The same without the single faults. Resolves to how many schedules ran. */
export async function simulateSchedules(options) {
  const { done, failed } = await inMemory(options, async (backend, scenario, search) => {
    const known = await learn(backend, scenario)
    if ('finding' in known) return { failed: [[]] }
    const trials = new Trials(backend, known)
    const schedules = new Search(trials, search).drawSchedules()
    return searchSchedules(trials, schedules, { ...search, count: scenario.schedules })
  })
  for (const plan of failed) await simulate({ ...options, replay: nameOfPlan(plan) })
  if (failed.length > 0) throw new Error(`${nameOfPlan(failed[0])} failed, but not when it was replayed`)
  return done
}
