// An attempt that has a Job and no verdict: it is running, or it waits for something that status should name.
import type { Job, Pod } from '../../kube/kinds.js'
import { isBeingSetUp, type StartProblem } from '../../workloads/index.js'
import type { Verdict } from '../resources/run-status.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'
import { hasAgentStarted, isLive } from './pod-result.js'

export interface Progress {
  reason: 'QuotaExceeded' | 'Starting' | 'Running' | 'Stopping'
  message: string
  /** Since when the start deadline has been running, if it is. */
  waitingSince?: string
  recheckMs?: number
}

/** Only Events say why a Job has no pod or a pod no volume, and no watch tells of those. */
export const pollMs = 10_000
const firstPollMs = 1000

/** The Job or the pod whose Events or status may name a problem. It is none while a start takes its usual course. */
export function suspectOf(run: AgentRun, job: Job, pods: readonly Pod[], now: number): Job | Pod | undefined {
  const pod = pods.find(isLive)
  if (!pod) {
    const wasRefused = job.status?.startTime && !job.status.active && !pods.length
    // A Job whose pods are refused may have no status. A wait for quota stops the start deadline, and an error of the
    // controller replaces the reason, so the Job's age counts too.
    const { reason, runtimeRef } = run.status ?? {}
    const isOld =
      runtimeRef?.name === job.metadata.name && now - Date.parse(runtimeRef.jobObservedAt ?? '') >= pollMs
    const isLate = reason === 'QuotaExceeded' || waitedMs(run, now) >= pollMs || (isOld && !pods.length)
    return wasRefused || isLate ? job : undefined
  }
  if (hasAgentStarted(pod)) return undefined
  return isBeingSetUp(pod) && waitedMs(run, now) < pollMs ? undefined : pod
}

export function progressOf(
  run: AgentRun,
  { metadata: { name } }: Job,
  pods: readonly Pod[],
  problem: StartProblem | undefined,
  { startTimeoutSeconds }: Settings,
  now: number,
): Progress | Verdict {
  const pod = pods.find(isLive)
  if (pod && hasAgentStarted(pod)) return { reason: 'Running', message: `Job ${name} is running` }
  const cause = problem && describeProblem(problem)
  if (cause && !pod && isAboutQuota(cause))
    return { reason: 'QuotaExceeded', message: `Job ${name} waits for quota: ${cause}`, recheckMs: pollMs }

  const state = cause
    ? `cannot start yet: ${cause}`
    : pods.length > 0 && !pod
      ? 'will replace a failed pod'
      : 'is starting'
  const seconds = run.spec.runtime.config?.startTimeoutSeconds ?? startTimeoutSeconds
  const waited = waitedMs(run, now)
  const left = seconds > 0 ? seconds * 1000 - waited : Infinity
  if (left <= 0) {
    const message = `Job ${name} did not start within ${seconds} s${cause ? `: ${cause}` : ''}`
    return { outcome: 'NeverStarted', reason: 'StartDeadlineExceeded', message }
  }
  const poll = pod ? (isBeingSetUp(pod) ? pollMs : Infinity) : Math.min(Math.max(waited, firstPollMs), pollMs)
  const recheckMs = Math.min(left, poll)
  return {
    reason: 'Starting',
    message: `Job ${name} ${state}`,
    waitingSince: new Date(now - waited).toISOString(),
    recheckMs: recheckMs === Infinity ? undefined : recheckMs,
  }
}

export const isAboutQuota = (cause: string): boolean => /exceeded quota|status unknown for quota/.test(cause)

const waitedMs = ({ status }: AgentRun, now: number): number =>
  now - Date.parse(status?.runtimeRef?.waitingSince ?? '') || 0

/** Without the pod's random name or a quota's present use, either of which would cost a status write at each try. */
export const describeProblem = ({ reason, message }: StartProblem): string =>
  reason === 'FailedCreate'
    ? message
        .replace(/^.*?Error creating: (pods "[^"]*" is forbidden: )?/, '')
        .replace(/, used: .*?(?=, limited)/, '')
    : [reason, message].filter(Boolean).join(': ')
