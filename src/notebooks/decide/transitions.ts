// The state machine. Each function is pure: from a job and what was observed to its next status.
import type { Failure, Result } from '../../index.js'
import { formatDuration, toMs } from '../../observe/index.js'
import { nameFor } from '../manifests/children.js'
import { outputPathOf } from '../manifests/validation-pod.js'
import { conditionsOf, storedCause } from './conditions.js'
import type { Cause, Progress } from './progress.js'
import type { NotebookReport } from '../runner/report.js'
import type { Job, JobStatus } from '../resources/resource.js'
import { problemsOf, unsupportedFields } from './spec-checks.js'
import type { Settings } from '../settings.js'

type Step = Result<Job>

/** An attempt that failed because of the cluster or the network. The runtime treats it as Retriable. */
export class AttemptLost extends Error {
  override readonly name = 'AttemptLost'
}

/** The kubelet and Tekton enforce the same timeouts and report more detail, so we wait this much longer. */
const graceMs = 45_000
const pollMs = 10_000
const blockedRetryMs = 60_000

const timeText = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z')

export const isFinal = (status: Job['status'] | JobStatus): boolean =>
  status?.phase === 'Succeeded' || status?.phase === 'Failed'

/** A new job starts here. So does an unfinished one whose spec has changed, and a finished one that is run again. */
export function begin(job: Job, now: number): Step {
  const { phase, attempt, startTime } = job.status ?? {}
  // A job that another controller began may have children under the first attempt's names.
  const number = (attempt?.number ?? (phase ? 1 : 0)) + 1
  const cause = { reason: 'Initializing', message: 'Checking the spec.' }
  const status: JobStatus = {
    ...resultOf(job, undefined),
    phase: 'Initializing',
    message: cause.message,
    conditions: conditionsOf(job, 'Unknown', cause, true),
    startTime: (!isFinal(job.status) && startTime) || timeText(now),
    completionTime: undefined,
    attempt: { number, generation: job.metadata.generation },
    buildStatus: undefined,
    validationPodName: undefined,
    commit: undefined,
    goldenCommit: undefined,
  }
  return { status, waiting: cause, requeueAfter: 0, progressed: true }
}

export function checkSpec(job: Job, settings: Settings, now: number): Step {
  const unsupported = unsupportedFields(job)
  if (unsupported.length > 0) {
    const message = `The verdict would depend on what is not supported: ${unsupported.join(', ')}.`
    return finish(job, 'Failed', { reason: 'UnsupportedFields', message }, now)
  }
  const problems = problemsOf(job, settings).slice(0, 10)
  if (problems.length > 0)
    return finish(job, 'Failed', { reason: 'InvalidSpec', message: problems.join(' ') }, now)
  if (!job.spec.podConfig.buildConfig?.enabled) return startValidation(job)
  return advance(job, 'Building', 'Starting the build.', {
    buildStatus: { phase: 'Pending', strategy: 'tekton', startTime: timeText(now) },
  })
}

export const startValidation = (job: Job): Step => advance(job, 'ValidationRunning', 'Starting the pod.')

/** Waits for Tekton to be installed, until the build's timeout. */
export function awaitTekton(job: Job, timeout: string, now: number): Step {
  const message = 'This job builds an image, but Tekton Pipelines (tekton.dev/v1) is not installed.'
  const cause = { reason: 'TektonMissing', message }
  const buildStatus = job.status?.buildStatus
  const left = Date.parse(buildStatus?.startTime ?? '') + toMs(timeout) - now
  if (!(left > 0)) return finish(job, 'Failed', cause, now)
  return wait(job, cause, left, { buildStatus: { ...buildStatus, message } })
}

/**
 * The next status, given an attempt's progress. It throws for a lost attempt, so that the runtime retries.
 */
export function statusForProgress(stored: Job, progress: Progress, timeout: string, now: number): Step {
  const job = withChildName(stored)
  switch (progress.state) {
    case 'lost':
      throw new AttemptLost(progress.message)
    case 'failed':
      return finish(job, 'Failed', progress, now, progress.report)
    case 'passed':
      return finish(job, 'Succeeded', progress.report, now, progress.report)
    case 'waiting':
      return waitUntilDeadline(job, progress, timeout, now)
    case 'unchanged': {
      const started = job.status?.buildStatus?.phase === 'Running'
      return waitUntilDeadline(job, { ...storedCause(job), started }, timeout, now)
    }
    case 'queued':
      return wait(job, progress, undefined, attemptStatus(job, progress, attemptWithoutStartTime(job)))
    case 'blocked':
      return repeatBlockedBuild(job, progress, timeout, now)
    case 'timedOut':
      return timedOut(job, storedCause(job), timeout, now)
    case 'built': {
      const { imageReference, commit } = progress
      const message = `Built ${imageReference}.`
      const buildStatus = { ...endOfBuild(job, 'Complete', message, now), imageReference, commit }
      return {
        ...advance(job, 'BuildComplete', message, { attempt: attemptWithoutStartTime(job), buildStatus }),
        progressed: true,
      }
    }
  }
}

function waitUntilDeadline(
  job: Job,
  progress: Cause & { started: boolean; poll?: boolean },
  timeout: string,
  now: number,
): Step {
  const { attempt } = job.status ?? {}
  const { started, poll } = progress
  const startTime = attempt?.startTime ?? new Date(now).toISOString()
  const left = Date.parse(startTime) + toMs(timeout) + (started ? graceMs : 0) - now
  if (left <= 0) return timedOut(job, progress, timeout, now)
  const fields = attemptStatus(job, progress, attempt && { ...attempt, startTime })
  return wait(job, progress, poll ? Math.min(left, pollMs) : left, fields)
}

