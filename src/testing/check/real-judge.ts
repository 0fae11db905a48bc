import { CannotSimulate } from '../simulation/simulation.js'
import type { Judge } from './check-on.js'
import type { Backend } from './run/backend.js'
import { runScenario } from './run/run-scenario.js'
import { isSimulated, nameOfPlan } from './scenario/plan.js'
import type { Finding } from './scenario/types.js'
import { findingIn, type Progress } from './schedule-search.js'
import { Trials } from './trials.js'

/** The undisturbed simulation has a finding, which is for the real server to repeat or not. */
export class FailsUndisturbed extends CannotSimulate {}

const failsUndisturbed = ({ problems }: Finding): FailsUndisturbed =>
  new FailsUndisturbed(`only the simulation fails with no fault. ${problems[0]?.message}`)

/** Holds the simulations to the real server. Where the two differ, the real server is right. */
export const realJudge = (real: () => Promise<Backend>, onProgress: Progress): Judge => ({
  async judgeUndisturbed(learned) {
    if ('finding' in learned && learned.finding) throw failsUndisturbed(learned.finding)
    const backend = await real()
    onProgress('Comparing that with the real server…')
    const trial =
      'finding' in learned
        ? { result: await runScenario(backend, {}) }
        : await new Trials(backend, learned).try([])
    const known = 'finding' in learned ? [] : learned.findings
    const { finding, denial } = known.length > 0 ? await runScenario(backend, {}) : {}
    for (const each of known) {
      each.confirmed = [finding, denial].some((real) => real?.problems[0]?.type === each.problems[0]?.type)
      if (!each.confirmed) throw failsUndisturbed(each)
    }
    const [problem] = (denial && 'result' in trial ? trial.result.finding : findingIn(trial))?.problems ?? []
    if (problem)
      throw new CannotSimulate(`the real server ends the undisturbed run in another way. ${problem.message}`)
  },

  async confirms(known, failure) {
    const plan = failure.plan.filter((planned) => !isSimulated(planned))
    if (plan.length === 0) return false
    onProgress(`Replaying on the real server: ${nameOfPlan(plan)}`)
    const { outcome } = await new Trials(await real(), known).try(plan)
    return outcome === 'failed'
  },
})
