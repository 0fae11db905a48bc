import type { KubeObject, Manifest } from '../../kube/kind.js'
import { ownedFields } from '../managed-fields/trim.js'
import { appliedByPrefix } from '../ownership/marks.js'
import { keyAmong, ownerOf } from '../ownership/record.js'
import { applyIfChanged, digestOf, isUpToDate, type Apply } from '../write/apply.js'
import type { Attempt } from '../write/write.js'
import { adoptionFix, belongsTo, hasContent, holderOf, nameTaken } from './belonging.js'
import type { ChildScope } from './scope.js'
import { nextHolder, noteApplied } from './shared-targets.js'
import { annotated, applyRecord } from './with-owner.js'

/**
 * Applies with `{ owner: false }`. All objects of a controller share its field manager, so two that applied different
 * content to one target would undo each other for ever. An annotation on the target therefore names its holder, the
 * object that last changed it, and others may only apply the same content.
 */
export async function applyUnowned(
  scope: ChildScope,
  attempt: Attempt,
  apply: Apply,
  adopt: boolean,
): Promise<KubeObject> {
  const { reconciled, identity } = scope
  const { current, manifest } = apply
  if (current && !mayWrite(scope, current, manifest, adopt))
    throw nameTaken(scope, attempt.kind, current, adoptionFix)

  const holder = current && holderOf(scope, current)
  // An apply of nothing but a name, as for a Namespace, takes over nothing that exists.
  const takesNothing = current && !holder && isBare(manifest)
  const heldBy = (key: string | undefined): Apply =>
    key && !takesNothing
      ? { ...apply, manifest: annotated(manifest, appliedByPrefix + identity.name, key) }
      : apply
  const content = digestOf(manifest)

  let stored: KubeObject
  if (holder === reconciled.key || !current || isUpToDate(attempt, heldBy(holder))) {
    stored = await applyIfChanged(attempt, heldBy(current ? holder : reconciled.key))
  } else {
    // Two objects that both found the target free would otherwise both take it.
    const guard = { ...apply.guard, resourceVersion: current.metadata.resourceVersion }
    stored = await applyIfChanged(attempt, { ...heldBy(nextHolder(scope, attempt, holder, content)), guard })
  }
  noteApplied(scope, attempt, content)
  // A former child may have its record under another field manager.
  return ownerOf(stored)?.record && belongsTo(reconciled, stored)
    ? applyRecord(attempt, stored, undefined)
    : stored
}

function mayWrite(scope: ChildScope, current: KubeObject, manifest: Manifest, adopt: boolean): boolean {
  const { reconciled, fieldManager } = scope
  const owner = ownerOf(current)
  const owned = ownedFields(current, fieldManager)
  if (!owner) return adopt || owned !== undefined || isBare(manifest)
  if (belongsTo(reconciled, current)) return true
  const isOfOurKind = keyAmong(reconciled.kind, owner) !== undefined
  if (owner.link === 'reference') {
    // Under the same field manager, this apply would strip another object's child of its owner reference.
    const stripsOwner =
      isOfOurKind &&
      owned?.['f:metadata']?.['f:ownerReferences'] !== undefined &&
      !manifest.metadata.ownerReferences?.some(({ uid }) => uid === owner.uid)
    return adopt && !stripsOwner
  }
  // A record that someone has put on our target does not take it from us.
  if (owned && holderOf(scope, current)) return true
  return owner.link === 'none' ? adopt || (!owned && isBare(manifest)) : adopt && !isOfOurKind
}

const isBare = (manifest: Manifest): boolean =>
  !hasContent(manifest) &&
  Object.keys(manifest.metadata).every((field) => field === 'name' || field === 'namespace')
