// The list in `metadata.managedFields`.
import type { ManagedFieldsEntry } from '../../../../kube/kind.js'
import { isEmpty } from '../sharing.js'
import { parsePaths, union } from './field-set.js'

export type Entry = ManagedFieldsEntry & { fieldsType?: string }

/** One who applies is the same in every version. One who updates has an entry for each. */
export const isSameManager = (a: Entry, b: Entry): boolean =>
  a.manager === b.manager &&
  a.operation === b.operation &&
  a.subresource === b.subresource &&
  (a.operation === 'Apply' || a.apiVersion === b.apiVersion)

/** Of two entries for one manager, the server reads the later. */
export const distinct = (entries: readonly Entry[]): Entry[] =>
  entries.filter((entry, index) => entries.findLastIndex((each) => isSameManager(each, entry)) === index)

const order = (a = '', b = ''): number => (a < b ? -1 : a > b ? 1 : 0)

export const sorted = (entries: Entry[]): Entry[] =>
  entries.sort(
    (a, b) =>
      order(a.operation, b.operation) ||
      order(a.time, b.time) ||
      order(a.manager, b.manager) ||
      order(a.apiVersion, b.apiVersion) ||
      order(a.subresource, b.subresource),
  )

/** The entries that a client wrote, or `undefined` if the server keeps its own instead. */
export function rewritten(decoded: Entry[]): Entry[] | undefined {
  if (decoded.length <= 1 && isEmpty(decoded[0] ?? {})) return []
  const isValid = ({ operation, apiVersion, fieldsType }: Entry): boolean =>
    (operation === 'Apply' || operation === 'Update') && apiVersion !== undefined && fieldsType === 'FieldsV1'
  if (!decoded.every(isValid)) return undefined
  try {
    return distinct(decoded.map((entry) => ({ ...entry, fieldsV1: parsePaths(entry.fieldsV1 ?? {}) })))
  } catch (error) {
    if (error instanceof SyntaxError) return undefined
    throw error
  }
}

const mostUpdaters = 10

/** Beyond ten entries of updates, the oldest of each version are joined into one. */
export function capped(entries: Entry[]): Entry[] {
  if (entries.length <= mostUpdaters) return entries
  // Here the server compares names as JSON, in which one with a subresource comes first.
  const nameOf = ({ manager, apiVersion, subresource }: Entry) =>
    JSON.stringify({ manager, apiVersion, subresource })
  const updates = entries
    .filter(({ operation }) => operation === 'Update')
    .sort((a, b) => order(a.time, b.time) || order(nameOf(a), nameOf(b)))
  const kept = new Set(entries)
  const oldest = new Map<string | undefined, Entry>()
  let excess = updates.length - mostUpdaters
  for (const entry of updates) {
    if (excess <= 0) break
    const first = oldest.get(entry.apiVersion)
    oldest.set(entry.apiVersion, first ?? entry)
    if (!first) continue
    const { apiVersion, time, fieldsType } = entry
    const name = { manager: 'ancient-changes', operation: 'Update', apiVersion }
    const target = [...kept].find((each) => isSameManager(each, name)) ?? first
    kept.delete(target)
    kept.delete(entry)
    // The server loses the joined entry when its own turn comes.
    if (target !== entry)
      kept.add({ ...name, time, fieldsType, fieldsV1: union(target.fieldsV1, entry.fieldsV1) })
    excess--
  }
  return [...kept]
}