/** Starts another build a minute after each that an outage has blocked, until the outage has lasted a timeout. */
function repeatBlockedBuild(
  job: Job,
  progress: Cause & { time: number },
  timeout: string,
  now: number,
): Step {
  const { number = 1, generation, blockedSince = timeText(now) } = job.status?.attempt ?? {}
  if (now >= Date.parse(blockedSince) + toMs(timeout)) return timedOut(job, progress, timeout, now)
  const left = Math.max(0, progress.time + blockedRetryMs - now)
  const attempt = { number: left > 0 ? number : number + 1, generation, blockedSince }
  return wait(job, progress, left, attemptStatus(job, progress, attempt))
}

function timedOut(job: Job, { message }: Cause, timeout: string, now: number): Step {
  const reason = job.status?.phase === 'Building' ? 'BuildTimeout' : 'ExecutionTimeout'
  const cause = { reason, message: `The timeout of ${timeout} has passed. Until then: ${message}` }
  return finish(job, 'Failed', cause, now)
}

/** What status says of an attempt that has not ended. */
function attemptStatus(
  job: Job,
  { message, started }: Cause & { started?: boolean },
  attempt: JobStatus['attempt'],
): JobStatus {
  const { phase, buildStatus, validationPodName, commit, goldenCommit } = job.status ?? {}
  return phase === 'Building'
    ? { attempt, buildStatus: { ...buildStatus, phase: started ? 'Running' : 'Pending', message } }
    : { attempt, validationPodName, commit, goldenCommit }
}

/** A finished job keeps its result, even if its spec changes. */
export const finishedResult = (job: Job): Step =>
  job.status?.phase === 'Succeeded' ? {} : { failed: storedCause(job) }

/** How long a finished job has left, if it expires. */
export function timeToLive(
  { spec }: Job,
  status: Job['status'] | JobStatus,
  now: number,
): number | undefined {
  const seconds = spec.ttlSecondsAfterFinished
  if (seconds === undefined || !status?.completionTime) return undefined
  return Math.max(0, Date.parse(status.completionTime) + seconds * 1000 - now)
}

/** The status fields to store with a failure that the runtime records. */
export function recordFailure(stored: Job, failure: Failure): JobStatus | undefined {
  if (isFinal(stored.status)) return undefined
  const lost = failure.error instanceof AttemptLost
  const job = lost ? withChildName(stored) : stored
  if (failure.final) return finish(job, 'Failed', failure, failure.time).status
  const { message } = failure
  const status = { message, conditions: conditionsOf(job, 'Unknown', failure) }
  const { attempt } = job.status ?? {}
  if (!lost || !attempt) return status
  // The write that counts the failed attempt also advances the attempt number, and with it the child's name.
  // So one failed pod or build is never counted twice.
  const next = { number: attempt.number + 1, generation: attempt.generation }
  return { ...status, ...attemptStatus(job, failure, next) }
}

/** The job, with the present attempt's build or pod named in its status. */
function withChildName(job: Job): Job {
  const child =
    job.status?.phase === 'Building'
      ? { buildStatus: { ...job.status.buildStatus, buildName: nameFor('build', job) } }
      : { validationPodName: nameFor('validation', job) }
  return { ...job, status: { ...job.status, ...child } }
}

const attemptWithoutStartTime = ({ status }: Job): JobStatus['attempt'] =>
  status?.attempt && { ...status.attempt, startTime: undefined }

function advance(
  job: Job,
  phase: NonNullable<JobStatus['phase']>,
  message: string,
  fields?: JobStatus,
): Step {
  return wait(job, { reason: phase, message }, 0, { ...fields, phase })
}

function wait(
  job: Job,
  { reason, message }: Cause,
  requeueAfter: number | undefined,
  fields: JobStatus,
): Step {
  const conditions = conditionsOf(job, 'Unknown', { reason, message })
  return { status: { ...fields, message, conditions }, waiting: { reason, message }, requeueAfter }
}

function finish(
  job: Job,
  phase: 'Succeeded' | 'Failed',
  { reason, message }: Cause,
  now: number,
  report?: NotebookReport,
): Step {
  const status: JobStatus = {
    phase,
    message,
    completionTime: timeText(now),
    conditions: conditionsOf(job, phase === 'Succeeded' ? 'True' : 'False', { reason, message }),
    attempt: attemptWithoutStartTime(job),
    validationPodName: job.status?.validationPodName,
    commit: job.status?.commit,
    goldenCommit: job.status?.goldenCommit,
    ...resultOf(job, report),
    ...(job.status?.phase === 'Building' && { buildStatus: endOfBuild(job, 'Failed', message, now) }),
  }
  return phase === 'Failed' ? { status, failed: { reason, message } } : { status }
}

const resultOf = (job: Job, report: NotebookReport | undefined): JobStatus => ({
  results: report?.results,
  comparisonResult: report?.comparisonResult,
  truncated: report?.truncated,
  executedNotebook: report && executedNotebookOf(job, report),
})

function executedNotebookOf(
  job: Job,
  { outcome, loggedNotebook }: NotebookReport,
): JobStatus['executedNotebook'] {
  const { output } = job.spec
  if (loggedNotebook)
    return {
      podName: job.status?.validationPodName,
      outputsLeftOut: loggedNotebook.outputsLeftOut || undefined,
    }
  return output && outcome !== 'error' ? { claimName: output.claimName, path: outputPathOf(job) } : undefined
}

function endOfBuild(
  job: Job,
  phase: 'Complete' | 'Failed',
  message: string,
  now: number,
): JobStatus['buildStatus'] {
  const build = job.status?.buildStatus
  const duration = formatDuration(Math.max(0, now - Date.parse(build?.startTime ?? timeText(now))))
  return { ...build, phase, message, completionTime: timeText(now), duration }
}
