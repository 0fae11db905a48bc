// What Kubernetes leaves stuck after the spec that broke it has been mended.
import type { Job, Pod, StatefulSet } from '../kube/kinds.js'
import { problemOf, type PodsView } from './causes.js'
import { containersOf } from './images.js'
import { hasPresentSpec, indexIn, isDueForUpdate, revisionOf } from './pod-owners.js'
import { conditionOf, isBehind, trueCondition } from './standings.js'

/** Whether a Job has begun none of its work, and cannot. Without `view`, that shows only for a Job with no pod. */
export function cannotStart(job: Job, view: PodsView | undefined): boolean {
  const { startTime, active, failed, succeeded, terminating, uncountedTerminatedPods } = job.status ?? {}
  const { failed: lost = [], succeeded: done = [] } = uncountedTerminatedPods ?? {}
  if (failed || succeeded || terminating || lost.length + done.length > 0) return false
  if (view?.pods.length) return view.pods.every((pod) => isIdle(pod) && problemOf(pod, view))
  if (active) return false
  // The controller sets `startTime` in the pass that first tries to make the pods.
  return job.spec?.suspend ? !startTime && trueCondition(job, 'Suspended') !== undefined : Boolean(startTime)
}

/** Whether no container of the pod is at work, and none but an init container ever was. A sidecar only serves others. */
function isIdle(pod: Pod): boolean {
  if (pod.status?.phase === 'Running') return false
  const initContainers = new Map(pod.spec?.initContainers?.map((each) => [each.name, each]))
  return containersOf(pod).every(({ name, state, lastState, restartCount }) => {
    const init = initContainers.get(name)
    if (init?.restartPolicy === 'Always' || (init && state?.terminated?.exitCode === 0)) return true
    // A node that removes dead containers forgets their last state.
    return state?.waiting && !lastState?.terminated && !restartCount
  })
}

export interface StuckPod {
  pod: Pod
  /** From when it counts as stuck, in milliseconds since the epoch. */
  from: number
}

/** A pod that runs and is not ready yet may be restoring its data. It gets as long as a Deployment does by default. */
const startUpMs = 600_000

/**
 * The pods of an earlier revision that are down and will stay so, in the order in which to replace them. A rollout
 * waits for each of them to be ready before it would. There are none while the present revision fails too.
 */
export function stuckPodsOf(set: StatefulSet, view: PodsView): StuckPod[] {
  const { pods } = view
  const { observedGeneration, currentRevision, updateRevision, readyReplicas = 0 } = set.status ?? {}
  if (set.metadata.deletionTimestamp || !updateRevision || isBehind(observedGeneration, set)) return []
  if (
    pods.some((pod) => pod.metadata.deletionTimestamp || (hasPresentSpec(set, pod) && problemOf(pod, view)))
  )
    return []
  const stuckFrom = (pod: Pod): number | undefined => {
    if (problemOf(pod, view)) return 0
    // Its revision has served, and still does.
    if (revisionOf(pod) === currentRevision && readyReplicas > 0) return undefined
    if (isIdle(pod)) return 0
    // One that has been ready may only be recovering.
    return wasNeverReady(pod) ? Date.parse(pod.status?.startTime ?? '') + startUpMs : undefined
  }
  return pods
    .filter((pod) => isDueForUpdate(set, pod) && !trueCondition(pod, 'Ready'))
    .flatMap((pod) => {
      const from = stuckFrom(pod)
      return from === undefined ? [] : [{ pod, from }]
    })
    .sort((a, b) => a.from - b.from || indexIn(set, a.pod) - indexIn(set, b.pod))
}

/** The kubelet's first report sets both times, to the second. */
const wasNeverReady = (pod: Pod): boolean =>
  Date.parse(conditionOf(pod, 'Ready')?.lastTransitionTime ?? '') - Date.parse(pod.status?.startTime ?? '') <=
  1000
