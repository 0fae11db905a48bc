import { controllerOf, resourceName, type OwnerReference } from '../../../kube/kind.js'
import { Deployment, Pod, PodDisruptionBudget, ReplicaSet } from '../../../kube/kinds.js'
import { covers, noStatus, withAllowance } from '../budgets.js'
import type { ActorContext } from './context.js'
import { isScalable, readScale, typeNamedBy } from './scales.js'
import { isReady, nextOf } from './workloads/pods.js'

/** For this long after its eviction, a pod that has not been deleted counts as down. */
const deletionTimeoutMs = 120_000

/** Keeps each PodDisruptionBudget's status. Evictions only ever take from it, so this is what gives disruptions back. */
export function countDisruptions(context: ActorContext): void {
  const queue = context.queueOf('disruption', PodDisruptionBudget, sync)
  context.on(PodDisruptionBudget, ({ object }) => queue.add(object.metadata))
  // As in Kubernetes, a budget does not notice at once that a pod's new labels have taken it away.
  context.on(Pod, ({ object }) => {
    for (const budget of context.list(PodDisruptionBudget, object.metadata.namespace))
      if (covers(budget, object)) queue.add(budget.metadata)
  })

  async function sync(budget: PodDisruptionBudget): Promise<number | void> {
    const { metadata, spec: { minAvailable, maxUnavailable } = {}, status = noStatus } = budget
    const setStatus = (next: typeof status, failure?: string) =>
      context.setStatus(PodDisruptionBudget, budget, withAllowance(next, context.timestamp, failure))
    const pods = context.list(Pod, metadata.namespace).filter((pod) => covers(budget, pod))
    const limit = maxUnavailable ?? minAvailable
    const expected =
      limit === undefined ? 0 : typeof minAvailable === 'number' ? pods.length : scaleOfAll(pods)
    if (typeof expected === 'string') return setStatus({ ...status, disruptionsAllowed: 0 }, expected)

    const count = typeof limit === 'string' ? Math.ceil((parseInt(limit) * expected) / 100) : (limit ?? 0)
    const desiredHealthy = maxUnavailable === undefined ? count : Math.max(0, expected - count)
    const now = context.clock.now()
    const staying = new Map(
      pods.filter((pod) => !pod.metadata.deletionTimestamp).map((pod) => [pod.metadata.name, pod]),
    )
    const endOf = (time: Date | string) => new Date(time).getTime() + deletionTimeoutMs
    const disrupted = Object.entries(status.disruptedPods ?? {}).filter(
      ([name, time]) => staying.has(name) && endOf(time) > now,
    )
    for (const [name] of disrupted) staying.delete(name)
    const currentHealthy = [...staying.values()].filter(isReady).length
    await setStatus({
      conditions: status.conditions,
      observedGeneration: metadata.generation,
      expectedPods: expected,
      desiredHealthy,
      currentHealthy,
      disruptionsAllowed: expected > 0 ? Math.max(0, currentHealthy - desiredHealthy) : 0,
      disruptedPods: disrupted.length > 0 ? Object.fromEntries(disrupted) : undefined,
    })
    return nextOf(
      disrupted.map(([, time]) => endOf(time)),
      now,
    )
  }

  /** How many pods their controllers want together, or why that is not known. A pod with no controller adds nothing. */
  function scaleOfAll(pods: readonly Pod[]): number | string {
    const seen = new Set<string>()
    let total = 0
    for (const pod of pods) {
      const { namespace, name } = pod.metadata
      const direct = controllerOf(pod)
      const owner = direct && (deploymentBehind(direct, namespace) ?? direct)
      if (!owner || seen.has(owner.uid)) continue
      seen.add(owner.uid)
      const type = typeNamedBy(context, owner)
      if (!type) return `no matches for kind "${owner.kind}" in version "${owner.apiVersion}"`
      if (!isScalable(type)) return `${resourceName(type)} does not implement the scale subresource`
      const scale = readScale(context, type, namespace, owner.name)
      if (scale?.object.metadata.uid !== owner.uid) return `found no controllers for pod "${name}"`
      total += scale.replicas
    }
    return total
  }

  function deploymentBehind({ name, uid }: OwnerReference, namespace?: string): OwnerReference | undefined {
    const set = context.get(ReplicaSet, { namespace, name })
    const owner = set?.metadata.uid === uid ? controllerOf(set) : undefined
    const deployment = owner && context.get(Deployment, { namespace, name: owner.name })
    return deployment?.metadata.uid === owner?.uid ? owner : undefined
  }
}
