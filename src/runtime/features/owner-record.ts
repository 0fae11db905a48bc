// Keeps each child's reference and record true, also for a child that the user's code no longer asks for.
import { controllerOf, objectId, type KubeObject } from '../../kube/kind.js'
import { isOwnResource } from '../../resource/resource.js'
import type { Change } from '../cache/store.js'
import { holderOf, isChildOf } from '../children/belonging.js'
import { finishCreation } from '../children/create-once.js'
import { wasCreatedOnce } from '../children/creation-record.js'
import { deleteChild } from '../children/delete-child.js'
import type { ChildScope } from '../children/scope.js'
import { recordFor, rewriteRecord, tolerate } from '../children/with-owner.js'
import { ownedFields } from '../managed-fields/trim.js'
import { isUnrecorded, recordAnnotation } from '../ownership/marks.js'
import { keyAmong, ownerOf, type Owner, type OwnerRecord } from '../ownership/record.js'
import type { ControllerDeps } from '../reconcile/deps.js'
import type { Slot } from '../state/key-states.js'
import type { Child, WatchEntry } from '../watches/watches.js'
import { guardedPatch } from '../write/patch.js'
import { read, readReconciledLive } from '../write/reads.js'
import type { Stored } from '../write/scope.js'
import { addressIn } from '../write/write.js'
import { defineFeature } from './registry.js'

/** The records that were seen to vanish from an owner's children, by `objectId`. */
const vanished: Slot<Map<string, Stored & { record: OwnerRecord }>> = {}

defineFeature((deps) => {
  const { config, watches, states, queue } = deps
  if (watches.owned.length === 0) return undefined
  const needsCare = (child: KubeObject, { link, record }: Owner): boolean =>
    isUnrecorded(child) ||
    link === 'cleanup' ||
    (!record && (link === 'reference' || link === 'retained')) ||
    (link === 'reference' && controllerOf(child)?.apiVersion !== config.kind.apiVersion)
  const children = watches.indexChildren(watches.owned, needsCare)
  for (const entry of watches.owned)
    entry.informer.listen({ onChange: (change) => noteIfVanished(deps, entry, change) })

  return {
    // The owner of such a child may have gone.
    start(_, isNew) {
      for (const key of children.ownerKeys())
        if (isNew(key) && !watches.object(key)) queue.add(key, 'startup')
    },

    dependsOn: (entry, _, after) => entry.role === 'owned' && isUnrecorded(after),

    async load({ scope, reconciled: { key } }) {
      const lost = states.get(key, vanished)
      if (lost) await restoreRecords(scope, lost)
      for (const child of children.of(key)) {
        if (isUnrecorded(child.object)) await finishCreation(scope, child)
        if (child.object.metadata.deletionTimestamp) continue
        if (child.owner.link === 'cleanup') await deleteAfterOwner(scope, child)
        else if (isChildOf(scope.reconciled, child.object))
          await bringUpToDate(scope, child).catch((error: unknown) => tolerate(scope, child, error))
      }
    },
  }
})

function noteIfVanished(
  deps: ControllerDeps,
  { kind }: WatchEntry,
  { object, previous, deleted }: Change,
): void {
  const textOn = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[recordAnnotation]
  if (deleted || previous?.metadata.uid !== object.metadata.uid || textOn(previous) === textOn(object)) return
  const before = ownerOf(previous)
  const key = keyAmong(deps.config.kind, before)
  if (!key || !before?.record || !deps.identity.signed(before.record) || !deps.isHeld(key)) return
  if (!hasLost(deps, object, before.record)) return
  const records = deps.states.ensure(key, vanished, () => new Map())
  records.set(objectId(kind, object.metadata), { kind, object, record: before.record })
  deps.queue.wake(key, 'event')
}

/** A child that has passed to another owner, or has become a target with no owner, has not lost its record. */
const hasLost = (deps: Pick<ControllerDeps, 'identity'>, child: KubeObject, record: OwnerRecord): boolean =>
  !ownerOf(child)?.record && (controllerOf(child)?.uid ?? record.uid) === record.uid && !holderOf(deps, child)

async function restoreRecords(
  scope: ChildScope,
  lost: Map<string, Stored & { record: OwnerRecord }>,
): Promise<void> {
  for (const [id, { kind, object, record }] of lost) {
    const now = await read(scope, kind, addressIn(object))
    if (now?.metadata.uid === object.metadata.uid && hasLost(scope, now, record))
      await rewriteRecord(scope, { kind, object: now }, record)
    lost.delete(id)
  }
  scope.states.delete(scope.reconciled.key, vanished)
}

/** Gives a child of an earlier release its record, and has its reference name the version of the owner that we serve. */
async function bringUpToDate(scope: ChildScope, { kind, object, owner }: Child): Promise<void> {
  const { reconciled, identity, fieldManager } = scope
  const isOurs = owner.record
    ? identity.signed(owner.record)
    : ownedFields(object, fieldManager) !== undefined || wasCreatedOnce(scope, kind, object.metadata)
  // The garbage collector cannot look up a version that has been removed. Only one controller may say which is right.
  const { apiVersion } = reconciled.kind
  const isOutdated = owner.link === 'reference' && controllerOf(object)?.apiVersion !== apiVersion
  // This apply also mends `managedFields` that name a removed version, all of which the patch would erase.
  if (isOurs && (isOutdated || !owner.record))
    await rewriteRecord(scope, { kind, object }, recordFor(scope, object.metadata, owner.link, object))
  const isInherited = owner.record
    ? identity.signedBeforeRename(owner.record)
    : isOwnResource(reconciled.kind)
  if (!isOutdated || !(isOurs || isInherited)) return
  await guardedPatch(scope, {
    operation: 'patch',
    kind,
    address: addressIn(object),
    uid: object.metadata.uid,
    patchFor(current) {
      const reference = controllerOf(current)
      if (!reference || reference.uid !== owner.uid || reference.apiVersion === apiVersion) return {}
      const ownerReferences = current.metadata.ownerReferences?.map((each) =>
        each === reference ? { ...each, apiVersion } : each,
      )
      return { metadata: { ownerReferences } }
    },
  })
}

/** Stands in for the garbage collector, for a child that a cleanup made. */
async function deleteAfterOwner(scope: ChildScope, child: Child): Promise<void> {
  const { reconciled } = scope
  const { object, owner } = child
  if (owner.uid === reconciled.current?.metadata.uid) {
    if (owner.record && owner.record.child === undefined)
      await rewriteRecord(scope, child, { ...owner.record, child: object.metadata.uid })
  } else if (owner.isSealed && (await readReconciledLive(scope))?.metadata.uid !== owner.uid)
    await deleteChild(scope, child)
}
