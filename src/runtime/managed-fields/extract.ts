import { isFields, isList, own, put, type Fields } from '../../kube/json.js'
import type { FieldSet } from '../../kube/kind.js'
import { OwnedItems } from './owned-items.js'

/** The part of `live` that a field manager owns. To apply it would change nothing. */
export function extract(live: unknown, owned: FieldSet): unknown {
  const steps = Object.entries(owned).filter(([step]) => step !== '.')
  if (steps.length === 0) return '.' in owned && isFields(live) ? {} : live
  if (isList(live)) {
    return live.flatMap((item) => {
      const inner = OwnedItems.in(owned).ofStored(item)?.inner
      return inner ? [extract(item, inner)] : []
    })
  }
  if (!isFields(live)) return live
  const fields: Fields = {}
  for (const [step, inner] of steps) put(fields, step.slice(2), extract(own(live, step.slice(2)), inner))
  return fields
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const both = { ...a }
  for (const [step, inner] of Object.entries(b)) both[step] = union(a[step] ?? {}, inner)
  return both
}
