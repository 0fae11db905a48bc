import { controllerOf, type FieldSet, type KubeObject, type ManagedFieldsEntry } from '../../kube/kind.js'

/** The start of the field manager's name for every controller. */
export const managerPrefix = 'evenkeel/'

// Objects of one controller nearly all hold the same fields, so one copy serves them all.
const shared = new Map<string, ManagedFieldsEntry[]>()
const mostShared = 1000
// Stands for the owner's uid, which would otherwise make each child's entry unique.
const anyOwner = '<owner>'

/** Drops other managers' field lists, which are often most of an object. Ours show what an apply would remove. */
export function trim<T extends KubeObject>(object: T): T {
  const { metadata } = object
  if (!metadata.managedFields) return object
  const ours = metadata.managedFields
    .filter(({ manager, operation }) => operation === 'Apply' && manager?.startsWith(managerPrefix))
    .map(({ manager, operation, subresource, fieldsV1 }) => ({ manager, operation, subresource, fieldsV1 }))
  const owner = controllerOf(object)?.uid
  const text = owner
    ? JSON.stringify(ours).replace(`\\"uid\\":\\"${owner}\\"`, `\\"uid\\":\\"${anyOwner}\\"`)
    : JSON.stringify(ours)
  if (!shared.has(text)) {
    if (shared.size >= mostShared) shared.clear()
    shared.set(text, JSON.parse(text) as ManagedFieldsEntry[])
  }
  metadata.managedFields = shared.get(text)
  return object
}

/** The fields that a manager holds by apply, in an object that has been trimmed. */
export function heldFields(object: KubeObject, manager: string, subresource?: string): FieldSet | undefined {
  const held = object.metadata.managedFields?.find(
    (entry) => entry.manager === manager && (entry.subresource || undefined) === subresource,
  )?.fieldsV1
  const owners = held?.['f:metadata']?.['f:ownerReferences']
  if (!owners) return held
  const uid = controllerOf(object)?.uid ?? ''
  const named = Object.entries(owners).map(([step, fields]) => [step.replace(anyOwner, uid), fields] as const)
  return { ...held, 'f:metadata': { ...held['f:metadata'], 'f:ownerReferences': Object.fromEntries(named) } }
}
