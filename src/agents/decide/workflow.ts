import type { StepStatus, Verdict } from '../resources/run-status.js'
import type { AgentRun } from '../resources/run.js'
import { stepsOf, type Attempt } from './attempt.js'
import type { RunState } from './conditions.js'
import { cancelRequested } from './job-state.js'

/** The stored status of each step. */
export const stepStatuses = (run: AgentRun): StepStatus[] =>
  stepsOf(run).map(
    ({ name }, index) => run.status?.workflow?.steps[index] ?? { name, phase: 'Pending', attempt: 0 },
  )

/** How often a run of the `job` runtime, or one step, is started again after a disruption. */
const mostDisruptions = 10

/** How often one Job replaces a failed pod. A step's retries are Jobs, so the Agent's retryLimit must not count twice. */
export const backoffLimitOf = ({ spec }: AgentRun, { step }: Attempt, retryLimit = 0): number =>
  spec.runtime.config?.backoffLimit ?? (step ? 0 : retryLimit)

export interface AfterAttempt {
  runState: RunState
  stepPhase: StepStatus['phase']
  /** The new count, if the attempt is run again for a disruption. */
  disruptions?: number
  /** The new count, if a run of the `job` runtime gets another Job for a failure. */
  retries?: number
}

/** What the end of an attempt means for its step and for the run. */
export function afterAttempt(
  run: AgentRun,
  attempt: Attempt,
  verdict: Verdict,
  retryLimit: number | undefined,
): AfterAttempt {
  const { step, index, number } = attempt
  const { outcome, reason, message } = verdict
  const retries = step ? (step.retries ?? retryLimit ?? 0) : 0
  const disruptions = (step ? run.status?.workflow?.steps[index] : run.status)?.disruptions ?? 0
  const subject = step
    ? `Step ${step.name}, attempt ${number - disruptions} of ${retries + 1}: ${message}`
    : message
  const continueWith = (reason: string, message: string): RunState =>
    run.spec.cancel ? { phase: 'Cancelled', ...cancelRequested } : { phase: 'Running', reason, message }
  const retry: AfterAttempt = {
    stepPhase: run.spec.cancel ? 'Cancelled' : 'Retrying',
    runState: continueWith('Retrying', subject),
  }
  const fail = (reason: string, message = subject): AfterAttempt => ({
    stepPhase: 'Failed',
    runState: { phase: 'Failed', reason, message },
  })

  switch (outcome) {
    case 'Cancelled':
      return { stepPhase: outcome, runState: { phase: outcome, reason, message } }
    case 'Succeeded': {
      const next = stepsOf(run)[index + 1]
      const done: RunState = { phase: outcome, reason, message: step ? 'Every step succeeded' : message }
      return {
        stepPhase: outcome,
        runState: next ? continueWith('Running', `Starting step ${next.name}`) : done,
      }
    }
    case 'NeverStarted':
      return fail(reason)
    case 'Disrupted':
      if (retries + backoffLimitOf(run, attempt, retryLimit) === 0) return fail(reason)
      if (disruptions >= mostDisruptions)
        return fail(reason, `After ${disruptions} earlier disruptions: ${subject}`)
      return { ...retry, disruptions: disruptions + 1 }
    default: {
      if (!step) {
        const spent = (run.status?.failedPods ?? 0) + (verdict.failedPods ?? Infinity)
        if (spent > backoffLimitOf(run, attempt, retryLimit)) return fail(reason)
        return { ...retry, retries: (run.status?.retries ?? 0) + 1 }
      }
      if (number - disruptions <= retries) return retry
      const failed = retries > 0 ? 'WorkflowStepRetriesExhausted' : 'WorkflowStepFailed'
      return fail(
        { TimedOut: 'WorkflowStepTimedOut', Missing: 'WorkflowJobMissing', Failed: failed }[outcome],
      )
    }
  }
}

/** A step that has not reported an output that it declares has failed, since later steps were validated on that. */
export function withDeclaredOutputs({ step, jobName }: Attempt, verdict: Verdict): Verdict {
  const missing = step?.outputs?.filter((name) => !Object.hasOwn(verdict.outputs ?? {}, name)) ?? []
  if (verdict.outcome !== 'Succeeded' || missing.length === 0) return verdict
  const message = `Job ${jobName} did not report these outputs: ${missing.join(', ')}`
  return { ...verdict, outcome: 'Failed', reason: 'MissingOutputs', message, outputs: undefined }
}

/** The outputs of the steps before this one. Before a step has run, those that it declares stand in for them. */
export function outputsBefore(run: AgentRun, { index }: Attempt): Record<string, string> {
  const entries = stepsOf(run)
    .slice(0, index)
    .flatMap(({ outputs: declared = [] }, at) => {
      const { phase, outputs = {} } = run.status?.workflow?.steps[at] ?? {}
      return phase === 'Succeeded' ? Object.entries(outputs) : declared.map((name) => [name, name] as const)
    })
  return Object.fromEntries(entries)
}

/** The pause that is left before the attempt may start. */
export const pauseBefore = (run: AgentRun, { index }: Attempt, now: number): number =>
  Math.max(0, Date.parse(run.status?.workflow?.steps[index]?.nextRetryAt ?? '') - now || 0)
