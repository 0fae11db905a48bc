import { TerminalError, TransientError } from '../../failure/errors.js'
import { controllerOf, keyOf, objectId, type KubeObject, type Manifest } from '../../kube/kind.js'
import { ownedFields } from '../managed-fields/trim.js'
import { ownerMarkOf } from '../watches/owner-marks.js'
import { applyIfChanged, digestOf, isUpToDate, type Apply } from './apply.js'
import { adoptionFix, appliedByAnnotation, isBare, isChildOf, nameTaken } from './ownership.js'
import type { ClientScope } from './scope.js'

/**
 * Applies with `{ owner: false }`. All objects of a controller share its field manager, so two that applied different
 * content to one target would undo each other for ever. An annotation on the target therefore names its holder, the
 * object that last changed it, and others may only apply the same content.
 */
export async function applyUnowned(scope: ClientScope, apply: Apply, adopt: boolean): Promise<KubeObject> {
  const { reconciled, sharedTargets, fieldManager } = scope
  const { kind, address, current, manifest } = apply
  if (current && !mayWrite(scope, current, manifest, adopt))
    throw nameTaken(scope, kind, current, adoptionFix)

  const annotation = appliedByAnnotation(fieldManager)
  const heldBy = (key: string | undefined): Apply =>
    key && !isBare(manifest) ? { ...apply, manifest: annotated(manifest, annotation, key) } : apply
  const holder = current?.metadata.annotations?.[annotation]
  const content = digestOf(manifest)

  let stored: KubeObject
  if (holder === reconciled.key || !current || isUpToDate(scope, heldBy(holder))) {
    stored = await applyIfChanged(scope, heldBy(current ? holder : reconciled.key))
  } else {
    // Two objects that both found the target free would otherwise both take it.
    const guard = { ...apply.guard, resourceVersion: current.metadata.resourceVersion }
    stored = await applyIfChanged(scope, { ...heldBy(nextHolder(scope, apply, holder, content)), guard })
  }
  if (!scope.dryRun) sharedTargets.applied(reconciled.key, objectId(kind, address), content)
  return stored
}

function mayWrite(
  { reconciled, watches, fieldManager }: ClientScope,
  current: KubeObject,
  manifest: Manifest,
  adopt: boolean,
): boolean {
  if (isChildOf(reconciled, current)) return true
  if (ownerMarkOf(current)) return adopt && watches.ownerKeyOf(current) === undefined
  const owned = ownedFields(current, fieldManager)
  const reference = controllerOf(current)
  if (!reference) return adopt || owned !== undefined || isBare(manifest)
  // Under the same field manager, this apply would strip another object's child of its owner reference.
  const stripsOwner =
    watches.ownerKeyOf(current) !== undefined &&
    owned?.['f:metadata']?.['f:ownerReferences'] !== undefined &&
    !manifest.metadata.ownerReferences?.some(({ uid }) => uid === reference.uid)
  return adopt && !stripsOwner
}

/** Who holds the target once the reconciled object has changed it. It throws if the holder wants other content. */
function nextHolder(
  { reconciled, watches, sharedTargets, isHeld }: ClientScope,
  { kind, address }: Apply,
  holder: string | undefined,
  content: string,
): string {
  // An object that is being deleted holds nothing, and its cleanup is never refused.
  if (!holder || !isAlive(watches.object(holder)) || !isAlive(reconciled.current)) return reconciled.key
  const target = `${kind.kind} ${keyOf(address)}`
  const other = `${reconciled.kind.kind} ${holder}`
  switch (sharedTargets.ask({ asker: reconciled.key, holder, target: objectId(kind, address) }, content)) {
    case 'same content':
      return holder
    case 'stopped':
      return reconciled.key
    case 'pending': {
      const waiting = `Waiting for a reconcile of ${other}, which last applied ${target}`
      // The answer ends this wait, so there is no need to poll for it.
      if (isHeld(holder)) throw new TransientError(waiting, { retryAfter: '1m' })
      // No answer comes from another replica. The wait ends when the holder applies the same content.
      throw new TransientError(
        `${waiting}, on another replica. If the two want different content, use another name. If it no longer applies that, give the controller sharded: false.`,
      )
    }
    case 'other content':
      throw new TerminalError(
        `${other} has applied other content to ${target}. Use another name, or change only your own fields with ctx.patch.`,
        { reason: 'AppliedByAnother' },
      )
  }
}

const isAlive = (object: KubeObject | undefined): boolean =>
  object !== undefined && !object.metadata.deletionTimestamp

const annotated = (manifest: Manifest, name: string, value: string): Manifest => ({
  ...manifest,
  metadata: { ...manifest.metadata, annotations: { ...manifest.metadata.annotations, [name]: value } },
})
