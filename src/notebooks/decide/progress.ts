import { checkoutFailure } from '../../git/index.js'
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

export function cloneFailure(subject: string, exitCode: number, output: string): Progress {
  const { final, message: cause } = checkoutFailure(exitCode, output)
  const message = `${subject}: ${cause}`
  return final ? { state: 'failed', reason: 'CloneFailed', message } : { state: 'lost', message }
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
