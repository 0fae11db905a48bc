import { eachAlone } from './known-leaks.js'
import { PassingTime } from './passing-time.js'
import { scriptsFor } from './plans.js'
import type { Backend } from './run/backend.js'
import type { Player } from './run/player.js'
import { runScenario, type RunResult } from './run/run-scenario.js'
import { deletesObjects } from './scenario/faults.js'
import { describePlan, isInjected, isScripted, nameOfPlan, unknownPlan, type Plan } from './scenario/plan.js'
import type { Finding } from './scenario/types.js'
import { NotApplicable, type Reference, type Script } from './scripts/script.js'
import type { Undisturbed } from './undisturbed.js'
import { Updated, type Play } from './updated.js'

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
  /** By cause, the first finding of each missing permission. */
  readonly denials = new Map<string, Finding>()
  firstFailure: Failure | undefined
  readonly #passingTime: PassingTime
  readonly #references = new Map<Reference, Promise<RunResult>>()
  readonly #updated = new Map<Script, Promise<Updated | undefined>>()

  constructor(
    readonly backend: Backend,
    readonly known: Undisturbed,
  ) {
    this.scripts = scriptsFor(known)
    this.#passingTime = new PassingTime(known.baseline, (step, then) =>
      runScenario(backend, {
        undisturbed: 1,
        play: (player) => player.playThrough(step).then(() => then(player)),
      }),
    )
  }

  async try(whole: Plan): Promise<Trial> {
    try {
      const { result, isTooLate } = await this.#playAndJudge(whole)
      for (const each of result.denial ? eachAlone(result.denial) : [])
        if (!this.denials.has(each.cause)) this.denials.set(each.cause, each)
      const { injectors, scenario } = result.run
      if (!result.finding)
        return { outcome: injectors.every(({ hasInjected }) => hasInjected) ? 'passed' : 'missed', result }
      if (this.backend.isSimulated && (await isTooLate())) return { outcome: 'missed', result }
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

  scriptOf(plan: Plan): Script | undefined {
    const scripted = plan.filter(isScripted)
    if (scripted.length === 0) return undefined
    const name = nameOfPlan(scripted)
    const script = this.scripts.find(({ planned }) => nameOfPlan([planned]) === name)
    if (!script) throw unknownPlan(nameOfPlan(plan))
    return script
  }

  /** `isTooLate` says whether time alone would have brought the run's problems about. */
  async #playAndJudge(plan: Plan): Promise<{ result: RunResult; isTooLate: () => Promise<boolean> }> {
    const script = this.scriptOf(plan)
    const updated = script?.update && Updated.mayJudge(plan) ? await this.#learn(script) : undefined
    const playUpdate = updated?.playOf(plan)
    if (updated && playUpdate) {
      const result = await this.#play(plan, { play: playUpdate })
      return { result, isTooLate: () => updated.passingTime.explains(result) }
    }
    if (script?.update && plan.some(({ fault }) => deletesObjects(fault))) throw new NotApplicable()
    const reference = script?.reference && (await this.#referenceBy(script.reference))
    const play = script && ((player: Player) => script.play(player, reference))
    const result = await this.#play(plan, { play })
    const step = script?.update ? 0 : result.run.step
    return {
      result,
      isTooLate: async () => !script?.waitsOnPurpose && this.#passingTime.explains(result, step),
    }
  }

  #referenceBy(play: Reference): Promise<RunResult> {
    const playing = this.#references.get(play) ?? this.#play([], { play })
    this.#references.set(play, playing)
    return playing
  }

  #learn(script: Script): Promise<Updated | undefined> {
    const learning = this.#updated.get(script) ?? Updated.learn(this.known, script, this.#play)
    this.#updated.set(script, learning)
    return learning
  }

  readonly #play: Play = (plan, { isBaseline = false, ...options }) => {
    const { baseline, reconciled, atRestOnly, isKnownLeak, run } = this.known
    const steps = this.scriptOf(plan)?.update?.steps
    const learned = { mask: baseline.mask, reconciled, atRestOnly, isKnownLeak, asyncCalls: run.asyncCalls }
    return runScenario(this.backend, {
      baseline,
      disturbance: { plan, steps, isBaseline, ...learned },
      ...options,
    })
  }
}
