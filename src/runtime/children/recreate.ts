import { hasReason } from '../../failure/api-error.js'
import { classifyError } from '../../failure/classify.js'
import { PlannedWait, TerminalError } from '../../failure/errors.js'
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
import { withoutRepeatedKeys } from '../write/repeated-keys.js'
import type { Attempt } from '../write/write.js'
import { canChangeInPlace, createAsDryRun } from './immutable.js'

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

interface Replacement {
  replacement: Manifest
  /** Why the child could not be updated. */
  refusal: unknown
  recreate: ChildOptions['recreate']
  save: () => Promise<void>
}

/**
 * Deletes a child so that `replacement` can be made, and throws unless it is gone. It deletes nothing unless the
 * server would accept the replacement, but not as an update, and `save` has succeeded.
 */
export async function deleteForReplacement(
  attempt: Attempt,
  current: KubeObject,
  { replacement: given, refusal, recreate, save }: Replacement,
): Promise<void> {
  const { scope, kind, address } = attempt
  const replacement = await asApplied(attempt, given)
  await createAsDryRun(attempt, replacement, current, address).catch((error: unknown) => {
    // The server looks at the name last, after validation and admission.
    if (!hasReason(error, 'AlreadyExists')) throw error
  })
  if (await canChangeInPlace(attempt, current, replacement)) throw refusal
  checkDeletion(current, recreate)
  if (scope.dryRun) return
  await requireCurrentOwner(scope)
  await save()
  // With the precondition, the values that were saved are the last that the child had.
  const { resourceVersion } = current.metadata
  const propagation = recreate === 'orphan' ? 'Orphan' : 'Background'
  if (await attempt.delete(current, { propagation, resourceVersion }))
    throw new PlannedWait(`${kind.kind} ${keyOf(address)} is being deleted, so that it can be made again`)
}

/** The replacement will be applied, and so may repeat a key where a create may not, as in `volumes`. */
async function asApplied(attempt: Attempt, manifest: Manifest): Promise<Manifest> {
  const { scope, kind, address } = attempt
  const named = { ...manifest, metadata: { ...manifest.metadata, ...address } }
  const merged = await scope.dryRunClient
    .apply(kind, named, { fieldManager: scope.fieldManager, force: true })
    .then(
      () => undefined,
      (refusal: unknown) => {
        if (classifyError(refusal) === 'Transient') throw refusal
        return withoutRepeatedKeys(named, refusal)
      },
    )
  return merged ? asApplied(attempt, merged) : manifest
}
