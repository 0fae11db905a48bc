import { isLargeInteger } from './large-integer.js'

/** A JSON object. */
export type Fields = Record<string, unknown>

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !isLargeInteger(value)

export const isList = (value: unknown): value is unknown[] => Array.isArray(value)

/** A top-level field that the type of `object` does not name. */
export const fieldOf = (object: object, name: string): unknown => (object as Fields)[name]

/** A deep copy as JSON would make it: no `undefined` fields, and dates as text. Far faster than `structuredClone`. */
export function clone<T>(value: T): T {
  if (typeof value !== 'object' || value === null || isLargeInteger(value)) return value
  if (isList(value)) return value.map(clone) as T
  if (value instanceof Date) return value.toJSON() as T
  const copy: Fields = {}
  for (const name of Object.keys(value)) {
    const field = fieldOf(value, name)
    if (field !== undefined) put(copy, name, clone(field))
  }
  return copy as T
}

/** Sets a field. `__proto__` is a legal ConfigMap key, and plain assignment would take it as a change of prototype. */
export function put(fields: Fields, name: string, value: unknown): void {
  if (name !== '__proto__') fields[name] = value
  else Object.defineProperty(fields, name, { value, enumerable: true, writable: true, configurable: true })
}

/** A field that is the object's own, and not `constructor` or the like. */
export const own = (fields: object, name: string): unknown =>
  Object.hasOwn(fields, name) ? fieldOf(fields, name) : undefined

/** The value at a path of field names, if there is one. */
export const valueAt = (object: unknown, path: readonly string[]): unknown =>
  path.reduce((value, name) => (isFields(value) ? own(value, name) : undefined), object)

/** Whether two values are the same JSON. An `undefined` field counts as absent. */
export function equal(a: unknown, b: unknown): boolean {
  if (a === b) return true
  if (isList(a)) return isList(b) && a.length === b.length && a.every((item, index) => equal(item, b[index]))
  if (!isFields(a) || !isFields(b)) return storedAlike(a, b)
  return (
    Object.keys(a).every((name) => equal(a[name], own(b, name))) &&
    Object.keys(b).every((name) => b[name] === undefined || Object.hasOwn(a, name))
  )
}

/** Half of a character is stored as U+FFFD, and an integer as its digits, whatever its type here. */
function storedAlike(a: unknown, b: unknown): boolean {
  if (typeof a === 'string' && typeof b === 'string') return a.toWellFormed() === b.toWellFormed()
  return isInteger(a) && isInteger(b) && String(a) === String(b)
}

const isInteger = (value: unknown): boolean =>
  Number.isInteger(value) || typeof value === 'bigint' || isLargeInteger(value)

/** Replaces with null each map or list that lies inside `levels` others. Returns whether there was one. */
export function cutBelow(value: object, levels: number): boolean {
  let isCut = false
  for (const name in value) {
    const part = fieldOf(value, name)
    if (typeof part !== 'object' || part === null || isLargeInteger(part)) continue
    if (levels > 1) isCut = cutBelow(part, levels - 1) || isCut
    else isCut = Reflect.set(value, name, null)
  }
  return isCut
}

/** A JSON merge patch: objects merge, `null` removes a field, and a list is replaced whole. */
export type MergePatch<T> = T extends readonly unknown[]
  ? T
  : T extends object
    ? { [K in keyof T]?: MergePatch<T[K]> | null }
    : T

/** Applies a merge patch (RFC 7386), leaving both arguments as they were. */
export function merge(target: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch
  const merged: Fields = isFields(target) ? { ...target } : {}
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) delete merged[name]
    else if (value !== undefined) put(merged, name, merge(own(merged, name), value))
  }
  return merged
}

/** The smallest merge patch that turns `before` into `after`. */
export function difference(before: object, after: object): Fields {
  const patch: Fields = {}
  for (const name of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const [was, now] = [own(before, name), own(after, name)]
    if (was === now) continue
    const inner = isFields(was) && isFields(now) ? difference(was, now) : undefined
    if (inner ? Object.keys(inner).length > 0 : !equal(was, now)) put(patch, name, inner ?? now ?? null)
  }
  return patch
}
