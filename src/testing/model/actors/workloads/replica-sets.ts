import { ApiError } from '../../../../failure/api-error.js'
import { Pod, ReplicaSet } from '../../../../kube/kinds.js'
import type { ActorContext } from '../context.js'
import { Recorder } from '../events.js'
import { claim, watchWorkloads } from './ownership.js'
import {
  availableFrom,
  createPods,
  isActive,
  isReady,
  leastUsefulFirst,
  nextOf,
  podFrom,
  unlessZero,
} from './pods.js'

interface Failure {
  reason: 'FailedCreate' | 'FailedDelete'
  error: ApiError
}

/** Keeps each ReplicaSet's number of pods, and its status. */
export function runReplicaSets(context: ActorContext): void {
  const events = new Recorder(context, 'replicaset-controller')
  watchWorkloads(context, ReplicaSet, [Pod], context.queueOf('replica-set', ReplicaSet, sync))
  context.on(ReplicaSet, ({ object, after }) => after ?? events.forget(object))

  async function sync(set: ReplicaSet): Promise<number | undefined> {
    const pods = (await claim(context, set, Pod)).filter(isActive)
    const failure = set.metadata.deletionTimestamp ? undefined : await scale(set, pods)

    const now = context.clock.now()
    const availability = pods.map((pod) => availableFrom(pod, set.spec?.minReadySeconds))
    const labels = Object.entries(set.spec?.template?.metadata?.labels ?? {})
    const hasAllLabels = ({ metadata }: Pod) =>
      labels.every(([key, value]) => metadata.labels?.[key] === value)
    await context.setStatus(ReplicaSet, set, {
      observedGeneration: set.metadata.generation,
      replicas: pods.length,
      fullyLabeledReplicas: unlessZero(pods.filter(hasAllLabels).length),
      readyReplicas: unlessZero(pods.filter(isReady).length),
      availableReplicas: unlessZero(availability.filter((from) => from <= now).length),
      // The condition keeps the first refusal for as long as the refusals last.
      conditions: failure && (set.status?.conditions ?? [conditionFor(failure)]),
    })
    if (failure) throw failure.error
    return nextOf(availability, now)
  }

  async function scale(set: ReplicaSet, pods: Pod[]): Promise<Failure | undefined> {
    const { replicas = 1, template = {} } = set.spec ?? {}
    if (pods.length < replicas) {
      const missing = Array.from({ length: replicas - pods.length }, () => podFrom(set, template))
      const error = await createPods(context, events, set, missing)
      return error && { reason: 'FailedCreate', error }
    }
    if (pods.length === replicas) return
    try {
      for (const pod of pods.toSorted(leastUsefulFirst).slice(0, pods.length - replicas))
        await context.client.delete(Pod, pod)
    } catch (error) {
      if (!(error instanceof ApiError)) throw error
      return { reason: 'FailedDelete', error }
    }
  }

  const conditionFor = ({ reason, error }: Failure) => ({
    type: 'ReplicaFailure',
    status: 'True',
    reason,
    message: reason === 'FailedDelete' ? `unable to delete pods: ${error.message}` : error.message,
    lastTransitionTime: context.timestamp,
  })
}
