import { hasReason } from '../../failure/api-error.js'
import { TerminalError, TransientError } from '../../failure/errors.js'
import { isOfKind, keyOf, sameKind, type Kind, type KubeObject, type Manifest } from '../../kube/kind.js'
import {
  CustomResourceDefinition,
  Namespace,
  PersistentVolume,
  PersistentVolumeClaim,
  StatefulSet,
} from '../../kube/kinds.js'
import type { ChildOptions } from '../define/context-types.js'
import { requireCurrentOwner } from '../write/reads.js'
import type { Attempt } from '../write/write.js'
import { createAsDryRun } from './immutable.js'

const holdersOfData = [PersistentVolumeClaim, PersistentVolume, Namespace, CustomResourceDefinition]

export function checkRecreate(kind: Kind, { retain, owner }: ChildOptions): void {
  const refuse = (problem: string): never => {
    throw new TerminalError(`${problem} Remove recreate, and use a new name when it must be replaced.`)
  }
  if (holdersOfData.some((holder) => sameKind(holder, kind)))
    refuse(`recreate would delete the data that a ${kind.kind} holds.`)
  if (retain) refuse(`recreate would delete a ${kind.kind} that retain is meant to keep.`)
  if (owner === false) refuse(`recreate would delete a ${kind.kind} that is not a child.`)
}

/** Throws if deleting this child would take its claims along. */
function checkDeletion(child: KubeObject, recreate: ChildOptions['recreate']): void {
  const policy = isOfKind(StatefulSet, child) ? child.spec?.persistentVolumeClaimRetentionPolicy : undefined
  if (recreate === 'orphan' || policy?.whenDeleted !== 'Delete') return
  throw new TerminalError(
    `recreate would delete the claims of StatefulSet ${child.metadata.name}, as its retention policy says. Use recreate: 'orphan'.`,
  )
}

/**
 * Deletes a child so that `replacement` can be made, and throws unless it is gone. It deletes nothing unless the
 * server would accept the replacement, and `save` has succeeded.
 */
export async function deleteForReplacement(
  attempt: Attempt,
  current: KubeObject,
  {
    replacement,
    recreate,
    save,
  }: { replacement: Manifest; recreate: ChildOptions['recreate']; save: () => Promise<void> },
): Promise<void> {
  const { scope, kind, address } = attempt
  await createAsDryRun(attempt, replacement, current, address).catch((error: unknown) => {
    // The server looks at the name last, after validation and admission.
    if (!hasReason(error, 'AlreadyExists')) throw error
  })
  checkDeletion(current, recreate)
  if (scope.dryRun) return
  await requireCurrentOwner(scope)
  await save()
  // With the precondition, the values that were saved are the last that the child had.
  const { resourceVersion } = current.metadata
  const propagation = recreate === 'orphan' ? 'Orphan' : 'Background'
  if (await attempt.delete(current, { propagation, resourceVersion }))
    throw new TransientError(`${kind.kind} ${keyOf(address)} is being deleted, so that it can be made again`)
}
