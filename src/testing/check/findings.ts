import type { Accepted } from './accepted.js'
import { smallerPlans } from './plans.js'
import { subjectOf } from './scenario/cause.js'
import { nameOfPlan, type Plan } from './scenario/plan.js'
import type { Finding } from './scenario/types.js'
import type { Failure, Trials } from './trials.js'

/** A check's failures, grouped by cause. The first of each stands for the rest. */
export class Findings {
  readonly #new = new Map<string, Failure>()
  readonly #accepted = new Map<string, Failure>()
  /** The causes of long plans that have been shrunk. */
  readonly #shrunk = new Set<string>()

  /** @param passed spares the runs of plans that were tried before */
  constructor(
    private readonly trials: Trials,
    private readonly accepted: Accepted,
    private readonly passed: () => Set<string>,
    private readonly onShrink: (plan: Plan) => void,
  ) {}

  get failures(): Failure[] {
    return [...this.#new.values()]
  }

  get acceptedFindings(): Finding[] {
    return [...this.#accepted.values()].map(({ finding }) => finding)
  }

  /** Takes a failure as it is. */
  add(failure: Failure): void {
    const { finding } = failure
    const group = this.accepted.covers(finding) ? this.#accepted : this.#new
    const first = group.get(finding.cause)?.finding
    if (!first) group.set(finding.cause, failure)
    else if (![first.plan, ...first.otherPlans].includes(finding.plan)) first.otherPlans.push(finding.plan)
  }

  /** Takes the failure of a pair or a schedule, with the fewest faults that still fail. */
  async addSmallest(failure: Failure): Promise<void> {
    const { cause } = failure.finding
    if (this.accepted.covers(failure.finding)) return this.add(failure)
    if (this.#new.has(cause) || this.#shrunk.has(cause)) return
    this.#shrunk.add(cause)
    this.add(await this.#shrink(failure))
  }

  async #shrink(failure: Failure): Promise<Failure> {
    const tried = this.passed()
    let smallest = failure
    for (
      let candidates = smallerPlans(failure.plan), plan = candidates.shift();
      plan;
      plan = candidates.shift()
    ) {
      const name = nameOfPlan(plan)
      if (tried.has(name)) continue
      tried.add(name)
      this.onShrink(plan)
      const trial = await this.trials.try(plan)
      // An accepted finding may show in another way among more faults, and it may also stand before a new one.
      if (trial.outcome !== 'failed' || (this.accepted.covers(trial.finding) && !isLike(trial, failure)))
        continue
      smallest = trial
      candidates = smallerPlans(trial.plan)
    }
    return smallest
  }
}

const isLike = (one: Failure, other: Failure): boolean =>
  one.finding.problems.some((problem) =>
    other.finding.problems.some((each) => subjectOf(each) === subjectOf(problem)),
  )
