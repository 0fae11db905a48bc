import { equal, isFields, isList, own, type Fields } from '../../kube/json.js'
import type { FieldSet } from '../../kube/kind.js'
import { OwnedItems } from './owned-items.js'

/**
 * Whether applying `desired` would change nothing: the field manager owns exactly its fields, and they have its values.
 * It may say no when the server has normalised a value, but it never says yes wrongly.
 */
export function isApplied(desired: unknown, live: unknown, owned: FieldSet): boolean {
  const steps = Object.keys(owned).filter((step) => step !== '.')
  // Go leaves zero values out of what it stores.
  if (steps.length === 0) return live === undefined ? isZero(desired) : equal(desired, live)
  if (isFields(desired)) return isFields(live) && fieldsApplied(desired, live, owned, steps)
  return isList(desired) && isList(live) && itemsApplied(desired, live, owned, steps)
}

const isZero = (value: unknown): boolean =>
  !value || ((isFields(value) || isList(value)) && Object.keys(value).length === 0)

function fieldsApplied(desired: Fields, live: Fields, owned: FieldSet, steps: string[]): boolean {
  const nothingDropped = steps.every((step) => step.startsWith('f:') && Object.hasOwn(desired, step.slice(2)))
  return (
    nothingDropped &&
    Object.entries(desired).every(([name, value]) => {
      const inner = owned[`f:${name}`]
      if (inner) return isApplied(value, own(live, name), inner)
      return (value === null || equal(value, [])) && own(live, name) === undefined
    })
  )
}

function itemsApplied(desired: unknown[], live: unknown[], owned: FieldSet, steps: string[]): boolean {
  if (desired.length !== steps.length) return false
  const items = OwnedItems.in(owned)
  // Order matters too: a later environment variable can use an earlier one.
  let position = 0
  for (const stored of live) {
    const item = items.ofStored(stored)
    if (!item) continue
    const wanted = desired[position++]
    if (items.ofDesired(wanted) !== item || !isApplied(wanted, stored, item.inner)) return false
  }
  return position === desired.length
}

/**
 * What `live` holds in each place that `desired` sets. A list is taken whole, and so is a map that is owned as one
 * value, since an entry that has been added to either can be drift.
 */
export function storedValues(desired: unknown, live: unknown, owned: FieldSet | undefined): unknown {
  if (!isFields(desired) || !isFields(live)) return live
  return Object.entries(desired).map(([name, value]) => {
    const inner = owned?.[`f:${name}`]
    return inner && equal(inner, {}) ? own(live, name) : storedValues(value, own(live, name), inner)
  })
}

/** Whether a change, given as a merge patch, reaches any field of `desired`. */
export function touches(change: unknown, desired: unknown): boolean {
  if (!isFields(change) || !isFields(desired)) return true
  return Object.keys(change).some(
    (name) => Object.hasOwn(desired, name) && touches(change[name], desired[name]),
  )
}
