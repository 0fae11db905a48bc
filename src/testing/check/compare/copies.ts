// A random value cannot be compared between runs, but its copies within one run can.
import { fakesKind } from '../scenario/ignore.js'
import type { FlatState } from './flatten.js'
import { decoded, textOf } from './words.js'

/** Each value of the first field is among those of the second. A field is an object's key and a path. */
export type Copy = readonly [field: string, original: string]

// Shorter values may be equal by chance.
const shortest = 6

/** The fields that hold the same random value in both states, although the value differs between them. */
export function findCopies(
  first: FlatState,
  second: FlatState,
  isRandom: (key: string, path: string) => boolean,
): Copy[] {
  const runs = [first, second].map((state) => valuesIn(state, isRandom))
  const fields = [...(runs[0] ?? [])]
    .filter(([, values]) => values.every((value) => value.length >= shortest))
    .map(([field]) => field)
  return fields
    .flatMap((field) => fields.map((original): Copy => [field, original]))
    .filter((copy) => copy[0] !== copy[1] && runs.every((values) => isIntact(copy, values)))
}

export function brokenCopies(copies: readonly Copy[], state: FlatState): string[] {
  if (copies.length === 0) return []
  const values = valuesIn(state, () => true)
  const broken = copies.filter((copy) => !isIntact(copy, values)).map((copy) => copy.toSorted().join(' and '))
  return [...new Set(broken)].map((fields) => `${fields} differ, and agree when undisturbed`)
}

/** A Secret's value may also be part of another, as a password is of a connection string. */
function isIntact([field, original]: Copy, values: Map<string, string[]>): boolean {
  const mayBePart = /^Secret .*: data\./.test(field)
  const holds = (value: string) => (other: string) => (mayBePart ? other.includes(value) : other === value)
  return values.get(field)?.every((value) => values.get(original)?.some(holds(value)) ?? true) ?? true
}

/** Objects and items that cannot be told apart share one field. */
function valuesIn(state: FlatState, isWanted: (key: string, path: string) => boolean): Map<string, string[]> {
  const values = new Map<string, string[]>()
  for (const [key, { kind, fields }] of state) {
    for (const [path, json] of fields) {
      if (!isWanted(key, path)) continue
      const unordered = kind === fakesKind ? path.replace(/(?<=^|\.)\d+(?=\.|$)/g, '*') : path
      const field = `${key.replace(/ +/, ' ').trim()}: ${unordered}`.replace(/\(\d+\)/g, '')
      const value = kind === 'Secret' && path.startsWith('data.') ? decoded(textOf(json)) : textOf(json)
      values.set(field, [...(values.get(field) ?? []), value])
    }
  }
  return values
}
