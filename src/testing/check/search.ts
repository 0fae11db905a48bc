import { UsageError } from '../../base/usage-error.js'
import { CannotSimulate } from '../simulation/simulation.js'
import { causeOf, shrink } from './findings.js'
import { drawPairs, singleFaults, systematicFaults } from './plans.js'
import type { FaultName } from './scenario/faults.js'
import { nameOfPlan, type Plan, type PlannedFault, type Write } from './scenario/plan.js'
import type { Scenario } from './scenario/scenario.js'
import type { Finding } from './scenario/types.js'
import { findingIn, searchSchedules, type ScheduleSearchOptions } from './schedule-search.js'
import { Schedules } from './schedules.js'
import type { Failure, Trial, Trials } from './trials.js'

export type SearchOptions = Omit<ScheduleSearchOptions, 'count'>

const mostFindings = 10

/**
 * Tries the single faults, pairs of them and then schedules, until the deadline. On a real server, where a run takes
 * seconds, it stops at the first finding.
 */
export class Search {
  schedules = 0
  /** How many schedules the budget has left no time for. */
  schedulesLeft = 0
  readonly notes: string[] = []
  /** By cause. */
  readonly #failures = new Map<string, Failure>()
  /** In the order of the plans. One that was not tried has no outcome. */
  readonly #outcomes = new Map<Plan, Trial['outcome'] | undefined>()
  readonly #writesAfter = new Map<PlannedFault, Write[][]>()
  readonly #scenario: Scenario
  readonly #faults: FaultName[]

  constructor(
    private readonly trials: Trials,
    private readonly options: SearchOptions,
  ) {
    this.#scenario = trials.known.run.scenario
    this.#faults = systematicFaults(this.#scenario, trials.backend.isSimulated)
  }

  get failures(): Failure[] {
    return [...this.#failures.values()]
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

  async run(): Promise<Finding[]> {
    const { replay, isNarrowed } = this.#scenario
    const { denial } = this.trials.known
    // If the user has chosen the faults, what those find comes first.
    if (denial && !isNarrowed) return [denial]
    await (replay ? this.#replay(replay) : this.#searchAll().catch((error: unknown) => this.#endEarly(error)))
    return [...this.failures.map(({ finding }) => finding), ...[denial ?? this.trials.denial ?? []].flat()]
  }

  /** The schedules of this check. They are drawn from what the single faults have shown. */
  drawSchedules(): Schedules {
    const { baseline, run } = this.trials.known
    return new Schedules(
      this.#scenario,
      baseline.writesByStep,
      this.#writesAfter,
      [...run.traffic.watched].sort(),
    )
  }

  get #isEnough(): boolean {
    return this.#failures.size >= (this.trials.backend.isSimulated ? mostFindings : 1)
  }

  get #goesOn(): boolean {
    return !this.#isEnough && this.#plansThat(undefined).length === 0
  }

  /** What was found stays true, and a search on the real server might not find it again. */
  #endEarly(error: unknown): void {
    const { firstFailure } = this.trials
    if (!(error instanceof CannotSimulate) || !firstFailure) throw error
    if (this.#failures.size === 0) this.#failures.set('', firstFailure)
    this.notes.push(`The search ended early, at a run that cannot be simulated: ${error.message}.`)
  }

  async #replay(plan: Plan): Promise<void> {
    if (plan.length === 0) return
    const [failure] = await this.#tryAll([plan], 'Run')
    if (failure) this.#failures.set('', failure)
    else if (this.passed.length === 0)
      throw new UsageError(
        `The write of plan ${nameOfPlan(plan)} did not happen. Run the whole check to get the current plans.`,
      )
  }

