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
  const initContainers = new Map(pod.spec?.initContainers?.map((each) => [each.name, each]))
  return containersOf(pod).every(({ name, state, lastState }) => {
    const init = initContainers.get(name)
    if (init?.restartPolicy === 'Always' || (init && state?.terminated?.exitCode === 0)) return true
    return state?.waiting && !lastState?.terminated
  })
}

/**
 * The pods of an earlier revision that are down and will stay so, in the order in which to replace them. A rollout
 * waits for each of them to be ready before it would. There are none while the present revision fails too.
 */
export function stuckPodsOf(set: StatefulSet, view: PodsView): Pod[] {
  const { pods } = view
  const { observedGeneration, currentRevision, updateRevision, readyReplicas = 0 } = set.status ?? {}
  if (set.metadata.deletionTimestamp || !updateRevision || isBehind(observedGeneration, set)) return []
  if (
    pods.some((pod) => pod.metadata.deletionTimestamp || (hasPresentSpec(set, pod) && problemOf(pod, view)))
  )
    return []
  // A running pod of the revision that has served may only be recovering.
  const isStuck = (pod: Pod): boolean =>
    problemOf(pod, view) !== undefined ||
    revisionOf(pod) !== currentRevision ||
    (readyReplicas === 0 && wasNeverReady(pod))
  return pods
    .filter((pod) => isDueForUpdate(set, pod) && !trueCondition(pod, 'Ready') && isStuck(pod))
    .sort((a, b) => indexIn(set, a) - indexIn(set, b))
}

/** The kubelet's first report sets both times, to the second. */
const wasNeverReady = (pod: Pod): boolean =>
  Date.parse(conditionOf(pod, 'Ready')?.lastTransitionTime ?? '') - Date.parse(pod.status?.startTime ?? '') <=
  1000
