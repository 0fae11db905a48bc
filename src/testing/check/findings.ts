import { withoutNumbers } from './compare/differences.js'
import type { Mask } from './compare/flatten.js'
import { smallerPlans } from './plans.js'
import { nameOfPlan, type Plan } from './scenario/plan.js'
import type { Finding } from './scenario/types.js'
import type { Failure, Trials } from './trials.js'

/** Findings have one cause if their first problems are about the same thing, whatever the values and the write. */
export function causeOf({ problems: [first] }: Finding, mask: Mask): string {
  const subject = first?.message
    .replace(/^Just after a write to \S+ /, '')
    .replace(/ is .* instead of .*|: .{60,}/s, '')
  return `${first?.type} ${withoutNumbers(mask(subject ?? ''))}`
}

/** The smallest plan that still fails. `hasPassed` spares the runs of plans that were tried before. */
export async function shrink(
  trials: Trials,
  failure: Failure,
  hasPassed: (plan: string) => boolean,
  onTry: (plan: Plan) => void,
): Promise<Failure> {
  const tried = new Set<string>()
  let smallest = failure
  for (
    let candidates = smallerPlans(failure.plan), plan = candidates.shift();
    plan;
    plan = candidates.shift()
  ) {
    const name = nameOfPlan(plan)
    if (hasPassed(name) || tried.has(name)) continue
    tried.add(name)
    onTry(plan)
    const trial = await trials.try(plan)
    if (trial.outcome !== 'failed') continue
    smallest = trial
    candidates = smallerPlans(trial.plan)
  }
  return smallest
}
