import type { Result, StatusUpdate } from '../../index.js'
import type { RunStatus, StepStatus } from '../resources/run-status.js'
import { hasStarted, type AgentRun } from '../resources/run.js'
import type { Attempt } from './attempt.js'
import { conditionsFor, warningFor, type Verdict } from './conditions.js'
import { cancelRequested, type Active, type Ended } from './job-state.js'
import { fingerprint } from './names.js'
import type { Refusal, Wait } from './refusal.js'
import { ignoredFields } from './support.js'
import type { Definitions } from './task.js'
import { afterStep, stepStatuses } from './workflow.js'

/** What was seen of the current attempt. `withdrawn` is a cancel that came before its Job. */
export type Observation = Wait | Refusal | Active | Ended | { is: 'withdrawn' }

interface Change {
  verdict: Verdict
  step?: Partial<StepStatus>
  fields?: RunStatus
  requeueAfter?: number
}

/**
 * The next status of an unfinished run. It goes one transition at a time, so the end of an attempt is on
 * record before the next one's Job is created.
 */
export function advance(
  run: AgentRun,
  attempt: Attempt,
  seen: Observation,
  found: Definitions,
  now: number,
): Result<AgentRun> {
  const time = new Date(now).toISOString()
  const { verdict, step, fields, requeueAfter } = changeFor(run, attempt, seen, found, now)
  const { phase, reason, message } = verdict
  const submitted =
    seen.is === 'active' || seen.is === 'ended' ? submission(run, attempt, seen, time) : undefined
  const goesOn = phase === 'Pending' || phase === 'Running'

  const steps = stepStatuses(run).map((before, index) =>
    index === attempt.index
      ? withTransitionTime({ ...before, ...submitted?.step, ...step }, before, time)
      : before,
  )
  const status: RunStatus = {
    phase,
    reason,
    message,
    ...submitted?.fields,
    ...fields,
    ...(!goesOn && { finishedAt: time }),
    ...(attempt.step && { workflow: withTransitionTime({ phase, steps }, run.status?.workflow, time) }),
  }
  const conditions = conditionsFor(
    verdict,
    hasStarted(run) || submitted !== undefined,
    warningFor(ignoredFields(run, found)),
  )
  return {
    ...resultFor(verdict),
    status: { ...dated(run, status, time), conditions },
    requeueAfter,
    progressed: seen.is === 'ended',
  }
}

function changeFor(
  run: AgentRun,
  attempt: Attempt,
  seen: Observation,
  { agent }: Definitions,
  now: number,
): Change {
  const finishedAt = new Date(now).toISOString()
  const stop = (verdict: Verdict, phase: StepStatus['phase']): Change => ({
    verdict,
    // A run that never started has no step to blame.
    step: hasStarted(run)
      ? { phase, message: verdict.message, finishedAt, nextRetryAt: undefined }
      : undefined,
  })
  switch (seen.is) {
    case 'waiting':
      return {
        verdict: { ...seen, phase: hasStarted(run) ? 'Running' : 'Pending' },
        requeueAfter: seen.recheckMs,
      }
    case 'refused':
      return { ...stop({ ...seen, phase: 'Failed' }, 'Failed'), fields: { contract: seen.contract } }
    case 'withdrawn':
      return stop({ ...cancelRequested, phase: 'Cancelled' }, 'Cancelled')
    case 'active':
      return { verdict: { ...seen, phase: 'Running' }, step: { phase: 'Running', message: seen.message } }
    case 'ended': {
      const { outcome, reason, message, runner } = seen
      const artifacts = seen.artifacts && [...(run.status?.artifacts ?? []), ...seen.artifacts].slice(-50)
      const fields = { runner, ...(artifacts && { artifacts }) }
      if (!attempt.step) {
        const phase = outcome === 'Succeeded' || outcome === 'Cancelled' ? outcome : 'Failed'
        return { verdict: { phase, reason, message }, fields }
      }
      const { stepPhase: phase, verdict } = afterStep(run, attempt, seen, agent?.spec.defaults?.retryLimit)
      const nextRetryAt = new Date(now + (attempt.step.retryBackoffSeconds ?? 0) * 1000).toISOString()
      const step = { phase, message, ...(phase === 'Retrying' ? { nextRetryAt } : { finishedAt }) }
      return { verdict, fields, step, requeueAfter: verdict.phase === 'Running' ? 0 : undefined }
    }
  }
}

/** What there is to say of an attempt that has a Job. Each time is written once. */
function submission(
  { metadata, spec, status = {} }: AgentRun,
  attempt: Attempt,
  { job }: Active | Ended,
  time: string,
) {
  const known = status.runtimeRef?.name === attempt.jobName ? status.runtimeRef : undefined
  const jobRef = {
    name: attempt.jobName,
    namespace: metadata.namespace,
    uid: known?.uid ?? job?.metadata.uid,
  }
  const jobObservedAt = known?.jobObservedAt ?? time
  const fields: RunStatus = {
    startedAt: status.startedAt ?? time,
    specHash: status.specHash ?? fingerprint({ ...spec, cancel: undefined }),
    runtimeRef: {
      type: spec.runtime.type,
      ...jobRef,
      jobObservedAt,
      ...(attempt.step && { runName: metadata.name, stepName: attempt.step.name }),
    },
  }
  const startedAt = status.workflow?.steps[attempt.index]?.startedAt ?? time
  return {
    fields,
    step: { attempt: attempt.number, jobRef, jobObservedAt, startedAt, nextRetryAt: undefined },
  }
}

const withTransitionTime = <T extends { phase: string }>(
  after: T,
  before: { phase: string; lastTransitionTime?: string } | undefined,
  time: string,
): T => ({ ...after, lastTransitionTime: after.phase === before?.phase ? before.lastTransitionTime : time })

/** Moves `updatedAt` only with another field, or each pass would write. */
export function dated(run: AgentRun, status: RunStatus, time: string): StatusUpdate<AgentRun> {
  const changed = fingerprint({ ...run.status, ...status }) !== fingerprint({ ...run.status })
  return changed ? { ...status, updatedAt: time } : status
}

/** The runtime's `Ready`, `Reconciling` or `Stalled` for a phase. */
export function resultFor({ phase, reason, message }: Verdict): Pick<Result, 'waiting' | 'failed'> {
  if (phase === 'Succeeded' || phase === 'Template') return {}
  return phase === 'Failed' || phase === 'Cancelled'
    ? { failed: { reason, message } }
    : { waiting: { reason, message } }
}
