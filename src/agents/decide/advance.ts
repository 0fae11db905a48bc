import type { Result } from '../../index.js'
import type { Job } from '../../kube/kinds.js'
import type { RunStatus, StepStatus, Verdict } from '../resources/run-status.js'
import { activePhase, hasStarted, type AgentRun } from '../resources/run.js'
import type { Attempt } from './attempt.js'
import { conditionsFor, warningFor, type RunState } from './conditions.js'
import { cancelRequested } from './job-state.js'
import { fingerprint } from './names.js'
import { firstPushStatus, pushing, type Pushing } from './push.js'
import type { Refusal, Wait } from './refusal.js'
import type { Resumed } from './resume.js'
import type { Progress } from './startup.js'
import { ignoredFields } from './unsupported.js'
import type { Definitions } from './task.js'
import { afterAttempt, stepStatuses, withDeclaredOutputs } from './workflow.js'
import { claimNameOf } from './workspace.js'

interface Submitted {
  job: Job | undefined
  hasPod?: boolean
  /** What its pod has checked out. */
  commit?: string
}

/** An attempt whose Job, or one of whose pods, may still be running. */
export interface Active extends Submitted, Progress {
  is: 'active'
}

/** An attempt of which nothing is running any more. */
export interface Ended extends Submitted {
  is: 'ended'
  verdict: Verdict
}

/** The observed state of the current attempt. */
export type Observation = Wait | Refusal | Resumed | Active | Ended | Pushing | { is: 'cancelledBeforeJob' }

interface Change {
  runState: RunState
  step?: Partial<StepStatus>
  fields?: RunStatus
  requeueAfter?: number
}

/**
 * The next status of an unfinished run. It makes one transition at a time, so the end of an attempt is stored
 * before the next attempt's Job is created.
 */
export function advance(
  run: AgentRun,
  attempt: Attempt,
  observed: Observation,
  definitions: Definitions,
  now: number,
): Result<AgentRun> {
  const time = new Date(now).toISOString()
  const { runState, step, fields, requeueAfter } = pushFirst(
    run,
    changeFor(run, attempt, observed, definitions, now),
    now,
  )
  const { phase, reason, message } = runState
  const submitted =
    observed.is === 'active' || observed.is === 'ended' ? submission(run, attempt, observed, time) : undefined
  const isUnfinished = phase === 'Pending' || phase === 'Running'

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
    ...(!isUnfinished && { finishedAt: time }),
    ...(attempt.step && { workflow: withTransitionTime({ phase, steps }, run.status?.workflow, time) }),
    ...fields,
  }
  const conditions = conditionsFor(
    runState,
    hasStarted(run) || submitted !== undefined,
    warningFor(ignoredFields(run, definitions)),
  )
  return {
    ...resultFor(runState),
    status: { ...status, conditions },
    requeueAfter,
    progressed: observed.is === 'ended',
  }
}

/** A run that asks for a push has not succeeded until that has. */
function pushFirst(run: AgentRun, change: Change, now: number): Change {
  const push = change.runState.phase === 'Succeeded' && !run.status?.push && firstPushStatus(run, now)
  return push
    ? { ...change, runState: pushing(push), fields: { ...change.fields, push }, requeueAfter: 0 }
    : change
}

function changeFor(
  run: AgentRun,
  attempt: Attempt,
  observed: Observation,
  { agent }: Definitions,
  now: number,
): Change {
  const finishedAt = new Date(now).toISOString()
  const stop = (runState: RunState, phase: StepStatus['phase']): Change => ({
    runState,
    // If the run never started, its steps stay Pending. Once it pushes, they have succeeded.
    step:
      hasStarted(run) && !run.status?.push
        ? { phase, message: runState.message, finishedAt, nextRetryAt: undefined }
        : undefined,
  })
  switch (observed.is) {
    case 'waiting':
      return {
        runState: { ...observed, phase: activePhase(run) },
        requeueAfter: observed.recheckMs,
      }
    case 'refused':
      return { ...stop({ ...observed, phase: 'Failed' }, 'Failed'), fields: { contract: observed.contract } }
    case 'cancelledBeforeJob':
      return stop({ ...cancelRequested, phase: 'Cancelled' }, 'Cancelled')
    case 'resumed': {
      const { resumedAtStep: name } = observed.fields
      const message = name ? `Resuming at step ${name}` : 'Resuming at the push'
      return {
        runState: { phase: 'Pending', reason: 'Queued', message },
        fields: observed.fields,
        requeueAfter: 0,
      }
    }
    case 'active': {
      const { reason, message, hasPod, recheckMs } = observed
      return {
        runState: {
          phase: hasPod ? 'Running' : activePhase(run),
          reason,
          message,
          blocked: reason === 'QuotaExceeded',
        },
        step: { phase: 'Running', message },
        requeueAfter: recheckMs,
      }
    }
    case 'pushing': {
      const { runState, push, recheckMs } = observed
      const fields = { push, startedAt: run.status?.startedAt ?? push.startedAt }
      // The claim is released only once the success is stored.
      return { runState, fields, requeueAfter: runState.phase === 'Succeeded' ? 0 : recheckMs }
    }
    case 'ended':
      return afterEnd(
        run,
        attempt,
        explained(run, withDeclaredOutputs(attempt, observed.verdict)),
        agent?.spec.defaults?.retryLimit,
        now,
      )
  }
}

