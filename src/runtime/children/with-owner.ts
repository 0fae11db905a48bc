// Puts the reconciled object's reference, marks and record on a child.
import { messageOf } from '../../base/usage-error.js'
import { classifyError } from '../../failure/classify.js'
import {
  controllerOf,
  keyOf,
  type Address,
  type KubeObject,
  type Manifest,
  type OwnerReference,
} from '../../kube/kind.js'
import { managerPrefix, ownedFields } from '../managed-fields/trim.js'
import * as marks from '../ownership/marks.js'
import { ownerOf, recordText, type Link, type OwnerRecord } from '../ownership/record.js'
import { applyIfChanged, asConflictIfReplaced } from '../write/apply.js'
import type { ReconciledObject } from '../write/reconciled-object.js'
import type { ClientScope, Stored } from '../write/scope.js'
import { addressIn, write, type Attempt } from '../write/write.js'
import { withoutCopiedMarks } from './copied-marks.js'
import type { ChildScope } from './scope.js'

/** Owns nothing but records, so that writing one changes no other field. No controller's name has a colon. */
const recordManager = `${managerPrefix}owner:record`

/** In a foreground deletion the garbage collector deletes whatever names the owner, even a Job that its cleanup needs. */
export function linkNow({ reconciled }: ClientScope, link: Link, current: KubeObject | undefined): Link {
  if (link !== 'reference' || !reconciled.require().metadata.deletionTimestamp) return link
  return !current || ownerOf(current)?.link === 'cleanup' ? 'cleanup' : link
}

/** The record for a child of the reconciled object. `stored` is that child, if it exists. */
export function recordFor(
  { reconciled, identity }: ClientScope,
  address: Address,
  link: Link,
  stored: KubeObject | undefined,
): OwnerRecord {
  const owner = stored && ownerOf(stored)
  const { uid, namespace } = reconciled.require().metadata
  return {
    owner: marks.ownerMark(reconciled.kind, reconciled.address),
    uid,
    ...identity.signature(owner?.record),
    link,
    elsewhere: (namespace !== undefined && address.namespace !== namespace) || undefined,
    child: link === 'label' || link === 'cleanup' ? stored?.metadata.uid : undefined,
    job: owner?.isJobRun || undefined,
  }
}

export function referenceTo(owner: ReconciledObject): OwnerReference {
  const { name, uid } = owner.require().metadata
  const { apiVersion, kind } = owner.kind
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }
}

/** The manifest with this record, and with the reference or the marks that its link calls for. */
export function withOwner(
  scope: ClientScope,
  manifest: Manifest,
  record: OwnerRecord,
  stored?: KubeObject,
): Manifest {
  const { reconciled } = scope
  const { link = 'reference' } = record
  const metadata = { annotations: undefined, ownerReferences: undefined, ...manifest.metadata }
  const ours: Record<string, string> = {}
  const text = recordText(record)
  if (!stored || !isKeptApart(scope, stored, text)) ours[marks.recordAnnotation] = text
  if (link === 'reference') {
    const reference = referenceTo(reconciled)
    metadata.ownerReferences = [
      ...(metadata.ownerReferences ?? []).filter(({ uid }) => uid !== reference.uid),
      reference,
    ]
  } else if (link !== 'none') {
    metadata.labels = { ...metadata.labels, ...marks.ownerLabels(reconciled.kind, reconciled.address) }
    if (link !== 'cleanup') ours[marks.ownerAnnotation] = record.owner
    if (link === 'retained') ours[marks.retainAnnotation] = 'true'
  }
  metadata.annotations = unlessEmpty(Object.assign({}, metadata.annotations, ours))
  return { ...manifest, metadata }
}

/** Whether the child has this record under another field manager, so that to apply it too would only cost a write. */
const isKeptApart = ({ fieldManager }: ClientScope, child: KubeObject, text: string): boolean =>
  child.metadata.annotations?.[marks.recordAnnotation] === text &&
  !ownedFields(child, fieldManager)?.['f:metadata']?.['f:annotations']?.[`f:${marks.recordAnnotation}`] &&
  ownerOf(child)?.record !== undefined

/** Writes a child's record and nothing else, or with none removes it. `resourceVersion` is a precondition. */
export function applyRecord(
  attempt: Attempt,
  child: KubeObject,
  record: OwnerRecord | undefined,
  resourceVersion?: string,
): Promise<KubeObject> {
  const annotations = record && { [marks.recordAnnotation]: recordText(record) }
  return applyIfChanged(attempt, {
    manifest: { metadata: { annotations } },
    current: child,
    guard: { uid: child.metadata.uid, resourceVersion },
    options: { fieldManager: recordManager, force: true },
  }).catch(asConflictIfReplaced)
}

/** A child that the runtime must delete gets its own uid into its record, which the create could not know. */
export function seal(
  attempt: Attempt,
  child: KubeObject,
  record: OwnerRecord,
): Promise<KubeObject> | KubeObject {
  const needsSeal = (record.link === 'label' || record.link === 'cleanup') && record.child === undefined
  return needsSeal && !attempt.scope.dryRun
    ? applyRecord(attempt, child, { ...record, child: child.metadata.uid })
    : child
}

/**
 * Gives a child this record, unless it has gone or has changed hands since it was read. Resolves to false if the
 * server refuses.
 */
export function rewriteRecord(
  scope: ChildScope,
  { kind, object }: Stored,
  record: OwnerRecord,
): Promise<boolean> {
  const ownership = (child: KubeObject): string =>
    [
      child.metadata.uid,
      controllerOf(child)?.uid,
      child.metadata.annotations?.[marks.recordAnnotation],
    ].join()
  return write(scope, { kind, address: addressIn(object), operation: 'apply' }, async (attempt) => {
    const child = await attempt.read()
    if (child && ownership(child) === ownership(object))
      await applyRecord(attempt, child, record, child.metadata.resourceVersion)
    return true
  }).catch((error: unknown) => tolerate(scope, { kind, object }, error))
}

/**
 * For a write to a child that the user's code did not ask for. A policy may forbid it, or a tenant may have made an
 * object that cannot take it, and neither may stall the owner.
 */
export function tolerate({ deps }: ChildScope, { kind, object }: Stored, error: unknown): false {
  if (classifyError(error) !== 'Terminal') throw error
  deps.warnings.warn(
    { error: messageOf(error) },
    `Cannot record the owner of ${kind.kind} ${keyOf(object.metadata)}. Allow the controller to change its metadata.`,
  )
  return false
}

/** Undoes {@link withOwner}, for any link. */
export function withoutOwner({ kind, address }: ReconciledObject, manifest: Manifest): Manifest {
  const { labels = {}, ownerReferences, ...metadata } = withoutCopiedMarks(manifest).metadata
  const ownerLabels = marks.ownerLabels(kind, address)
  const others = ownerReferences?.filter(({ controller }) => !controller)
  return {
    ...manifest,
    metadata: {
      ...metadata,
      labels: unlessEmpty(
        Object.fromEntries(Object.entries(labels).filter(([name]) => !(name in ownerLabels))),
      ),
      ownerReferences: others?.length ? others : undefined,
    },
  }
}

const unlessEmpty = <T extends object>(values: T): T | undefined =>
  Object.keys(values).length > 0 ? values : undefined

export const annotated = (manifest: Manifest, name: string, value: string): Manifest => ({
  ...manifest,
  metadata: { ...manifest.metadata, annotations: { ...manifest.metadata.annotations, [name]: value } },
})
