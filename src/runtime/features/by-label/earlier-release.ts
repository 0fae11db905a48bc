// Release 0.2.0 gave children that are owned by label no record, and their owners no witness.
import { controllerOf, type KubeObject } from '../../../kube/kind.js'
import type { ChildScope } from '../../children/scope.js'
import { childrenFinalizer } from '../../ownership/marks.js'
import { readLive } from '../../write/reads.js'
import { addressIn } from '../../write/write.js'

/** Whether it is certain that the deletion of an owner with no witness was not an orphaning one. */
export async function isKnownToCascade(scope: ChildScope, owner: KubeObject): Promise<boolean> {
  const { finalizers = [], uid } = owner.metadata
  if (finalizers.includes('orphan')) return false
  if (finalizers.includes('foregroundDeletion')) return true
  // That release took its finalizer off an orphaned owner before it recorded anything about the deletion.
  if (finalizers.includes(childrenFinalizer(scope.identity.name)) && scope.deps.status.read(owner).standing)
    return true
  // A child that still has its reference is as good as a witness.
  for (const { kind, informer } of scope.watches.owned) {
    const child = informer.all().find((each) => controllerOf(each)?.uid === uid)
    const stored = child && (await readLive(scope, kind, addressIn(child)))
    if (stored && controllerOf(stored)?.uid === uid) return true
  }
  return false
}
