import { UsageError } from '../../base/usage-error.js'
import { drawPairs, scriptsFor, singleFaults, smallerPlans } from './plans.js'
import type { CheckEnvironment } from './run/environment.js'
import { runScenario } from './run/run-scenario.js'
import {
  isScripted,
  nameOfPlan,
  unknownPlan,
  type Plan,
  type PlannedFault,
  type Write,
} from './scenario/plan.js'
import type { Scenario } from './scenario/scenario.js'
import type { CheckOptions, Finding } from './scenario/types.js'
import { NotApplicable, type Script } from './scripts/script.js'
import type { Undisturbed } from './undisturbed.js'

export type Progress = NonNullable<CheckOptions['onProgress']>

/** A plan is missed if its write did not come, and impossible if the API server or a finalizer prevents it. */
type Outcome = 'passed' | 'missed' | 'impossible' | Finding

/** Tries the single faults and then pairs of them, until the first finding or the deadline. */
export class Search {
  /** In the order of the plans. One that was not tried has no outcome. */
  readonly #outcomes = new Map<Plan, Outcome | undefined>()
  readonly #writesAfter = new Map<PlannedFault, Write[][]>()
  readonly #scripts: Script[]
  readonly #scenario: Scenario
  #denial: Finding | undefined

  constructor(
    private readonly environment: CheckEnvironment,
    private readonly known: Undisturbed,
    private readonly deadline: number,
    private readonly onProgress: Progress,
  ) {
    this.#scripts = scriptsFor(known)
    this.#scenario = known.run.scenario
    this.#denial = known.denial
  }

  get passed(): string[] {
    return this.#plansThat('passed').map(nameOfPlan)
  }

  get notReached(): string[] {
    return this.#plansThat('missed', undefined).map(nameOfPlan)
  }

  get impossible(): string[] {
    return this.#plansThat('impossible')
      .filter(({ length }) => length === 1)
      .map(nameOfPlan)
  }

  async run(): Promise<Finding | undefined> {
    const { replay, isNarrowed } = this.#scenario
    // If the user has chosen the faults, what those find comes first.
    if (this.#denial && !isNarrowed) return this.#denial
    const finding = await (replay ? this.#replay(replay) : this.#searchAll())
    return finding ?? this.#denial
  }

  async #replay(plan: Plan): Promise<Finding | undefined> {
    if (plan.length === 0) return undefined
    const finding = await this.#tryAll([plan], 'Run')
    if (finding || this.passed.length > 0) return finding
    throw new UsageError(
      `The write of plan ${nameOfPlan(plan)} did not happen. Run the whole check to get the current plans.`,
    )
  }

  async #searchAll(): Promise<Finding | undefined> {
    const singles = singleFaults(this.known, this.#scripts).map((planned) => [planned])
    let finding = await this.#tryAll(singles, 'Run')
    // Whether some writes come depends on timing.
    for (let tries = 0; tries < 2 && this.#scenario.strict && !finding; tries++)
      finding = await this.#tryAll(this.#plansThat('missed'), 'Second try')
    return finding ?? (this.#plansThat(undefined).length === 0 ? this.#searchPairs() : undefined)
  }

  async #searchPairs(): Promise<Finding | undefined> {
    const { pairs: wanted } = this.#scenario
    if (wanted === 0) return undefined
    const drawn = drawPairs(this.#writesAfter, this.#scenario).slice(0, 3 * wanted)
    for (let done = 0; done < wanted && drawn.length > 0;) {
      const batch = drawn.splice(0, wanted - done)
      const finding = await this.#tryAll(batch, 'Pair', { done, total: done + batch.length })
      const failed = batch.find((plan) => finding && this.#outcomes.get(plan) === finding)
      if (finding && failed) return this.#shrink(failed, finding)
      // Another pair takes the place of one that did not come about.
      for (const plan of batch) if (this.#outcomes.get(plan) === 'missed') this.#outcomes.delete(plan)
      if (this.#plansThat(undefined).length > 0) break
      done += batch.filter((plan) => this.#outcomes.get(plan) === 'passed').length
    }
    return undefined
  }

  async #shrink(plan: Plan, finding: Finding): Promise<Finding> {
    const passed = new Set(this.passed)
    for (const smaller of smallerPlans(plan).filter((each) => !passed.has(nameOfPlan(each)))) {
      this.onProgress(`Shrinking: ${nameOfPlan(smaller)}`)
      const outcome = await this.#try(smaller)
      if (typeof outcome === 'object') return this.#shrink(smaller, outcome)
    }
    return finding
  }

  /** Resolves to the first finding in the order of the plans. */
  async #tryAll(
    plans: Plan[],
    title: string,
    { done, total } = { done: 0, total: plans.length },
  ): Promise<Finding | undefined> {
    for (const plan of plans) this.#outcomes.set(plan, undefined)
    const waiting = [...plans]
    const work = async (): Promise<void> => {
      for (let plan = waiting.shift(); plan; plan = waiting.shift()) {
        const outcome = await this.#try(plan).catch((error: unknown) => {
          waiting.length = 0
          throw error
        })
        this.#outcomes.set(plan, outcome)
        if (typeof outcome === 'object' || performance.now() > this.deadline) waiting.length = 0
        this.onProgress(`${title} ${++done} of ${total}: ${nameOfPlan(plan)}`, { done, total })
      }
    }
    // Every run must finish its cleanup before an error is rethrown.
    const workers = Array.from({ length: this.known.run.isConfined ? this.#scenario.concurrency : 1 }, work)
    await Promise.allSettled(workers)
    await Promise.all(workers)
    return plans.map((plan) => this.#outcomes.get(plan)).find((outcome) => typeof outcome === 'object')
  }

  async #try(plan: Plan): Promise<Outcome> {
    const { baseline, reconciled, atRestOnly } = this.known
    const script = this.#scriptOf(plan)
    try {
      const { finding, denial, run } = await runScenario(this.environment, this.#scenario, {
        baseline,
        disturbance: { plan, mask: baseline.mask, reconciled, atRestOnly },
        play: script?.play,
      })
      this.#denial ??= denial
      if (finding) return finding
      if (!run.injectors.every(({ hasInjected }) => hasInjected)) return 'missed'
      if (plan[0] && plan.length === 1)
        this.#writesAfter.set(plan[0], baseline.masked(run.traffic.writesByStep))
      return 'passed'
    } catch (error) {
      if (error instanceof NotApplicable) return 'impossible'
      throw error
    }
  }

  #scriptOf(plan: Plan): Script | undefined {
    const scripted = plan.filter(isScripted)
    const script = this.#scripts.find(({ planned }) => nameOfPlan([planned]) === nameOfPlan(scripted))
    if (!script && scripted.length > 0) throw unknownPlan(nameOfPlan(plan))
    return script
  }

  #plansThat(...outcomes: (Outcome | undefined)[]): Plan[] {
    return [...this.#outcomes].filter(([, outcome]) => outcomes.includes(outcome)).map(([plan]) => plan)
  }
}
