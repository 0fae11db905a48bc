import type { ManagedFieldsEntry } from '../../kube/kind.js'
import { union } from './extract.js'

/** Moves the entries of old versions to the apiVersion `to`. */
export const relabel = (
  entries: ManagedFieldsEntry[],
  isOld: (apiVersion?: string) => boolean,
  to: string,
): ManagedFieldsEntry[] =>
  merged(entries.map((entry) => (isOld(entry.apiVersion) ? { ...entry, apiVersion: to } : entry)))

/** Merges the entries that the server takes for one writer. It tells applies apart by name, and updates by version too. */
export function merged(entries: ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const byWriter = new Map<string, ManagedFieldsEntry>()
  for (const entry of entries) {
    const { manager, operation, apiVersion, subresource = '', fieldsV1 = {} } = entry
    const key = JSON.stringify([manager, operation, subresource, operation === 'Apply' || apiVersion])
    byWriter.set(key, { ...entry, fieldsV1: union(byWriter.get(key)?.fieldsV1 ?? {}, fieldsV1) })
  }
  return [...byWriter.values()]
}
