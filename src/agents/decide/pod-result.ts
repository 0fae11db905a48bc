// What one pod of an attempt has come to. The agent's own container decides, and never the pod's phase or its Job.
import { checkoutFailure } from '../../git/index.js'
import type { ContainerStatus, Pod } from '../../kube/kinds.js'
import { disruptionOf, hasPodEnded, missingCommandOf } from '../../workloads/index.js'
import { cloneContainer, containerName } from './names.js'
import { endedByItself } from './supervisor.js'

export type Termination = NonNullable<NonNullable<ContainerStatus['state']>['terminated']>

export type PodResult =
  /** The program ended before anything disturbed it. */
  | { is: 'exited'; termination: Termination }
  | { is: 'disrupted' | 'failedToStart'; cause: string }
  | { is: 'timedOut'; started: boolean }
  | { is: 'cloneFailed'; cause: string; final: boolean }
  /** Its command is missing, which some runtimes report by leaving the container waiting. */
  | { is: 'neverStarts'; cause: string }

/** When a kubelet confirms that a deleted pod has stopped, the time of the deletion moves to that moment. */
const confirmationMs = 5000
/** The same on a node that is overloaded. */
const slowConfirmationMs = 60_000

export const agentOf = ({ status }: Pod): ContainerStatus | undefined =>
  status?.containerStatuses?.find(({ name }) => name === containerName)

/** The kubelet makes up a termination for a container that it never started or has lost, as after a reboot. */
export function terminationOf(pod: Pod): Termination | undefined {
  const terminated = agentOf(pod)?.state?.terminated
  return terminated?.reason?.endsWith('Unknown') ? undefined : terminated
}

export const hasAgentStarted = (pod: Pod): boolean =>
  Boolean(agentOf(pod)?.state?.running ?? terminationOf(pod))

/** A grace period of 0 is the kubelet's word that it has stopped, or an administrator's, by a forced deletion. */
export const isLive = (pod: Pod): boolean =>
  !hasPodEnded(pod) && pod.metadata.deletionGracePeriodSeconds !== 0

/** Whether only an injected sidecar keeps the pod running. */
export const lingers = (pod: Pod): boolean =>
  isLive(pod) &&
  terminationOf(pod) !== undefined &&
  (pod.status?.containerStatuses ?? []).some(({ state }) => !state?.terminated)

/** The result if the supervisor has seen the program end before any signal came, which is certain. */
export function provenExitOf(pod: Pod): Termination | undefined {
  const termination = terminationOf(pod)
  return termination?.message?.startsWith(endedByItself) ? termination : undefined
}

/** Whether a deletion can have ended the program, though no field of the pod says so any more. */
export function mayHaveBeenKilled(pod: Pod): boolean {
  const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata
  const isEvicted = pod.status?.conditions?.some(
    ({ type, status }) => type === 'DisruptionTarget' && status === 'True',
  )
  if (!deletionTimestamp || deletionGracePeriodSeconds || isEvicted || provenExitOf(pod)) return false
  return !(
    Date.parse(terminationOf(pod)?.finishedAt ?? '') + slowConfirmationMs <
    Date.parse(deletionTimestamp)
  )
}

/** `undefined` while the pod has no result. */
export function resultOf(pod: Pod, timeoutSeconds: number | undefined): PodResult | undefined {
  const termination = terminationOf(pod)
  const disruption = pod.metadata.deletionTimestamp || !isLive(pod) ? disruptionOf(pod) : undefined
  const agent = agentOf(pod)
  const missing = agent?.state?.waiting && missingCommandOf(agent)
  if (missing && !disruption) return { is: 'neverStarts', cause: missing }
  // A kubelet says why it has stopped a pod only together with the pod's last phase.
  if (isLive(pod) && !disruption && !lingers(pod)) return undefined

  if (termination && (provenExitOf(pod) ?? endedFirst(pod, termination, timeoutSeconds)))
    return { is: 'exited', termination }
  if (disruption) return { is: 'disrupted', cause: disruption }
  if (termination ?? pod.status?.reason === 'DeadlineExceeded')
    return isLive(pod) ? undefined : { is: 'timedOut', started: termination !== undefined }
  return withoutAgent(pod)
}

/** Judges by the times in the pod's status. They have whole seconds, and a tie does not count as ending first. */
function endedFirst(pod: Pod, { finishedAt, exitCode }: Termination, timeoutSeconds = Infinity): boolean {
  const { metadata, status } = pod
  const ended = Date.parse(finishedAt ?? '')
  if (ended >= Date.parse(status?.startTime ?? '') + timeoutSeconds * 1000) return false
  // With a sidecar, a pod can reach its deadline long after its agent has ended.
  if (status?.reason === 'DeadlineExceeded') return (status.containerStatuses?.length ?? 0) > 1
  const target = status?.conditions?.find(
    (each) => each.type === 'DisruptionTarget' && each.status === 'True',
  )
  // The kubelet dates its own disruptions after it has stopped the containers.
  if (status?.reason || target?.reason === 'TerminationByKubelet') return false
  if (target) return ended < Date.parse(target.lastTransitionTime ?? '')

  const { deletionTimestamp, deletionGracePeriodSeconds: grace = 0 } = metadata
  if (!deletionTimestamp) return true
  const deleted = Date.parse(deletionTimestamp) - grace * 1000
  return grace > 0 ? ended < deleted : exitCode === 0 || ended + confirmationMs < deleted
}

function withoutAgent({ status }: Pod): PodResult {
  const failed = status?.initContainerStatuses?.find(
    ({ state }) => state?.terminated?.exitCode && !state.terminated.reason?.endsWith('Unknown'),
  )
  const { exitCode, message } = failed?.state?.terminated ?? {}
  if (!failed || !exitCode)
    return {
      is: 'disrupted',
      cause: `was ended by its node: ${status?.message ?? status?.reason ?? 'its container is gone'}`,
    }
  const missing = missingCommandOf(failed)
  if (failed.name !== cloneContainer)
    return {
      is: 'failedToStart',
      cause: `init container ${failed.name}: ${missing ?? `exit code ${exitCode}`}`,
    }
  const { message: cause, final } = checkoutFailure(exitCode, message)
  return { is: 'cloneFailed', cause, final: final || missing !== undefined }
}
