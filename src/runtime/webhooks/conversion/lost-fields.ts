// What a round trip through another version would change, and how to put it back.
import { equal, isFields, own, put, type Fields } from '../../../kube/json.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'
import { fieldSchema, itemsByKey, listMapKeys } from './schema.js'

/** The fields in which the result of a round trip differs from the original, as each has them. */
export interface Loss {
  converted?: unknown
  original?: unknown
}

export type Path = (string | number)[]

const keysOf = <K>(...all: Iterable<K>[]): K[] => [...new Set(all.flatMap((keys) => [...keys]))]

/** Leaves out what the two have in common. Items of a keyed list keep their keys, which gives their order too. */
export function lossBetween(
  converted: unknown,
  original: unknown,
  schema: OpenApiSchema | undefined,
  keep: string[] = [],
): Loss {
  const [before, after] = [itemsByKey(original, schema), itemsByKey(converted, schema)]
  if (before && after) {
    const lossOf = (key: string): Loss =>
      lossBetween(after.get(key), before.get(key), schema?.items, listMapKeys(schema))
    return {
      converted: [...after.keys()].map((key) => lossOf(key).converted),
      original: [...before.keys()].map((key) => lossOf(key).original),
    }
  }
  if (!isFields(converted) || !isFields(original)) return { converted, original }
  const loss = { converted: {}, original: {} }
  for (const name of keysOf(Object.keys(converted), Object.keys(original))) {
    if (equal(own(converted, name), own(original, name)) && !keep.includes(name)) continue
    const inner = lossBetween(own(converted, name), own(original, name), fieldSchema(schema, name))
    put(loss.converted, name, inner.converted)
    put(loss.original, name, inner.original)
  }
  return loss
}

/**
 * Puts the original back wherever `current` is still what the round trip gave, so that a later edit wins.
 * `allows` is asked about each value, in the same order every time.
 */
export function restore(
  current: unknown,
  { converted, original }: Loss,
  schema: OpenApiSchema | undefined,
  allows: (path: Path) => boolean,
  path: Path = [],
): unknown {
  const [now, after, before] = [current, converted ?? [], original].map((list) => itemsByKey(list, schema))
  if (now && after && before) {
    const isSameOrder = equal([...now.keys()], [...after.keys()])
    const items: unknown[] = []
    for (const key of keysOf(isSameOrder ? before.keys() : [], now.keys(), before.keys())) {
      const loss = { converted: after.get(key), original: before.get(key) }
      const item = restore(now.get(key), loss, schema?.items, allows, [...path, items.length])
      if (item !== undefined) items.push(item)
    }
    return items
  }
  const base = converted ?? {}
  if (isFields(current) && isFields(base) && isFields(original)) {
    const fields: Fields = { ...current }
    for (const name of keysOf(Object.keys(base), Object.keys(original))) {
      const loss = { converted: own(base, name), original: own(original, name) }
      put(fields, name, restore(own(current, name), loss, fieldSchema(schema, name), allows, [...path, name]))
    }
    return fields
  }
  return equal(current, converted) && !equal(current, original) && allows(path) ? original : current
}
