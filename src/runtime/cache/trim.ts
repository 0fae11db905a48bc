import type { KubeObject, ManagedFieldsEntry } from '../../kube/kind.js'

/** The start of the field manager's name for every controller. */
export const managerPrefix = 'evenkeel/'

// Objects of one controller nearly all hold the same fields, so one copy serves them all.
const shared = new Map<string, ManagedFieldsEntry[]>()
const mostShared = 1000

/** Drops other managers' field lists, which are often most of an object. Ours show what an apply would remove. */
export function trim<T extends KubeObject>(object: T): T {
  const { metadata } = object
  if (!metadata.managedFields) return object
  const ours = metadata.managedFields
    .filter(({ manager, operation }) => operation === 'Apply' && manager?.startsWith(managerPrefix))
    .map(({ manager, operation, subresource, fieldsV1 }) => ({ manager, operation, subresource, fieldsV1 }))
  const text = JSON.stringify(ours)
  if (!shared.has(text)) {
    if (shared.size >= mostShared) shared.clear()
    shared.set(text, ours)
  }
  metadata.managedFields = shared.get(text)
  return object
}
