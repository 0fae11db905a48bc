import { equal, isFields, isList, own } from '../../../../kube/json.js'
import { anyShape, shapeAt, type Shape } from '../shapes.js'
import { isEmpty } from '../sharing.js'
import { leaf, node, stepTo, union, withChild, type Paths } from './field-set.js'

/** What a write did to an object. */
export interface Comparison {
  /** Added, or given another value. */
  changed: Paths
  removed: Paths
}

const unchanged: Comparison = { changed: undefined, removed: undefined }

/** Whether the parts of a value can have owners of their own. */
export const isGranular = (value: unknown, shape: Shape): value is object =>
  isList(value)
    ? shape.keys !== undefined
    : isFields(value) && !shape.atomic && (shape.type === 'map' || shape.type === 'any')

const hasParts = (value: unknown, shape: Shape): boolean => isGranular(value, shape) && !isEmpty(value)

/** `undefined` stands for a value that is absent. */
export function compare(before: unknown, after: unknown, shape: Shape): Comparison {
  if (before === after) return unchanged
  const result: Comparison = { changed: undefined, removed: undefined }
  const [hadParts, hasPartsNow] = [hasParts(before, shape), hasParts(after, shape)]
  if (hadParts || hasPartsNow) (shape.keys ? compareItems : compareFields)(before, after, shape, result)
  if (after === undefined) result.removed = node(true, result.removed)
  else if (before === undefined) result.changed = node(true, result.changed)
  else if (hadParts || hasPartsNow ? isOtherSort(before, after) : !equal(before, after))
    result.changed = node(true, result.changed)
  return result
}

/** A field that takes any value may turn from a map into a scalar. A null counts as an empty map. */
const isOtherSort = (before: unknown, after: unknown): boolean =>
  before !== null && after !== null && isFields(before) !== isFields(after)

function note(result: Comparison, step: string, { changed, removed }: Comparison): void {
  result.changed = withChild(result.changed, step, changed)
  result.removed = withChild(result.removed, step, removed)
}

function compareFields(before: unknown, after: unknown, shape: Shape, result: Comparison): void {
  const [was, now] = [isFields(before) ? before : {}, isFields(after) ? after : {}]
  for (const name in now) {
    const old = own(was, name)
    if (old !== now[name])
      note(result, `f:${name}`, compare(old, now[name], shapeAt(shape, name) ?? anyShape))
  }
  for (const name in was)
    if (!Object.hasOwn(now, name))
      note(result, `f:${name}`, compare(was[name], undefined, shapeAt(shape, name) ?? anyShape))
}

/** A list's items by their step. Only an apply is refused for repeating a key. */
export function itemsByStep(list: unknown, shape: Shape): Map<string, unknown[]> {
  const items = new Map<string, unknown[]>()
  for (const item of isList(list) ? list : []) {
    const step = stepTo(item, shape) ?? ''
    const same = items.get(step)
    if (same) same.push(item)
    else items.set(step, [item])
  }
  return items
}

function compareItems(before: unknown, after: unknown, shape: Shape, result: Comparison): void {
  const [was, now] = [itemsByStep(before, shape), itemsByStep(after, shape)]
  const items = shape.items ?? anyShape
  for (const step of new Set([...now.keys(), ...was.keys()])) {
    const [old = [], current = []] = [was.get(step), now.get(step)]
    if (old.length <= 1 && current.length <= 1) note(result, step, compare(old[0], current[0], items))
    else if (old.length > 1 && current.length > 1)
      note(result, step, { ...unchanged, changed: equal(old, current) ? undefined : leaf })
    // Items that share a key are owned as one value, which replaces a single item or is replaced by it.
    else if (old.length > 1)
      note(result, step, { changed: compare(undefined, current[0], items).changed, removed: leaf })
    else note(result, step, { changed: leaf, removed: compare(old[0], undefined, items).removed })
  }
}

/** The paths that a manager owns by applying this value. */
export function pathsIn(value: unknown, shape: Shape): Paths {
  if (value === null && (shape.keys || (shape.type === 'map' && !shape.atomic))) return undefined
  if (!isGranular(value, shape)) return leaf
  let children: Paths
  if (isFields(value)) {
    for (const name in value) {
      const inner = value[name]
      const paths = pathsIn(inner, shapeAt(shape, name) ?? anyShape)
      const isOwned = !shape.fields?.has(name) || inner === null || (isFields(inner) && isEmpty(inner))
      children = withChild(children, `f:${name}`, isOwned ? union(paths, leaf) : paths)
    }
    return children
  }
  for (const [step, items] of itemsByStep(value, shape))
    children = withChild(
      children,
      step,
      items.length > 1 ? leaf : union(leaf, pathsIn(items[0], shape.items ?? anyShape)),
    )
  return children
}
