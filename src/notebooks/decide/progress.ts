import type { Pod } from '../../kube/kinds.js'
import { isBeingSetUp, type StartProblem } from '../../workloads/index.js'
import type { NotebookReport } from '../runner/report.js'

export interface Cause {
  reason: string
  message: string
}

/** The state of one attempt, which is a build or a validation pod. */
export type Progress =
  /** With `poll`, the cause may change though no watch says so. */
  | ({ state: 'waiting'; started: boolean; poll?: boolean } & Cause)
  /** It waits for room in a quota, and its timeout does not run. */
  | ({ state: 'queued' } & Cause)
  /** It is between two states, and what status says of it is still the best account. */
  | { state: 'unchanged' }
  /** An outage kept it from starting, and ended it at `time`. Another follows, and none is spent. */
  | ({ state: 'blocked'; time: number } & Cause)
  /** The attempt failed because of the cluster or the network, so another attempt may succeed. */
  | { state: 'lost'; message: string; discard?: boolean }
  /** Tekton ended it at its timeout, and with that deleted all that could say why. */
  | { state: 'timedOut' }
  | ({ state: 'failed'; report?: NotebookReport } & Cause)
  | { state: 'built'; imageReference: string; commit: string }
  | { state: 'passed'; report: NotebookReport }

/** The exit code by which our scripts say that trying again cannot help. */
const terminalExitCode = 78
export const commandNotFound = 127

const terminalCloneError =
  /couldn't find remote ref|repository .*not found|repository not found|not appear to be a git repository|is this a git repository|repository not exported|host key verification failed/i

/**
 * Classifies a failed clone. Rejected credentials are retried, since they may be in the middle of a rotation.
 */
export function cloneFailure(subject: string, exitCode: number, output: string): Progress {
  const message = `${subject}: ${lastLines(output) || `exit code ${exitCode}`}`
  const isTerminal = [terminalExitCode, commandNotFound].includes(exitCode) || terminalCloneError.test(output)
  return isTerminal ? { state: 'failed', reason: 'CloneFailed', message } : { state: 'lost', message }
}

/** The kubelet retries pulls itself, which is enough for a rate limit or an outage but not for these errors. */
export const isImageRefused = (message: string): boolean =>
  /not found|manifest unknown|unauthorized|denied|forbidden/i.test(message)

/** A pod that has not started. `subject` is such as "Pod a-validation". */
export function startProgress(subject: string, pod: Pod, problem: StartProblem | undefined): Progress {
  const waiting = (reason: string, what: string): Progress => ({
    state: 'waiting',
    reason,
    message: `${subject} ${what}`,
    started: false,
    poll: isBeingSetUp(pod),
  })
  if (!problem)
    return waiting('PodPending', 'is starting: it needs its volumes, its images and the repository.')
  const { reason, message, container } = problem
  if (!container && !isBeingSetUp(pod)) return waiting('Unschedulable', `has no node yet: ${message}`)
  const cannotStart = `${subject} cannot start: ${message}`
  if (reason === 'InvalidImageName' || reason === 'ErrImageNeverPull')
    return { state: 'failed', reason, message: cannotStart }
  if (/Pull/.test(reason) && isImageRefused(message)) return { state: 'lost', message: cannotStart }
  return waiting(reason, `cannot start yet: ${message}`)
}

/** How the cluster has taken a pod away, if it has. */
export function disruptionOf({ metadata, status }: Pod): string | undefined {
  const target = status?.conditions?.find(
    (each) => each.type === 'DisruptionTarget' && each.status === 'True',
  )
  if (status?.reason === 'Evicted' || target) return `was evicted: ${status?.message ?? target?.message}`
  return metadata.deletionTimestamp ? 'was deleted before it gave a result.' : undefined
}

/** The end of a program's output, short enough for a message. A long line may have its cause at either end. */
export function lastLines(output: string): string {
  const lines = output.split('\n').filter((line) => line.trim() !== '')
  return lines
    .slice(-8)
    .map((line) =>
      line
        .trim()
        .replace(/^(.{250}).{4,}(.{200})$/s, '$1 … $2')
        .toWellFormed(),
    )
    .join('\n')
}
