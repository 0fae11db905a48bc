import type { FieldSet, Kind, KubeObject, ManagedFieldsEntry } from '../../kube/kind.js'
import { ownerLabels } from '../ownership/marks.js'
import { ownerOf } from '../ownership/record.js'
import { readLiveInTurn, readWhole } from '../write/reads.js'
import type { ClientScope } from '../write/scope.js'
import { hasOurName, holderOf } from './belonging.js'
import { wasCreatedOnce } from './creation-record.js'
import type { ChildScope } from './scope.js'

type EntryTest = (entry: ManagedFieldsEntry) => boolean

/**
 * Whether `object` is a child of the reconciled object, although nothing ties it to that any longer. An orphaning
 * deletion or `kubectl replace` removes an owner reference, and a restore from backup drops it or leaves an old uid in it.
 */
export async function isLostChild(
  scope: ChildScope,
  kind: Kind,
  object: KubeObject,
  showsWeMadeIt: EntryTest,
): Promise<boolean> {
  const { reconciled } = scope
  if (object.metadata.deletionTimestamp) return false
  const owner = ownerOf(object)
  if (!owner) {
    const holder = holderOf(scope, object)
    return holder ? holder === reconciled.key : isFromEarlierRelease(scope, kind, object, showsWeMadeIt)
  }
  if (!hasOurName(reconciled, owner)) return false
  // The runtime deletes what an earlier owner's cleanup made, but not a restored copy of that.
  if (owner.link === 'cleanup') return !owner.isSealed
  if (owner.link !== 'reference') return owner.link === 'none'
  // If we set this reference ourselves, the owner was deleted and made again, and its old children are meant to go.
  return !(await ourEntries(scope, kind, object)).some(
    (entry) => holdsReference(entry, owner.uid) && !isFromBackup(entry, object),
  )
}

/**
 * Up to release 0.2.0 a child had no record, and its `managedFields` name only the controller. So something else
 * must point to this owner: its list of created children, the child's labels, or the child's name.
 */
async function isFromEarlierRelease(
  scope: ChildScope,
  kind: Kind,
  object: KubeObject,
  showsWeMadeIt: EntryTest,
): Promise<boolean> {
  const { kind: ownKind, address } = scope.reconciled
  const { name, labels } = object.metadata
  if (wasCreatedOnce(scope, kind, object.metadata)) return (await ourEntries(scope, kind, object)).length > 0
  const isLabelled = Object.entries(ownerLabels(ownKind, address)).every(
    ([label, value]) => labels?.[label] === value,
  )
  const isNamedAfterOwner = `-${name}-`.includes(`-${address.name}-`)
  return (isLabelled || isNamedAfterOwner) && (await ourEntries(scope, kind, object)).some(showsWeMadeIt)
}

/**
 * Whether the reconciled object may become an owner. The server is asked, because an orphaning deletion can show in
 * the child before it shows in the cached owner, and a child taken back then would be deleted after all.
 */
export async function mayAdopt(scope: ClientScope): Promise<boolean> {
  const { reconciled } = scope
  await readLiveInTurn(scope, reconciled.kind, reconciled.address)
  return !reconciled.require().metadata.deletionTimestamp
}

export const isApply = ({ operation }: ManagedFieldsEntry): boolean => operation === 'Apply'

/** A create and a patch are both recorded as `Update`. But a patch of a stranger's values or metadata adds no content. */
export const addedContent = ({ fieldsV1 = {} }: ManagedFieldsEntry): boolean =>
  Object.entries(fieldsV1).some(
    ([step, inner]) => step !== 'f:metadata' && (Object.keys(inner).length === 0 || addedMapOrItem(inner)),
  )

const addedMapOrItem = (fields: FieldSet): boolean =>
  '.' in fields || Object.values(fields).some(addedMapOrItem)

export const holdsReference = ({ fieldsV1 }: ManagedFieldsEntry, uid: string | undefined): boolean =>
  fieldsV1?.['f:metadata']?.['f:ownerReferences']?.[`k:${JSON.stringify({ uid })}`] !== undefined

/** Whether an entry is older than its object. Both times are in whole seconds, and a create stamps the entry first. */
const isFromBackup = ({ time = '' }: ManagedFieldsEntry, { metadata }: KubeObject): boolean =>
  Date.parse(metadata.creationTimestamp) - Date.parse(time) > 1000

async function ourEntries(scope: ClientScope, kind: Kind, object: KubeObject): Promise<ManagedFieldsEntry[]> {
  const { managedFields = [] } = (await readWhole(scope, kind, object)).metadata
  return managedFields.filter(({ manager, subresource }) => manager === scope.fieldManager && !subresource)
}
