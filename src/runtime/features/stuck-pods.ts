// Deletes a StatefulSet's pod that an earlier spec has broken. Kubernetes would wait for ever for it to be ready.
import { ApiError } from '../../failure/api-error.js'
import { classifyError, isConflict } from '../../failure/classify.js'
import { isOfKind, keyOf, sameKind } from '../../kube/kind.js'
import { Pod, StatefulSet } from '../../kube/kinds.js'
import type { PodsView } from '../../workloads/causes.js'
import { revisionOf } from '../../workloads/pod-owners.js'
import { readinessOf } from '../../workloads/readiness.js'
import { stuckPodsOf, type StuckPod } from '../../workloads/stuck.js'
import { isChildOf } from '../children/belonging.js'
import type { ChildScope } from '../children/scope.js'
import { waitsOf } from '../children/waits.js'
import { readPods } from '../children/workload-reads.js'
import type { Outcome } from '../reconcile/outcome.js'
import type { Reconciliation } from '../reconcile/reconciliation.js'
import type { Slot } from '../state/key-states.js'
import { guardedPatch } from '../write/patch.js'
import { isOwnerCurrent, readLive } from '../write/reads.js'
import { addressIn, write } from '../write/write.js'
import { defineFeature } from './registry.js'

/** For each pod's name, the spec and the revision for which it was last deleted. A pod that comes back as it was is left alone. */
const tried: Slot<Map<string, string>> = {}

defineFeature(({ config: { owns } }) => {
  if (!owns.some(({ kind, ready }) => ready && sameKind(kind, StatefulSet))) return undefined
  return {
    async after(run, outcome) {
      let waitMs = Infinity
      for (const { object } of run.scope.asked.made.values()) {
        // `{ owner: false }` can apply a part of someone else's.
        if (!isOfKind(StatefulSet, object) || !isChildOf(run.reconciled, object)) continue
        if (readinessOf(object).state !== 'Ready')
          waitMs = Math.min(waitMs, (await mend(run, object)) ?? Infinity)
      }
      return noLaterThan(outcome, waitMs)
    },
  }
})

function noLaterThan(outcome: Outcome, afterMs: number): Outcome {
  const { next } = outcome
  const isRequeue = next.on === 'timer' && next.purpose === 'requeue'
  const plannedMs = isRequeue ? next.afterMs : next.on === 'change' ? Infinity : 0
  return afterMs < plannedMs ? { ...outcome, next: { on: 'timer', purpose: 'requeue', afterMs } } : outcome
}

/** Replaces the first stuck pod. If one will count as stuck only later, it resolves to the time until then. */
async function mend(run: Reconciliation, set: StatefulSet): Promise<number | undefined> {
  const { scope, deps, reconciled } = run
  const attempts = scope.states.ensure(reconciled.key, tried, () => new Map())
  const changeOf = (pod: Pod): string => `${set.metadata.uid} ${set.metadata.generation} ${revisionOf(pod)}`
  const firstIn = (view: PodsView): StuckPod | undefined =>
    stuckPodsOf(set, view).find(({ pod }) => attempts.get(keyOf(pod.metadata)) !== changeOf(pod))
  const watched = await waitsOf(deps).ask(scope, set, 'stuck pod', firstIn)
  let stuck = watched?.answer
  if (!watched || !stuck) return undefined
  if (stuck.from <= scope.world.clock.now()) {
    // The watch may not show yet that another pod is going, or that the new revision fails too.
    const pods = await readPods(scope, set)
    stuck = pods && firstIn({ ...watched.view, pods })
    if (!stuck) return undefined
  }
  const waitMs = stuck.from - scope.world.clock.now()
  if (waitMs > 0) return waitMs
  if (await replace(run, set, stuck.pod)) attempts.set(keyOf(stuck.pod.metadata), changeOf(stuck.pod))
  return undefined
}

/** Resolves to whether the server has deleted the pod, or refused to. */
async function replace(
  { scope, deps, reconciled }: Reconciliation,
  set: StatefulSet,
  pod: Pod,
): Promise<boolean> {
  if (!(await isOwnerCurrent(scope))) return false
  // If the spec has been rolled back meanwhile, the pod may be of the present one.
  const { uid, generation } = (await readLive(scope, StatefulSet, addressIn(set)))?.metadata ?? {}
  if (uid !== set.metadata.uid || generation !== set.metadata.generation) return false

  if (!set.spec?.updateStrategy?.rollingUpdate && revisionOf(pod) === set.status?.currentRevision) {
    await setPartition(scope, set)
    return false
  }

  const { name, resourceVersion } = pod.metadata
  const report = (type: 'Normal' | 'Warning', reason: string, what: string): void => {
    const message = `Pod ${name} is stuck with an earlier spec of StatefulSet ${set.metadata.name}, ${what}`
    deps.events.record(scope.fieldManager, reconciled.require(), { type, reason, message })
  }
  try {
    await write(scope, { kind: Pod, address: addressIn(pod) }, (attempt) =>
      attempt.delete(pod, { resourceVersion }),
    )
    report('Normal', 'PodReplaced', 'so it is replaced.')
  } catch (error) {
    // The pod has changed, and may have recovered. The watch will tell.
    if (isConflict(error)) return false
    if (!(error instanceof ApiError) || classifyError(error) !== 'Terminal') throw error
    report('Warning', 'PodNotReplaced', `and cannot be deleted: ${error.message}`)
  }
  return true
}

/**
 * With no partition at all, Kubernetes may make the pod again from the revision that it had. This is the value that
 * it fills in for a strategy with no type. The set's next status then reconciles the owner.
 */
async function setPartition(scope: ChildScope, set: StatefulSet): Promise<void> {
  await guardedPatch(scope, {
    operation: 'patch',
    kind: StatefulSet,
    address: addressIn(set),
    uid: set.metadata.uid,
    patchFor: ({ metadata }) =>
      metadata.generation === set.metadata.generation
        ? { spec: { updateStrategy: { rollingUpdate: { partition: 0 } } } }
        : {},
  })
}
