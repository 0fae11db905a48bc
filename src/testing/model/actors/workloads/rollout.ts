// How many pods each of a Deployment's ReplicaSets should have next.
import { oldestFirst } from '../../../../kube/kind.js'
import type { Deployment, ReplicaSet } from '../../../../kube/kinds.js'

export const desiredAnnotation = 'deployment.kubernetes.io/desired-replicas'
export const maxAnnotation = 'deployment.kubernetes.io/max-replicas'

/** A Deployment's ReplicaSets. `current` has its template, and `old` has the others, oldest first. */
export interface Sets {
  current: ReplicaSet | undefined
  old: ReplicaSet[]
}

export type Sizes = Map<ReplicaSet, number>

export const sizeOf = (workload?: ReplicaSet | Deployment): number => workload?.spec?.replicas ?? 0

const availableIn = (set?: ReplicaSet): number => set?.status?.availableReplicas ?? 0

export const sum = (sets: readonly ReplicaSet[], count: (set: ReplicaSet) => number | undefined): number =>
  sets.reduce((total, set) => total + (count(set) ?? 0), 0)

export const allOf = ({ current, old }: Sets): ReplicaSet[] => (current ? [...old, current] : old)

export const isRolling = ({ spec }: Deployment): boolean => spec?.strategy?.type !== 'Recreate'

/** The most pods that may exist during a rollout, and the fewest that must be available. */
export function boundsOf(deployment: Deployment): { most: number; fewest: number } {
  const wanted = sizeOf(deployment)
  if (!isRolling(deployment)) return { most: wanted, fewest: wanted }
  const { maxSurge = 0, maxUnavailable = 0 } = deployment.spec?.strategy?.rollingUpdate ?? {}
  const podsFor = (limit: number | string) =>
    typeof limit === 'number' ? limit : (parseInt(limit) * wanted) / 100
  const surge = Math.ceil(podsFor(maxSurge))
  // With no room on either side, the rollout could never start.
  const unavailable = Math.floor(podsFor(maxUnavailable)) || Number(surge === 0)
  return { most: wanted + surge, fewest: Math.max(0, wanted - unavailable) }
}

/** The size that the surge allows the current ReplicaSet. */
export function grownSize(deployment: Deployment, sets: Sets): number {
  if (!isRolling(deployment)) return sizeOf(deployment)
  const room = Math.max(0, boundsOf(deployment).most - sum(allOf(sets), sizeOf))
  return Math.min(sizeOf(deployment), sizeOf(sets.current) + room)
}

/** One step of a rolling update. The current ReplicaSet grows if it can, and otherwise the old ones shrink. */
export function rollingStep(deployment: Deployment, current: ReplicaSet, old: ReplicaSet[]): Sizes {
  const grown = grownSize(deployment, { current, old })
  if (grown !== sizeOf(current)) return new Map([[current, grown]])

  const { fewest } = boundsOf(deployment)
  const sizes: Sizes = new Map(old.map((set) => [set, sizeOf(set)]))
  function shrink(budget: number, floorOf: (set: ReplicaSet) => number): void {
    for (const [set, size] of sizes) {
      const cut = Math.max(0, Math.min(budget, size - floorOf(set)))
      sizes.set(set, size - cut)
      budget -= cut
    }
  }
  const spare = sum(old, sizeOf) + availableIn(current) - fewest
  // Pods that are not available go first, since that costs nothing.
  shrink(spare, availableIn)
  // A status may still count pods that its ReplicaSet has been told to delete.
  const available = sum([...old, current], (set) => Math.min(availableIn(set), sizeOf(set)))
  shrink(available - fewest, () => 0)
  return sizes
}

/** Whether `spec.replicas` has changed since the ReplicaSets were last sized. */
export const wasScaled = (deployment: Deployment, sets: Sets): boolean =>
  allOf(sets).some((set) => {
    const desired = set.metadata.annotations?.[desiredAnnotation]
    return sizeOf(set) > 0 && desired !== undefined && Number(desired) !== sizeOf(deployment)
  })

/** Follows `spec.replicas` without going on with the rollout. Several ReplicaSets keep their proportions. */
export function scalingStep(deployment: Deployment, sets: Sets): Sizes {
  const wanted = sizeOf(deployment)
  const { current, old } = sets
  const active = allOf(sets).filter((set) => sizeOf(set) > 0)
  if (active.length <= 1) {
    const only = active[0] ?? current ?? old.at(-1)
    return new Map(only && [[only, wanted]])
  }
  const isSizedForIt = Number(current?.metadata.annotations?.[desiredAnnotation]) === wanted
  if (isSizedForIt && sizeOf(current) === wanted && availableIn(current) === wanted)
    return new Map(old.map((set) => [set, 0]))
  if (!isRolling(deployment)) return new Map()

  const total = wanted > 0 ? boundsOf(deployment).most : 0
  let left = total - sum(active, sizeOf)
  // Among equals, the newer one grows and the older one shrinks.
  active.sort((a, b) => sizeOf(b) - sizeOf(a) || (left > 0 ? oldestFirst(b, a) : oldestFirst(a, b)))
  const changes = active.map((set) => {
    const earlierTotal =
      Number(set.metadata.annotations?.[maxAnnotation]) || deployment.status?.replicas || total
    const share = total > 0 ? Math.round((sizeOf(set) * total) / earlierTotal) - sizeOf(set) : -sizeOf(set)
    const change = left === 0 ? 0 : left > 0 ? Math.min(share, left) : Math.max(share, left)
    left -= change
    return change
  })
  return new Map(
    active.map((set, index) => [
      set,
      Math.max(0, sizeOf(set) + (changes[index] ?? 0) + (index === 0 ? left : 0)),
    ]),
  )
}
