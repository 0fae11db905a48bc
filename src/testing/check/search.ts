import { UsageError } from '../../base/usage-error.js'
import { CannotSimulate } from '../simulation/simulation.js'
import { Findings } from './findings.js'
import { drawPairs, inTurns, singleFaults, systematicFaults, faultsInUpdates } from './plans.js'
import type { FaultName } from './scenario/faults.js'
import { nameOfPlan, type Plan, type PlannedFault, type Write } from './scenario/plan.js'
import type { Scenario } from './scenario/scenario.js'
import { findingIn, searchSchedules, type ScheduleSearchOptions } from './schedule-search.js'
import { Schedules } from './schedules.js'
import type { Failure, Trial, Trials } from './trials.js'

export type SearchOptions = Omit<ScheduleSearchOptions, 'count'>

/** Tries the single faults, the same at the writes of updates, pairs and then schedules, until the deadline. */
export class Search {
  schedules = 0
  /** How many schedules the budget has left no time for. */
  schedulesLeft = 0
  /** The single faults that the budget has left no time for. */
  untried: string[] = []
  readonly notes: string[] = []
  readonly findings: Findings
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
    this.findings = new Findings(
      trials,
      this.#scenario.accepted,
      () => new Set(this.passed),
      (plan) => options.onProgress(`Shrinking: ${nameOfPlan(plan)}`),
    )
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

  /** The faults that have no plan in this scenario, or only impossible ones. */
  get noPlace(): FaultName[] {
    const planned = new Set(
      this.#plansThat('passed', 'failed', 'missed', undefined)
        .flat()
        .map(({ fault }) => fault),
    )
    return this.#scenario.replay || this.untried.length > 0
      ? []
      : this.#faults.filter((fault) => !planned.has(fault))
  }

  async run(): Promise<void> {
    const { replay } = this.#scenario
    await (replay ? this.#replay(replay) : this.#searchAll().catch((error: unknown) => this.#endEarly(error)))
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

  get #hasTime(): boolean {
    return this.#plansThat(undefined).length === 0
  }

  /** What was found stays true, and a search on the real server might not find it again. */
  #endEarly(error: unknown): void {
    const { firstFailure } = this.trials
    if (!(error instanceof CannotSimulate) || !firstFailure) throw error
    if (this.findings.failures.length === 0) this.findings.add(firstFailure)
    // Accepted findings would leave a pass that claims what was not tried.
    if (this.findings.failures.length === 0) throw error
    this.notes.push(`The search ended early, at a run that cannot be simulated: ${error.message}.`)
  }

  async #replay(plan: Plan): Promise<void> {
    if (plan.length === 0) return
    const [failure] = await this.#tryAll([plan], 'Run')
    if (failure) this.findings.add(failure)
    else if (this.#plansThat('impossible').length > 0)
      throw new UsageError(`The plan ${nameOfPlan(plan)} cannot happen in this scenario. Replay another one.`)
    else if (this.passed.length === 0)
      throw new UsageError(
        `The write of plan ${nameOfPlan(plan)} did not happen. Run the whole check to get the current plans.`,
      )
  }

  async #searchAll(): Promise<void> {
    const { backend, known, scripts } = this.trials
    const singles = singleFaults(known, scripts, this.#faults).map((planned) => [planned])
    await this.#trySingles(singles, 'Run')
    await this.#trySingles(faultsInUpdates(known, scripts, this.#faults, this.#writesAfter), 'Update')
    // On a real server, whether some writes come depends on timing.
    for (let tries = 0; tries < 2 && this.#scenario.strict && !backend.isSimulated; tries++)
      await this.#trySingles(this.#plansThat('missed'), 'Second try')
    this.untried = this.#plansThat(undefined).map(nameOfPlan)
    if (this.#hasTime) await this.#searchPairs()
    if (this.#hasTime && backend.isSimulated) await this.#searchSchedules()
  }

  async #trySingles(plans: Plan[], title: string): Promise<void> {
    for (const failure of await this.#tryAll(plans, title)) this.findings.add(failure)
  }

  async #searchPairs(): Promise<void> {
    const { pairs: wanted } = this.#scenario
    if (wanted === 0) return
    const tried = new Set([...this.#outcomes.keys()].map(nameOfPlan))
    const drawn = drawPairs(this.#writesAfter, this.#faults, this.#scenario)
      .slice(0, 4 * wanted)
      .filter((plan) => !tried.has(nameOfPlan(plan)))
    for (let done = 0; done < wanted && drawn.length > 0 && this.#hasTime;) {
      const batch = drawn.splice(0, wanted - done)
      for (const failure of await this.#tryAll(batch, 'Pair', { done, total: done + batch.length }))
        await this.findings.addSmallest(failure)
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
      if (trial) await this.findings.addSmallest(trial)
    }
  }

  /** The schedule has failed once. If the code under test is not repeatable, it may take several tries. */
  async #tryUntilItFails(plan: Plan): Promise<Failure | undefined> {
    for (let tries = 0; tries < 20; tries++) {
      const trial = await this.trials.try(plan)
      if (trial.outcome === 'failed') return trial
      // It has lacked a permission, which `trials` has noted.
      if (findingIn(trial)) return undefined
    }
    if (this.findings.failures.length > 0) return undefined
    throw new UsageError(
      `The schedule ${nameOfPlan(plan)} failed once, and then passed 20 times. The code under test keeps state from run to run, or has a source of time or randomness that is not simulated. Make it in "setup", or use the real server.`,
    )
  }

  /** Resolves to the failures, in the order of the plans. */
  async #tryAll(
    plans: Plan[],
    title: string,
    { done, total } = { done: 0, total: plans.length },
  ): Promise<Failure[]> {
    const { backend, known } = this.trials
    const { deadline, onProgress } = this.options
    const waiting = this.#hasTime ? inTurns(plans) : []
    for (const plan of plans) this.#outcomes.set(plan, undefined)
    const failures = new Map<Plan, Failure>()
    const writes = new Map<Plan, Write[][]>()
    const work = async (): Promise<void> => {
      for (let plan = waiting.shift(); plan; plan = waiting.shift()) {
        const trial = await this.trials.try(plan).catch((error: unknown) => {
          waiting.length = 0
          throw error
        })
        this.#outcomes.set(plan, trial.outcome)
        if (trial.outcome === 'failed') failures.set(plan, trial)
        if (trial.outcome === 'passed' && plan.length === 1 && !this.trials.scriptOf(plan)?.isTriedAlone)
          writes.set(plan, known.baseline.masked(trial.result.run.traffic.writesByStep))
        if (performance.now() > deadline) waiting.length = 0
        onProgress(`${title} ${++done} of ${total}: ${nameOfPlan(plan)}`, { done, total })
      }
    }
    // Every run must finish its cleanup before an error is rethrown.
    const workers = Array.from({ length: backend.runsAtOnce?.(known.run) ?? 1 }, work)
    await Promise.allSettled(workers)
    await Promise.all(workers)
    for (const plan of plans) {
      const [[planned], after] = [plan, writes.get(plan)]
      if (planned && after) this.#writesAfter.set(planned, after)
    }
    return plans.flatMap((plan) => failures.get(plan) ?? [])
  }

  #plansThat(...outcomes: (Trial['outcome'] | undefined)[]): Plan[] {
    return [...this.#outcomes].filter(([, outcome]) => outcomes.includes(outcome)).map(([plan]) => plan)
  }
}
