// After another history, the same things may have other numbers in their names, and stand elsewhere in their lists.
import { fakesKind } from '../scenario/ignore.js'
import type { Difference } from './differences.js'
import type { Flat, FlatState } from './flatten.js'
import { normalize, withoutNumbers } from './words.js'

/** A text of the expected state, and the one that stands in its place. */
export type Replacement = readonly [expected: string, actual: string]

/** Gives each object the key of the expected one that it is most like, if their names differ only in numbers. */
export function aligned(expected: FlatState, actual: FlatState): { state: FlatState; names: Replacement[] } {
  const state = new Map(actual)
  const names: Replacement[] = []
  for (const [key, wanted] of expected) {
    const distanceTo = (flat: Flat | undefined): number => (flat ? distance(wanted, flat) : Infinity)
    const [closest] = [...state]
      .filter(([other]) => !expected.has(other) && withoutNumbers(other) === withoutNumbers(key))
      .sort(([, a], [, b]) => distanceTo(a) - distanceTo(b))
    const own = state.get(key)
    if (!closest || distanceTo(closest[1]) >= distanceTo(own)) continue
    state.set(key, closest[1])
    if (own) state.set(closest[0], own)
    else state.delete(closest[0])
    names.push(...namesOf(wanted, closest[1]))
  }
  return { state, names }
}

function namesOf(expected: Flat, actual: Flat): Replacement[] {
  const [one = '', other = ''] = [expected, actual].map(({ object }) => object?.metadata.name)
  const numberIn = (name: string): string => /\d+(?!.*\d)/.exec(name)?.[0] ?? name
  return [
    [one, other],
    [numberIn(one), numberIn(other)],
  ]
}

function distance(expected: Flat, actual: Flat): number {
  const names = namesOf(expected, actual)
  return [...new Set([...expected.fields.keys(), ...actual.fields.keys()])].filter((path) => {
    const [wanted, found] = [expected.fields.get(path), actual.fields.get(path)]
    return wanted !== found && !names.some(([name, other]) => wanted?.replaceAll(name, other) === found)
  }).length
}

export const isInList = (path = ''): boolean => /(^|\.)\d+(\.|$)/.test(path)

/** A path that is the same for every item of a list. A fake's keys are often ids, so they count as items. */
export const placeOf = (kind: string, path: string): string =>
  kind === fakesKind ? withoutNumbers(path) : path.replace(/(?<=\.)\d+(?=\.|$)/g, '#')

/** How often an object has a value at a place. */
export function countAt(flat: Flat | undefined, path: string, value: string): number {
  if (!flat) return 0
  const [place, wanted] = [placeOf(flat.kind, path), normalize(value)]
  return [...flat.fields].filter(
    ([at, each]) => normalize(each) === wanted && placeOf(flat.kind, at) === place,
  ).length
}

/** What is left of a difference if the order of items does not count. */
export function despiteOrder(difference: Difference): Difference[] {
  const { path, expected, actual } = difference
  if (path === undefined) return [difference]
  const surplusOf = (value = ''): number => countAt(actual, path, value) - countAt(expected, path, value)
  const wanted = surplusOf(difference.wanted) < 0 ? difference.wanted : undefined
  const found = surplusOf(difference.found) > 0 ? difference.found : undefined
  return wanted === undefined && found === undefined ? [] : [{ ...difference, wanted, found }]
}