function afterEnd(
  run: AgentRun,
  attempt: Attempt,
  verdict: Verdict,
  retryLimit: number | undefined,
  now: number,
): Change {
  const { message, runner, outputs, failedPods = 0 } = verdict
  const { runState, stepPhase: phase, disruptions, retries } = afterAttempt(run, attempt, verdict, retryLimit)
  const artifacts = verdict.artifacts && [...(run.status?.artifacts ?? []), ...verdict.artifacts].slice(-50)
  const fields: RunStatus = {
    runner,
    ...(artifacts && { artifacts }),
    stopping: undefined,
    failedPods: ((disruptions ?? retries) && failedPods + (run.status?.failedPods ?? 0)) || undefined,
  }
  const own = { outputs, ...(disruptions && { disruptions }), ...(retries && { retries }) }
  const requeueAfter = runState.phase === 'Running' ? 0 : undefined
  if (!attempt.step) return { runState, fields: { ...fields, ...own }, requeueAfter }
  const pauseMs = disruptions ? 0 : (attempt.step.retryBackoffSeconds ?? 0) * 1000
  const times =
    phase === 'Retrying'
      ? { nextRetryAt: new Date(now + pauseMs).toISOString() }
      : { finishedAt: new Date(now).toISOString() }
  return { runState, fields, step: { phase, message, ...own, ...times }, requeueAfter }
}

/** Adds the program's own error. A pod that has ended no longer says why it did not start, but status still does. */
function explained({ status }: AgentRun, verdict: Verdict): Verdict {
  const { reason, message, runner } = verdict
  const lastCause = /^Job \S+ cannot start yet: (.*)/s.exec(status?.message ?? '')?.[1]
  const detail = reason.startsWith('Runner')
    ? runner?.error
    : reason === 'StartDeadlineExceeded'
      ? lastCause
      : undefined
  return detail && !message.includes(detail) ? { ...verdict, message: `${message}: ${detail}` } : verdict
}

/** The status fields of an attempt that has a Job. Each timestamp is set only once. */
function submission(run: AgentRun, attempt: Attempt, observed: Active | Ended, time: string) {
  const { metadata, spec, status = {} } = run
  const { job, commit = status.workspace?.commit } = observed
  const claimName = claimNameOf(run)
  const known = status.runtimeRef?.name === attempt.jobName ? status.runtimeRef : undefined
  const jobRef = {
    name: attempt.jobName,
    namespace: metadata.namespace,
    uid: known?.uid ?? job?.metadata.uid,
  }
  const jobObservedAt = known?.jobObservedAt ?? time
  const fields: RunStatus = {
    startedAt: status.startedAt ?? time,
    workspace: (claimName ?? commit) ? { claimName, commit } : undefined,
    specHash: status.specHash ?? fingerprint({ ...spec, cancel: undefined }),
    runtimeRef: {
      type: spec.runtime.type,
      ...jobRef,
      jobObservedAt,
      waitingSince: observed.is === 'active' ? observed.waitingSince : undefined,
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

/** The runtime's `Ready`, `Reconciling` or `Stalled` for a phase. */
export function resultFor({ phase, reason, message }: RunState): Pick<Result, 'waiting' | 'failed'> {
  if (phase === 'Succeeded' || phase === 'Template') return {}
  return phase === 'Failed' || phase === 'Cancelled'
    ? { failed: { reason, message } }
    : { waiting: { reason, message } }
}