  async #searchAll(): Promise<void> {
    const { backend, known, scripts } = this.trials
    const singles = singleFaults(known, scripts, this.#faults).map((planned) => [planned])
    await this.#keep(await this.#tryAll(singles, 'Run'))
    // On a real server, whether some writes come depends on timing.
    for (
      let tries = 0;
      tries < 2 && this.#scenario.strict && !backend.isSimulated && !this.#isEnough;
      tries++
    )
      await this.#keep(await this.#tryAll(this.#plansThat('missed'), 'Second try'))
    if (this.#goesOn) await this.#searchPairs()
    if (this.#goesOn && backend.isSimulated) await this.#searchSchedules()
  }

  async #searchPairs(): Promise<void> {
    const { pairs: wanted } = this.#scenario
    if (wanted === 0) return
    const drawn = drawPairs(this.#writesAfter, this.#faults, this.#scenario).slice(0, 3 * wanted)
    for (let done = 0; done < wanted && drawn.length > 0 && this.#goesOn;) {
      const batch = drawn.splice(0, wanted - done)
      await this.#keep(await this.#tryAll(batch, 'Pair', { done, total: done + batch.length }))
      // Another pair takes the place of one that did not come about.
      for (const plan of batch) if (this.#outcomes.get(plan) === 'missed') this.#outcomes.delete(plan)
      done += batch.filter((plan) => ['passed', 'failed'].includes(this.#outcomes.get(plan) ?? '')).length
    }
  }

  async #searchSchedules(): Promise<void> {
    const count = this.#scenario.schedules
    const { done, failed } = await searchSchedules(this.trials, this.drawSchedules(), {
      ...this.options,
      count,
    })
    this.schedules = done
    this.schedulesLeft = count - done
    if (done < count) this.notes.push(`The budget was spent after ${done} of ${count} schedules.`)
    for (const plan of failed) {
      const trial = await this.#tryUntilItFails(plan)
      if (trial) await this.#keep([trial])
    }
  }

  /** The schedule has failed once. If the code under test is not repeatable, it may take several tries. */
  async #tryUntilItFails(plan: Plan): Promise<Failure | undefined> {
    for (let tries = 0; tries < 20 && !this.#isEnough; tries++) {
      const trial = await this.trials.try(plan)
      if (trial.outcome === 'failed') return trial
      // It has lacked a permission, which `trials` has noted.
      if (findingIn(trial)) return undefined
    }
    if (this.#isEnough) return undefined
    throw new UsageError(
      `The schedule ${nameOfPlan(plan)} failed once, and then passed 20 times. The code under test keeps state from run to run, or has a source of time or randomness that is not simulated. Make it in "setup", or use the real server.`,
    )
  }

  /** Shrinks and keeps the first failure of each cause. */
  async #keep(failures: Failure[]): Promise<void> {
    const causeIn = ({ finding }: Failure): string => causeOf(finding, this.trials.known.baseline.mask)
    const seen = new Set(this.#failures.keys())
    const passed = new Set(this.passed)
    for (const failure of failures) {
      if (this.#isEnough || seen.has(causeIn(failure))) continue
      seen.add(causeIn(failure))
      const smallest =
        failure.plan.length === 1
          ? failure
          : await shrink(
              this.trials,
              failure,
              (plan) => passed.has(plan),
              (plan) => this.options.onProgress(`Shrinking: ${nameOfPlan(plan)}`),
            )
      if (!this.#failures.has(causeIn(smallest))) this.#failures.set(causeIn(smallest), smallest)
    }
  }

  /** Resolves to the failures, in the order of the plans. */
  async #tryAll(
    plans: Plan[],
    title: string,
    { done, total } = { done: 0, total: plans.length },
  ): Promise<Failure[]> {
    const { backend, known } = this.trials
    const { deadline, onProgress } = this.options
    for (const plan of plans) this.#outcomes.set(plan, undefined)
    const waiting = [...plans]
    const failures = new Map<Plan, Failure>()
    const work = async (): Promise<void> => {
      for (let plan = waiting.shift(); plan; plan = waiting.shift()) {
        const trial = await this.trials.try(plan).catch((error: unknown) => {
          waiting.length = 0
          throw error
        })
        this.#outcomes.set(plan, trial.outcome)
        if (trial.outcome === 'failed') failures.set(plan, trial)
        if (trial.outcome === 'passed' && plan[0] && plan.length === 1)
          this.#writesAfter.set(plan[0], known.baseline.masked(trial.result.run.traffic.writesByStep))
        if ((failures.size > 0 && !backend.isSimulated) || performance.now() > deadline) waiting.length = 0
        onProgress(`${title} ${++done} of ${total}: ${nameOfPlan(plan)}`, { done, total })
      }
    }
    // Every run must finish its cleanup before an error is rethrown.
    const workers = Array.from({ length: backend.runsAtOnce?.(known.run) ?? 1 }, work)
    await Promise.allSettled(workers)
    await Promise.all(workers)
    return plans.flatMap((plan) => failures.get(plan) ?? [])
  }

  #plansThat(...outcomes: (Trial['outcome'] | undefined)[]): Plan[] {
    return [...this.#outcomes].filter(([, outcome]) => outcomes.includes(outcome)).map(([plan]) => plan)
  }
}
