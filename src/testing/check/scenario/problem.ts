import { messageOf } from '../../../base/usage-error.js'
import type { Problem } from './types.js'

export const problem = (type: Problem['type'], message: string): Problem => ({ type, message })

/** Ends a run with a finding. */
export class Divergence extends Error {
  constructor(readonly problems: Problem[]) {
    super(problems[0]?.message)
  }
}

export function failOn(problems: Problem[]): void {
  if (problems.length > 0) throw new Divergence(problems)
}

/** Runs a step or an invariant of the user's. */
export async function problemsFrom(subject: string, code: () => unknown): Promise<Problem[]> {
  try {
    return (await code()) === false ? [problem('assertion', `${subject} does not hold`)] : []
  } catch (error) {
    return [problem('assertion', `${subject} failed: ${messageOf(error)}`)]
  }
}
