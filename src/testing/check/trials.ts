import { PassingTime } from './passing-time.js'
import { scriptsFor } from './plans.js'
import type { Backend } from './run/backend.js'
import { runScenario, type RunResult } from './run/run-scenario.js'
import { describePlan, isInjected, isScripted, nameOfPlan, unknownPlan, type Plan } from './scenario/plan.js'
import type { Finding } from './scenario/types.js'
import { NotApplicable, type Script } from './scripts/script.js'
import type { Undisturbed } from './undisturbed.js'

/**
 * A plan is missed if a write of it did not come, or if it took so long that the scenario ran out. It is impossible if
 * the API server or a finalizer prevents it.
 */
export type Trial = { outcome: 'passed' | 'missed'; result: RunResult } | { outcome: 'impossible' } | Failure

export interface Failure {
  outcome: 'failed'
  result: RunResult
  /** Without the faults that never struck. */
  plan: Plan
  finding: Finding
}

/** Plays plans, and judges their runs by the undisturbed ones. Those may have been on another backend. */
export class Trials {
  readonly scripts: Script[]
  /** The first finding of a missing permission. */
  denial: Finding | undefined
  readonly #passingTime: PassingTime
  firstFailure: Failure | undefined

  constructor(
    readonly backend: Backend,
    readonly known: Undisturbed,
  ) {
    this.scripts = scriptsFor(known)
    this.#passingTime = new PassingTime(backend, known.baseline)
  }

  async try(whole: Plan): Promise<Trial> {
    const { baseline, reconciled, atRestOnly } = this.known
    try {
      const result = await runScenario(this.backend, {
        baseline,
        disturbance: { plan: whole, mask: baseline.mask, reconciled, atRestOnly },
        play: this.#scriptOf(whole)?.play,
      })
      this.denial ??= result.denial
      const { injectors, scenario } = result.run
      if (!result.finding)
        return { outcome: injectors.every(({ hasInjected }) => hasInjected) ? 'passed' : 'missed', result }
      const waitsOnPurpose = whole.some(({ fault }) => fault === 'time-passes')
      if (!waitsOnPurpose && (await this.#passingTime.explains(result))) return { outcome: 'missed', result }
      const struck = injectors.filter(({ hasInjected }) => hasInjected).map(({ planned }) => planned)
      const plan = whole.filter(
        (planned) => whole.length === 1 || !isInjected(planned) || struck.includes(planned),
      )
      const name = nameOfPlan(plan)
      const finding = {
        ...result.finding,
        plan: name,
        replay: name,
        description: describePlan(plan, scenario.steps),
      }
      const failure: Failure = { outcome: 'failed', result, plan, finding }
      this.firstFailure ??= failure
      return failure
    } catch (error) {
      if (error instanceof NotApplicable) return { outcome: 'impossible' }
      throw error
    }
  }

  #scriptOf(plan: Plan): Script | undefined {
    const scripted = plan.filter(isScripted)
    if (scripted.length === 0) return undefined
    const name = nameOfPlan(scripted)
    const script = this.scripts.find(({ planned }) => nameOfPlan([planned]) === name)
    if (!script) throw unknownPlan(nameOfPlan(plan))
    return script
  }
}
