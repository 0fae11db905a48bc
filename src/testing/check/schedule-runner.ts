import { MemoryBackend } from './memory/backend.js'
import { scenarioOf, type AnyOptions } from './scenario/scenario.js'
import { trySchedules, type TrySchedules } from './schedule-search.js'
import { Trials } from './trials.js'
import { learn } from './undisturbed.js'

/** For another thread of a check. It learns what the first thread has, since the same seeds give the same runs. */
export async function scheduleRunner(options: AnyOptions): Promise<TrySchedules> {
  const scenario = scenarioOf(options)
  const backend = new MemoryBackend(scenario)
  const known = await learn(backend, scenario)
  if ('finding' in known) throw new Error('The undisturbed run fails in this thread')
  const trials = new Trials(backend, known)
  return async (plans) => ({
    // The first thread plays a schedule that failed again, and so meets the same error.
    causes: await trySchedules(trials, plans, () => 'error'),
    states: backend.states.takeNew(),
  })
}
