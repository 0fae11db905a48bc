// Deletes a StatefulSet's pod that an earlier spec has broken. Kubernetes would wait for ever for it to be ready.
import { ApiError } from '../../failure/api-error.js'
import { classifyError, isConflict } from '../../failure/classify.js'
import { isOfKind, keyOf, sameKind } from '../../kube/kind.js'
import { Pod, StatefulSet } from '../../kube/kinds.js'
import { revisionOf } from '../../workloads/pod-owners.js'
import { readinessOf } from '../../workloads/readiness.js'
import { stuckPodsOf } from '../../workloads/stuck.js'
import type { ChildScope } from '../children/scope.js'
import { waitsOf } from '../children/waits.js'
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
      for (const { object } of run.scope.asked.made.values())
        if (isOfKind(StatefulSet, object) && readinessOf(object).state !== 'Ready')
          await replaceStuckPod(run, object)
      return outcome
    },
  }
})

async function replaceStuckPod({ scope, deps, reconciled }: Reconciliation, set: StatefulSet): Promise<void> {
  const attempts = scope.states.ensure(reconciled.key, tried, () => new Map())
  const changeOf = (pod: Pod): string => `${set.metadata.uid} ${set.metadata.generation} ${revisionOf(pod)}`
  const watched = await waitsOf(deps).ask(scope, set, 'stuck pod', (view) =>
    stuckPodsOf(set, view).find((pod) => attempts.get(keyOf(pod.metadata)) !== changeOf(pod)),
  )
  const pod = watched?.answer
  if (!pod || !(await isOwnerCurrent(scope))) return
  // If the spec has been rolled back meanwhile, the pod may be of the present one.
  const { uid, generation } = (await readLive(scope, StatefulSet, addressIn(set)))?.metadata ?? {}
  if (uid !== set.metadata.uid || generation !== set.metadata.generation) return

  if (!set.spec?.updateStrategy?.rollingUpdate && revisionOf(pod) === set.status?.currentRevision)
    return setPartition(scope, set)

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
    if (isConflict(error)) return
    if (!(error instanceof ApiError) || classifyError(error) !== 'Terminal') throw error
    report('Warning', 'PodNotReplaced', `and cannot be deleted: ${error.message}`)
  }
  attempts.set(keyOf(pod.metadata), changeOf(pod))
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
