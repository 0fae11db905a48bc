import type { Flat, FlatState } from './flatten.js'

/** One way in which a state is not the expected one. */
export interface Difference {
  /** The object's key in both states. */
  key: string
  kind: string
  expected: Flat | undefined
  actual: Flat | undefined
  /** Absent if only one state has the object. */
  path?: string
  wanted?: string
  found?: string
}

export function differences(expected: FlatState, actual: FlatState): Difference[] {
  return [...new Set([...expected.keys(), ...actual.keys()])].flatMap((key) => {
    const [before, now] = [expected.get(key), actual.get(key)]
    const object = { key, kind: (before ?? now)?.kind ?? '', expected: before, actual: now }
    if (!before || !now) return object
    return [...new Set([...before.fields.keys(), ...now.fields.keys()])]
      .map((path) => ({ ...object, path, wanted: before.fields.get(path), found: now.fields.get(path) }))
      .filter(({ wanted, found }) => wanted !== found)
  })
}

/** The path with no part masked. */
export const fieldNameOf = ({ expected, actual, path = '' }: Difference): string =>
  actual?.names.get(path) ?? expected?.names.get(path) ?? path

/** It takes no side, since either state may be the wrong one. `other` says where the expected one was seen. */
export function describeDifference(difference: Difference, other = 'when undisturbed'): string {
  const { kind, expected, actual, path, wanted, found } = difference
  const label = (actual ?? expected)?.label
  if (path === undefined) return `${label} ${actual ? `exists, but not ${other}` : 'is missing'}`
  const shown = (value = 'absent') => (value.length > 120 ? `${value.slice(0, 120)}…` : value)
  const field = `${label}: ${fieldNameOf(difference) || 'its state'}`
  const isSecret = kind === 'Secret' && path.startsWith('data.')
  return isSecret ? `${field} differs` : `${field} is ${shown(found)}, and ${shown(wanted)} ${other}`
}
