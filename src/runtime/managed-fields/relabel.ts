import type { ManagedFieldsEntry } from '../../kube/kind.js'
import { union } from './extract.js'

/** Moves the entries of old versions to the apiVersion `to`. Those that then have one writer and version are merged. */
export function relabel(
  entries: ManagedFieldsEntry[],
  isOld: (apiVersion?: string) => boolean,
  to: string,
): ManagedFieldsEntry[] {
  const byWriter = new Map<string, ManagedFieldsEntry>()
  for (const entry of entries) {
    const { manager, operation, subresource = '', fieldsV1 = {} } = entry
    const apiVersion = isOld(entry.apiVersion) ? to : entry.apiVersion
    const key = JSON.stringify([manager, operation, subresource, apiVersion])
    byWriter.set(key, { ...entry, apiVersion, fieldsV1: union(byWriter.get(key)?.fieldsV1 ?? {}, fieldsV1) })
  }
  return [...byWriter.values()]
}
