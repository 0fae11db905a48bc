import type { ContainerStatus, Pod } from '../kube/kinds.js'
import type { Standing } from '../resource/conditions.js'
import { containersOf, imagesOf, isNameOf, wasEdited, withEarlierImage } from './images.js'
import { conditionOf, ready, reconciling, sentence, stalled, trueCondition } from './standings.js'

/**
 * Whether none of a pod's containers will run again.
 *
 * @example
 * const live = pods.filter((pod) => !hasPodEnded(pod))
 */
export const hasPodEnded = ({ status }: Pick<Pod, 'status'>): boolean =>
  status?.phase === 'Succeeded' || status?.phase === 'Failed'

/**
 * How the cluster is taking a pod away, if it is, in words that follow the pod's name.
 *
 * @example
 * const disruption = disruptionOf(pod) // 'was evicted: The node was low on resource: memory.'
 */
export function disruptionOf({ metadata, status }: Pod): string | undefined {
  const target = status?.conditions?.find(
    (each) => each.type === 'DisruptionTarget' && each.status === 'True',
  )
  if (status?.reason === 'Evicted' || target) return `was evicted: ${status?.message ?? target?.message}`
  return metadata.deletionTimestamp ? 'was deleted before it gave a result.' : undefined
}

/** What keeps a pod from starting, in the kubelet's or the scheduler's own words. */
export interface StartProblem {
  /** Such as `Unschedulable`, `ImagePullBackOff` or `CreateContainerConfigError`. */
  reason: string
  message: string
  /** The container that cannot start. There is none if the problem is the whole pod's. */
  container?: ContainerStatus
}

const ordinaryWaits = ['ContainerCreating', 'PodInitializing']

/**
 * Why a pod cannot start, or `undefined` if nothing is wrong so far.
 *
 * @example
 * const problem = startProblemOf(pod)
 * if (problem) return { waiting: problem }
 */
export function startProblemOf(pod: Pick<Pod, 'status'>): StartProblem | undefined {
  for (const container of containersOf(pod)) {
    const { reason, message = '' } = container.state?.waiting ?? {}
    if (reason && !ordinaryWaits.includes(reason)) return { reason, message, container }
  }
  const { status, reason = 'Unschedulable', message = '' } = conditionOf(pod, 'PodScheduled') ?? {}
  return status === 'False' ? { reason, message } : undefined
}

/**
 * Whether a pod is on a node that is still preparing its volumes, its network or its first image.
 *
 * @example
 * const requeueAfter = isBeingSetUp(pod) ? '10s' : undefined
 */
export const isBeingSetUp = (pod: Pick<Pod, 'spec' | 'status'>): boolean =>
  Boolean(pod.spec?.nodeName) &&
  pod.status?.phase === 'Pending' &&
  containersOf(pod).every(({ state }) => ordinaryWaits.includes(state?.waiting?.reason ?? ''))

/**
 * The container runtime's message, if a container cannot start because its image lacks its command. containerd
 * ends such a container, and CRI-O leaves it waiting for ever.
 *
 * @example
 * const missing = pod.status?.containerStatuses?.map(missingCommandOf).find(Boolean)
 */
export function missingCommandOf({ state }: ContainerStatus): string | undefined {
  const { reason = '', message = '' } = state?.terminated ?? state?.waiting ?? {}
  const isFromRuntime = /^(StartError|ContainerCannotRun|(Create|Run)ContainerError)$/.test(reason)
  return isFromRuntime && /executable file .*not found|exec: .*no such file/is.test(message)
    ? message
    : undefined
}

/**
 * Escapes text for a container's `command`, `args` or `env`. There the kubelet reads `$(NAME)` as a reference,
 * perhaps to a secret, and `$$` as `$`.
 *
 * @example
 * const args = ['--title', escapeForKubelet(spec.title)]
 */
export const escapeForKubelet = (text: string): string => text.replace(/\$(?=[$(]|$)/g, () => '$$')

export function podReadiness(pod: Pod): Standing {
  if (pod.status?.phase === 'Succeeded') return ready('Succeeded')
  const trouble = troubleOf(pod)
  if (trouble) return trouble
  const old = [...withEarlierImage(pod)].find((each) => each.state?.running || isCrashing(each))
  if (old) return reconciling('Restarting', `container ${old.name} has not started its new image yet`)
  if (trueCondition(pod, 'Ready')) return ready('Running')
  return pod.status?.phase === 'Running'
    ? reconciling('NotReady', 'running, but not ready')
    : reconciling('Pending', 'not started yet')
}

/**
 * What is wrong with a pod. The kubelet alternates between an error and its backoff, and these words do not, so
 * that a status which quotes them is not written again and again.
 */
export function troubleOf(pod: Pod): Standing | undefined {
  if (pod.status?.phase === 'Failed') return failureOf(pod)
  const old = withEarlierImage(pod)
  const crashing = containersOf(pod).find((each) => isCrashing(each) && !old.has(each))
  if (crashing)
    return stalled('CrashLoopBackOff', sentence(`container ${crashing.name} keeps failing`, exitOf(crashing)))
  const { reason, message, container } = startProblemOf(pod) ?? {}
  if (!reason || reason === 'CrashLoopBackOff') return undefined
  if (!container) return reconciling(reason, sentence('no node for its pod', message))
  // The container's status has the image that ran last, and its message may be about an earlier try.
  const image = imagesOf(pod).get(container.name) ?? container.image
  const tried = /\bimage (?:name |tag )?"([^"]+)"/.exec(message ?? '')?.[1]
  if (tried && wasEdited(pod) && !isNameOf(tried, image)) return undefined
  if (reason === 'ErrImagePull' || reason === 'ImagePullBackOff') {
    const detail = message?.replace(/^Back-off pulling image "[^"]*"(: ErrImagePull: )?/, '')
    return reconciling('ImagePullBackOff', sentence(`image ${image} cannot be pulled`, detail))
  }
  const isFinal = reason === 'InvalidImageName' || reason === 'ErrImageNeverPull'
  return (isFinal ? stalled : reconciling)(
    reason,
    sentence(`container ${container.name} cannot start`, message),
  )
}

const isCrashing = ({ state, restartCount }: ContainerStatus): boolean =>
  state?.waiting?.reason === 'CrashLoopBackOff' || (restartCount > 0 && Boolean(state?.terminated?.exitCode))

/** A termination message is left out, since the program writes it and it may hold secrets. */
function exitOf({ state, lastState }: ContainerStatus): string | undefined {
  const { exitCode, reason } = state?.terminated ?? lastState?.terminated ?? {}
  if (exitCode === undefined) return undefined
  return `exit code ${exitCode}${reason && reason !== 'Error' ? ` (${reason})` : ''}`
}

function failureOf(pod: Pod): Standing {
  const { reason, message } = pod.status ?? {}
  const failed = containersOf(pod).find(({ state }) => state?.terminated?.exitCode)
  if (reason || !failed) return stalled(reason ?? 'PodFailed', message ?? 'failed')
  return stalled('PodFailed', sentence(`container ${failed.name} failed`, exitOf(failed)))
}
