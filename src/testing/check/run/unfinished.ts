import { controllerOf, type KubeObject } from '../../../kube/kind.js'
import type { Deployment, Job, Pod } from '../../../kube/kinds.js'
import { compileSelector } from '../../../kube/selector.js'
import { jobOutcomeOf } from '../../../workloads/jobs.js'
import { hasPodEnded } from '../../../workloads/pods.js'

const isPod = (object: KubeObject): object is Pod => object.apiVersion === 'v1' && object.kind === 'Pod'
const isJob = (object: KubeObject): object is Job => object.apiVersion === 'batch/v1' && object.kind === 'Job'

/** StatefulSets and ReplicaSets have the fields that are read here, too. */
const hasReplicas = (object: KubeObject): object is Deployment =>
  object.apiVersion === 'apps/v1' && ['Deployment', 'StatefulSet', 'ReplicaSet'].includes(object.kind)

/**
 * How many of these objects Kubernetes or the scripted kubelet still has work to do on. For example, the Job
 * controller takes a second to notice a pod, and the run must not count as settled during that pause.
 */
export function countUnfinished(objects: KubeObject[], hasPendingWrite: (pod: Pod) => boolean): number {
  const podsOf = ({ metadata, spec }: Job | Deployment) => {
    const selector = compileSelector(spec?.selector)
    const all = objects
      .filter(isPod)
      .filter((pod) => pod.metadata.namespace === metadata.namespace && selector.matches(pod.metadata.labels))
      .filter((pod) => !isOfAnother(pod, metadata.name))
    const live = all.filter((pod) => !hasPodEnded(pod) && !pod.metadata.deletionTimestamp)
    const ready = live.filter((pod) => pod.status?.containerStatuses?.every((container) => container.ready))
    return {
      live: live.length,
      ready: ready.length,
      uncounted: all.some((pod) => !live.includes(pod) && pod.metadata.finalizers?.some(isKubernetes)),
    }
  }

  function isJobSettled(job: Job): boolean {
    const { active = 0, ready = 0, terminating = 0, conditions = [] } = job.status ?? {}
    const isSuspended = conditions.some(({ type, status }) => type === 'Suspended' && status === 'True')
    const pods = podsOf(job)
    const isCounted = active === pods.live && ready === pods.ready && terminating === 0 && !pods.uncounted
    return jobOutcomeOf(job) !== undefined || (isCounted && (job.spec?.suspend ? isSuspended : active > 0))
  }

  function areReplicasSettled(workload: Deployment): boolean {
    const wanted = workload.spec?.replicas ?? 1
    const { observedGeneration, replicas = 0, readyReplicas = 0, updatedReplicas = 0 } = workload.status ?? {}
    const { live, ready } = podsOf(workload)
    const isCounted =
      observedGeneration === workload.metadata.generation && replicas === live && readyReplicas === ready
    const isRolledOut = live === wanted && (workload.kind === 'ReplicaSet' || updatedReplicas === wanted)
    return isCounted && (isRolledOut || ready < live)
  }

  return objects.filter((object) => {
    const { deletionTimestamp, deletionGracePeriodSeconds, finalizers = [] } = object.metadata
    if (finalizers.some(isKubernetes) && deletionTimestamp) return true
    if (deletionTimestamp) return Boolean(deletionGracePeriodSeconds)
    if (isPod(object))
      return (
        hasPendingWrite(object) ||
        (!object.status?.containerStatuses && !object.spec?.schedulingGates?.length)
      )
    if (isJob(object)) return !isJobSettled(object)
    return hasReplicas(object) && !areReplicasSettled(object)
  }).length
}

/** Two workloads may have one selector. A Deployment's pods belong to a ReplicaSet that is named after it. */
function isOfAnother(pod: Pod, workload: string): boolean {
  const owner = controllerOf(pod)?.name
  const hash = pod.metadata.labels?.['pod-template-hash']
  // The name of a ReplicaSet is cut to fit.
  const isOfReplicaSet = owner === `${workload.slice(0, 252 - (hash?.length ?? 0))}-${hash}`
  return owner !== undefined && owner !== workload && !isOfReplicaSet
}

const isKubernetes = (finalizer: string): boolean =>
  /^(foregroundDeletion|orphan|([\w.]+\.)?kubernetes\.io\/.*)$/.test(finalizer)
