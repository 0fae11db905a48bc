// Which pods are a workload's, and which of those have its present spec.
import { controllerOf, isOfKind, sameKind, type Kind, type KubeObject } from '../kube/kind.js'
import { DaemonSet, Deployment, Job, ReplicaSet, StatefulSet, type Pod } from '../kube/kinds.js'
import { hasPodEnded } from './pods.js'
import { trueCondition } from './standings.js'

export type PodOwner = Deployment | StatefulSet | DaemonSet | ReplicaSet | Job

const podOwners: Kind[] = [Deployment, StatefulSet, DaemonSet, ReplicaSet, Job]

export const runsPods = (kind: Kind): boolean => podOwners.some((owner) => sameKind(owner, kind))

export const isPodOwner = (object: KubeObject): object is PodOwner =>
  podOwners.some((kind) => isOfKind(kind, object))

// A ReplicaSet's name is that of its Deployment, cut to a little more than this if need be, and a hash.
const keptOfName = 240

const stemOf = (replicaSet: string): string => replicaSet.replace(/-[^-]*$/, '')

/** A selector is not enough, since a Job's pods often have the labels of the application. */
export function isPodOf(workload: KubeObject, pod: Pod): boolean {
  const { name, uid } = workload.metadata
  const controller = controllerOf(pod)
  // Whoever may edit a pod can give it any owner, but not another name.
  if (workload.kind === StatefulSet.kind && /^(.*)-\d+$/.exec(pod.metadata.name)?.[1] !== name) return false
  if (workload.kind !== Deployment.kind) return controller?.uid === uid
  const stem = controller?.kind === ReplicaSet.kind ? stemOf(controller.name) : ''
  return stem === name || (stem.length > keptOfName && name.startsWith(stem))
}

/** Finds a workload's pods and Events in an index. A pod names only its ReplicaSet, so a Deployment goes by name. */
export const workloadId = ({ kind, metadata: { name, uid } }: KubeObject): string =>
  kind === Deployment.kind ? name.slice(0, keptOfName) : uid

/** The {@link workloadId} of each workload for which this object may make pods. */
export const workloadIdsOf = ({
  kind,
  name = '',
  uid = '',
}: Partial<Record<'kind' | 'name' | 'uid', string>> = {}): string[] =>
  kind === ReplicaSet.kind ? [uid, stemOf(name).slice(0, keptOfName)] : [uid]

/** Whether a workload's pod was made from its present template. For a Deployment, `maker` is the uid of the present ReplicaSet. */
export function hasPresentSpec(workload: KubeObject, pod: Pod, maker?: string): boolean {
  const { labels = {} } = pod.metadata
  if (isOfKind(StatefulSet, workload)) return revisionOf(pod) === workload.status?.updateRevision
  if (isOfKind(DaemonSet, workload))
    return (
      labels['pod-template-generation'] ===
      workload.metadata.annotations?.['deprecated.daemonset.template.generation']
    )
  return maker === undefined || controllerOf(pod)?.uid === maker
}

export const revisionOf = ({ metadata }: Pod): string | undefined =>
  metadata.labels?.['controller-revision-hash']

/** A pod's place in its StatefulSet, from 0. */
export const indexIn = ({ spec }: StatefulSet, { metadata }: Pod): number =>
  Number(/\d+$/.exec(metadata.name)?.[0]) - (spec?.ordinals?.start ?? 0)

/** Whether a StatefulSet's rollout is meant to replace this pod. */
export function isDueForUpdate(set: StatefulSet, pod: Pod): boolean {
  const { replicas = 1, updateStrategy } = set.spec ?? {}
  const index = indexIn(set, pod)
  return (
    updateStrategy?.type !== 'OnDelete' &&
    index >= (updateStrategy?.rollingUpdate?.partition ?? 0) &&
    index < replicas &&
    !hasPresentSpec(set, pod)
  )
}

/** Whether a workload whose status says that it has rolled out may have an old pod all the same. */
export function mayHideOldPods(workload: KubeObject): workload is PodOwner {
  if ((workload.metadata.generation ?? 1) === 1) return false
  if (isOfKind(StatefulSet, workload))
    return (workload.status?.updatedReplicas ?? 0) < (workload.status?.replicas ?? 0)
  // Kubernetes counts these from 1.35 on.
  if (isOfKind(Deployment, workload) || isOfKind(ReplicaSet, workload))
    return workload.status?.terminatingReplicas === undefined
  return isOfKind(DaemonSet, workload)
}

/** How many of a workload's pods are still stopping, or have yet to be told to. */
export function countOldPods(workload: KubeObject, pods: readonly Pod[]): number {
  if (!isOfKind(StatefulSet, workload))
    return pods.filter((pod) => pod.metadata.deletionTimestamp && !hasPodEnded(pod)).length
  // Its status may count an old pod as ready after that has gone, so only the replacement shows that it is over.
  const isDone = (pod: Pod): boolean =>
    !pod.metadata.deletionTimestamp && !isDueForUpdate(workload, pod) && Boolean(trueCondition(pod, 'Ready'))
  return Math.max(pods.length, workload.spec?.replicas ?? 1) - pods.filter(isDone).length
}
