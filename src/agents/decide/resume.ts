import type { RunStatus, StepStatus } from '../resources/run-status.js'
import { isFinished, type AgentRun } from '../resources/run.js'
import { stepsOf } from './attempt.js'
import { firstPushStatus } from './push.js'
import { invalid, wait, type Refusal, type Wait } from './refusal.js'
import { stepStatuses } from './workflow.js'

/** What a run takes over from the one that it resumes. */
export interface Resumed {
  is: 'resumed'
  fields: RunStatus
}

export const mustResume = ({ spec, status }: AgentRun): boolean =>
  spec.resumeFrom !== undefined && status?.resumedAtStep === undefined && !status?.push

/**
 * Takes over the first steps, for as long as the earlier run has a success of the same name in the same place.
 * If that leaves no step, only the push is left.
 */
export function resume(run: AgentRun, earlier: AgentRun | undefined, now: number): Resumed | Refusal | Wait {
  const name = run.spec.resumeFrom?.name
  const refuse = (why: string): Refusal => invalid('InvalidField', `spec.resumeFrom names ${name}, ${why}`)
  if (name === run.metadata.name) return refuse('which is this run. Name an earlier one.')
  if (!earlier || !isFinished(earlier))
    return wait('MissingRun', `Waiting for AgentRun ${name}${earlier ? ' to finish' : ''}`)
  // Its workspace may hold what that Agent's Secrets gave access to.
  if (earlier.spec.agentRef.name !== run.spec.agentRef.name) return refuse('which is a run of another Agent.')

  const { workflow, workspace, artifacts, outputs } = earlier.status ?? {}
  const before = workflow?.steps ?? []
  const first = stepsOf(run).findIndex(
    (step, at) => before[at]?.name !== step.name || before[at].phase !== 'Succeeded',
  )
  const steps = stepStatuses(run).map((step, at): StepStatus =>
    first < 0 || at < first
      ? { ...step, phase: 'Succeeded', message: `Done in AgentRun ${name}`, outputs: before[at]?.outputs }
      : step,
  )
  if (first < 0) {
    const push = firstPushStatus(run, now)
    if (!push) return refuse('in which every step has succeeded. There is nothing left to run.')
    if (!earlier.status?.push && earlier.status?.phase !== 'Succeeded')
      return refuse('whose agent did not succeed. Start a run without it.')
    if (!workspace?.claimName) return refuse('which has kept no workspace to push from.')
    const done = steps.length > 0 ? { workflow: { phase: 'Pending' as const, steps } } : { outputs }
    return { is: 'resumed', fields: { ...done, workspace, artifacts, push } }
  }
  // With no step to build on, the run starts afresh.
  const inherited = first > 0 && { workspace, artifacts }
  return {
    is: 'resumed',
    fields: { resumedAtStep: steps[first]?.name, workflow: { phase: 'Pending', steps }, ...inherited },
  }
}
