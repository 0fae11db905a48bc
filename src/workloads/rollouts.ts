import type { KubeObject } from '../kube/kind.js'
import type { DaemonSet, Deployment, ReplicaSet, StatefulSet } from '../kube/kinds.js'
import type { Standing } from '../resource/conditions.js'
import { refusalIn, withCause } from './refusals.js'
import { conditionOf, ready, reconciling, stalled, trueCondition, type HasConditions } from './standings.js'

export function deploymentReadiness(deployment: Deployment): Standing {
  const { spec, status = {} } = deployment
  const wanted = spec?.replicas ?? 1
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status
  const progress = conditionOf(deployment, 'Progressing')
  const isFinishing = progress && !spec?.paused && progress.reason !== 'NewReplicaSetAvailable'
  const missing =
    short(availableReplicas, wanted, 'available') ??
    short(updatedReplicas, wanted, 'updated') ??
    surplus(replicas, wanted) ??
    (isFinishing || conditionOf(deployment, 'Available')?.status === 'False'
      ? 'still rolling out'
      : undefined)
  if (!missing) return rollout(stopping(status.terminatingReplicas))
  const standing =
    progress?.reason === 'ProgressDeadlineExceeded'
      ? stalled(progress.reason, `${missing} at its progress deadline`)
      : rollout(missing)
  return withCause(standing, replicaFailureOf(deployment, /"(.+)"/.exec(progress?.message ?? '')?.[1]))
}

export function replicaSetReadiness(replicaSet: ReplicaSet): Standing {
  const wanted = replicaSet.spec?.replicas ?? 1
  const { replicas = 0, availableReplicas = 0, terminatingReplicas } = replicaSet.status ?? {}
  const missing = short(availableReplicas, wanted, 'available') ?? surplus(replicas, wanted)
  return missing
    ? withCause(rollout(missing), replicaFailureOf(replicaSet))
    : rollout(stopping(terminatingReplicas))
}

export function statefulSetReadiness(statefulSet: StatefulSet): Standing {
  const { replicas: wanted = 1, updateStrategy } = statefulSet.spec ?? {}
  const { replicas = 0, readyReplicas = 0, updatedReplicas = 0 } = statefulSet.status ?? {}
  const { availableReplicas = 0, currentRevision, updateRevision } = statefulSet.status ?? {}
  // Under OnDelete, and below a partition, a pod is updated only when someone asks.
  const held = updateStrategy?.type === 'OnDelete' ? wanted : (updateStrategy?.rollingUpdate?.partition ?? 0)
  const isUpdating = currentRevision !== updateRevision
  return rollout(
    short(readyReplicas, wanted, 'ready') ??
      short(availableReplicas, wanted, 'available') ??
      surplus(replicas, wanted) ??
      // After a roll-back the two revisions are equal at once, whatever the pods run.
      short(updatedReplicas, wanted - held, 'updated') ??
      (isUpdating && held === 0 && wanted > 0 ? 'still rolling out' : undefined),
  )
}

export function daemonSetReadiness(daemonSet: DaemonSet): Standing {
  const { desiredNumberScheduled: wanted = 0, numberAvailable = 0 } = daemonSet.status ?? {}
  const updated = daemonSet.status?.updatedNumberScheduled ?? 0
  const updatesItself = daemonSet.spec?.updateStrategy?.type !== 'OnDelete'
  return rollout(
    short(numberAvailable, wanted, 'available') ??
      (updatesItself ? short(updated, wanted, 'updated') : undefined),
  )
}

const short = (count: number, wanted: number, what: string): string | undefined =>
  count < wanted ? `${count} of ${wanted} ${what}` : undefined

const surplus = (count: number, wanted: number): string | undefined => stopping(count - wanted)

const stopping = (count = 0): string | undefined =>
  count > 0 ? `${count} old ${count === 1 ? 'pod' : 'pods'} still to stop` : undefined

const rollout = (missing: string | undefined): Standing =>
  missing ? reconciling('RollingOut', missing) : ready('RolledOut')

/** The standing of a workload that lacks nothing, but has this many old pods. */
export const withOldPods = (count: number): Standing => rollout(stopping(count))

/** The refusal that a status reports. A Deployment also reports that of an old ReplicaSet, which `present` rules out. */
export function replicaFailureOf(workload: HasConditions, present?: string): Standing | undefined {
  const failure = trueCondition(workload, 'ReplicaFailure')
  if (!failure) return undefined
  const { reason, message = '' } = failure
  if (reason === 'FailedDelete') return reconciling(reason, message)
  // The server cuts the start of a generated name to 58 characters.
  const pod = /^pods "([^"]+)"/.exec(message)?.[1]
  return present && pod && !pod.startsWith(`${present}-`.slice(0, 58)) ? undefined : refusalIn(message)
}

export function withoutReplicaFailure(workload: KubeObject & HasConditions): KubeObject & HasConditions {
  const conditions = workload.status?.conditions?.filter(({ type }) => type !== 'ReplicaFailure')
  return { ...workload, status: { ...workload.status, conditions } }
}
