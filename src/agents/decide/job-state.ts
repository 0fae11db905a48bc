// What an attempt has come to, from its Job and that Job's pods.
import type { KubeObject } from '../../index.js'
import type { Job, Pod } from '../../kube/kinds.js'
import { jobFailureOf, jobOutcomeOf } from '../../workloads/index.js'
import type { Verdict } from '../resources/run-status.js'
import { verdictByJob } from './earlier-releases.js'
import {
  isLive,
  mayHaveBeenKilled,
  provenExitOf,
  resultOf,
  terminationOf,
  type PodResult,
  type Termination,
} from './pod-result.js'
import { readReport } from './report.js'
import { timedOut, verdict } from './verdict.js'

/** What can be seen of an attempt that has been given its Job. */
export interface Evidence {
  name: string
  /** `undefined` once it is deleted. */
  job: Job | undefined
  /** Oldest first. */
  pods: readonly Pod[]
  /** The logs of those pods whose report is there, by name. */
  logs?: ReadonlyMap<string, string>
  /** Hides the pods' Secrets in a report. */
  mask?: (text: string) => string
  cancelled: boolean
}

export const cancelRequested = { reason: 'CancelRequested', message: 'Cancelled by spec.cancel' }

export const isOwnedBy = (child: KubeObject, owner: KubeObject): boolean =>
  child.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false

export const hasEnded = (job: Job): boolean =>
  Boolean(job.status?.succeeded) || jobOutcomeOf(job) !== undefined

/** Whether anything of the attempt is running, or its Job could still start a pod. */
export const needsStopping = ({ job, pods }: Evidence): boolean =>
  pods.some(isLive) ||
  (job !== undefined &&
    !hasEnded(job) &&
    pods.length <= (job.spec?.backoffLimit ?? 0) &&
    !pods.some(({ status }) => status?.phase === 'Succeeded'))

/** `undefined` while the attempt may still succeed by itself. */
export function verdictOf(evidence: Evidence): Verdict | undefined {
  const { name, job, pods, cancelled } = evidence
  const timeout = job?.spec?.template.spec?.activeDeadlineSeconds
  const results = pods.map((pod) => ({ pod, result: resultOf(pod, timeout) }))
  const failedPods = results.filter((each) => each.result && isOwnFailure(each.result)).length
  const disrupted = (cause: string, spent = failedPods): Verdict => ({
    outcome: 'Disrupted',
    reason: 'Disrupted',
    message: `The pod of Job ${name} ${cause}`,
    failedPods: spent,
  })
  for (const { pod, result } of results) {
    if (result?.is !== 'exited' || result.termination.exitCode !== 0) continue
    const own = afterExit(evidence, pod, result.termination)
    // The Job takes this pod for a success, so only the run can try again.
    if (own.outcome === 'Failed') return { ...own, failedPods }
    if (own.outcome !== 'Succeeded' || !mayHaveBeenKilled(pod)) return own
    if (job && !cancelled)
      return disrupted('was deleted, perhaps before its program had ended.', failedPods - 1)
  }

  const { pod, result } = results.at(-1) ?? {}
  const isLastPod = !job || jobOutcomeOf(job) !== undefined || failedPods > (job.spec?.backoffLimit ?? 0)
  const byJob = job && verdictByJob(name, job, pods)
  if (byJob) return byJob
  if (pod && result?.is === 'exited' && result.termination.exitCode !== 0 && isLastPod && job)
    return afterExit(evidence, pod, result.termination)
  if (cancelled) return { outcome: 'Cancelled', ...cancelRequested }
  if (!job) return verdict('Missing', 'JobMissing', name, 'was deleted before its result was recorded')
  // A Job also counts a pod as succeeded whose program exits with 0 when it is killed.
  if (!pod && hasEnded(job)) return disrupted('was removed before its result was read.')

  switch (result?.is) {
    case 'disrupted':
      return disrupted(result.cause)
    case 'timedOut':
      return result.started
        ? timedOut(name, timeout)
        : verdict(
            'NeverStarted',
            'StartDeadlineExceeded',
            name,
            `did not start within its timeout of ${timeout} s`,
          )
    case 'neverStarts':
      return verdict('Failed', 'JobFailed', name, 'failed', result.cause)
    case 'cloneFailed':
      return result.final || isLastPod
        ? verdict('Failed', 'CloneFailed', name, 'could not clone', result.cause)
        : undefined
    case 'failedToStart':
      return isLastPod ? verdict('Failed', 'JobFailed', name, 'failed', result.cause) : undefined
    default:
      return undefined
  }
}

/**
 * The verdict once an attempt's pods have stopped. A program that ended by itself before the signal reached it
 * keeps its result, and one that was stopped may have left a report.
 */
export function finalVerdict(evidence: Evidence, decided: Verdict): Verdict {
  const pod = evidence.pods.at(-1)
  const termination = pod && terminationOf(pod)
  if (!pod || !termination || decided.runner) return decided
  const own = afterExit(evidence, pod, termination)
  return provenExitOf(pod)?.exitCode === 0
    ? own
    : { ...decided, runner: own.runner, artifacts: own.artifacts }
}

const isOwnFailure = ({ is }: PodResult): boolean =>
  is === 'exited' || is === 'cloneFailed' || is === 'failedToStart'

function afterExit(
  { name, job, logs, mask }: Evidence,
  pod: Pod,
  { exitCode, reason = 'Error', message }: Termination,
): Verdict {
  const neverRan = reason === 'StartError'
  const { runner, defect, artifacts, outputs } = readReport(
    neverRan ? '' : message,
    logs?.get(pod.metadata.name),
    mask,
  )
  const reported = { runner: { ...runner, exitCode: runner.exitCode ?? exitCode }, artifacts }
  const ended = (outcome: Verdict['outcome'], why: string, what: string, detail?: string): Verdict => ({
    ...verdict(outcome, why, name, what, detail),
    ...reported,
  })
  if (runner.status === 'cancelled')
    return ended('Cancelled', 'RunnerCancelled', 'reported that it was cancelled')
  if (runner.status === 'failed') return ended('Failed', 'RunnerFailed', 'reported a failure')
  // A wrapper may end well, and report the exit code of the program that it ran.
  if (exitCode === 0 && runner.exitCode && !runner.status)
    return ended('Failed', 'RunnerFailed', `reported exit code ${runner.exitCode}`)
  // A shell or a pipeline can end well after the kernel has killed the program within it.
  if (exitCode === 0 && reason === 'OOMKilled')
    return ended('Failed', 'JobFailed', 'had a process killed for lack of memory')
  if (exitCode === 0)
    return defect
      ? ended('Failed', defect.reason, defect.message)
      : { ...ended('Succeeded', 'Completed', 'succeeded'), outputs }
  // Any other message comes from the program, and may hold data that does not belong in status.
  const cause = `exit code ${exitCode} (${neverRan ? `${reason}: ${message}` : reason})`
  return ended('Failed', (job && jobFailureOf(job)?.reason) ?? 'BackoffLimitExceeded', 'failed', cause)
}
