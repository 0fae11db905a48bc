import {
  controllerOf,
  type FieldSet,
  type Kind,
  type KubeObject,
  type ManagedFieldsEntry,
} from '../../kube/kind.js'
import { cutIfTooDeep } from '../../kube/too-deep.js'

/** The start of the field manager's name for every controller. */
export const managerPrefix = 'evenkeel/'

// Objects of one controller nearly all own the same fields, so one copy serves them all.
const shared = new Map<string, ManagedFieldsEntry[]>()
const mostShared = 1000
// The copies outlive their objects, so their size needs a bound too.
const longestShared = 20_000
const noEntries: ManagedFieldsEntry[] = []

/** Stands for the controlling owner's uid in owned fields, which would otherwise make each child's entry unique. */
export const anyOwner = '<owner>'

/**
 * Every object from the server passes through here. This drops other managers' field lists, which are often most of
 * an object. Ours show what an apply would remove.
 */
export function trim<T extends KubeObject>(object: T): T {
  const { metadata } = object
  const ours = metadata.managedFields
    ?.filter(({ manager, operation }) => operation === 'Apply' && manager?.startsWith(managerPrefix))
    .map(({ manager, operation, apiVersion, subresource, fieldsV1 }) => ({
      manager,
      operation,
      apiVersion,
      subresource,
      fieldsV1,
    }))
  if (ours) metadata.managedFields = ours.length === 0 ? noEntries : ours
  cutIfTooDeep(object)
  if (ours?.length) metadata.managedFields = sharedCopy(ours, controllerOf(object)?.uid)
  return object
}

function sharedCopy(entries: ManagedFieldsEntry[], owner: string | undefined): ManagedFieldsEntry[] {
  const whole = JSON.stringify(entries)
  const text = owner ? whole.replace(`\\"uid\\":\\"${owner}\\"`, `\\"uid\\":\\"${anyOwner}\\"`) : whole
  let copy = shared.get(text)
  if (!copy) {
    if (shared.size >= mostShared) shared.clear()
    copy = JSON.parse(text) as ManagedFieldsEntry[]
    if (text.length <= longestShared) shared.set(text, copy)
  }
  return copy
}

/** The fields that a field manager owns by apply, in an object that has been trimmed. */
export const ownedFields = (
  object: KubeObject,
  manager: string,
  subresource?: string,
): FieldSet | undefined => entryOf(object, manager, subresource)?.fieldsV1

/** Whether a field manager last applied through another version, which its entry must stop naming before that is removed. */
export function isOwnedAtOtherVersion(
  kind: Kind,
  object: KubeObject,
  manager: string,
  subresource?: string,
): boolean {
  const { apiVersion = kind.apiVersion } = entryOf(object, manager, subresource) ?? {}
  return apiVersion !== kind.apiVersion
}

const entryOf = (object: KubeObject, manager: string, subresource?: string): ManagedFieldsEntry | undefined =>
  object.metadata.managedFields?.find(
    (entry) => entry.manager === manager && (entry.subresource || undefined) === subresource,
  )
