// The strategic merge patch of built-in kinds: a merge patch in which some lists merge by a key, with `$` directives.
import { isFields, isList, own, put, type Fields } from '../../../kube/json.js'
import { badRequest, quoted, serverError } from './errors.js'
import { shapeAt, type Shape } from './shapes.js'

const orderPrefix = '$setElementOrder/'
const deletePrefix = '$deleteFromPrimitiveList/'

/** Applies a patch, and leaves both arguments as they were. */
export function strategicallyMerged(original: Fields, patch: Fields, shape: Shape | undefined): Fields {
  const { $patch: directive, $retainKeys: retained, ...changes } = patch
  if (directive === 'replace') return changes
  if (directive === 'delete') return {}
  if (directive !== undefined) throw unknownDirective(patch)
  const result = retained === undefined ? { ...original } : retaining(original, retained, changes)
  for (const [name, change] of Object.entries(changes)) {
    if (name.startsWith(orderPrefix) || name.startsWith(deletePrefix)) continue
    const field = shape && shapeAt(shape, name)
    if (!field && [isFields, isList].some((is) => is(change) && is(own(result, name))))
      throw serverError(
        `unable to find api field in struct ${shape?.name ?? 'RawExtension'} for the json field ${quoted(name)}`,
      )
    const value = mergedValue(
      own(result, name),
      change,
      field,
      own(changes, orderPrefix + name) !== undefined,
    )
    if (value === undefined) delete result[name]
    else put(result, name, value)
  }
  for (const [key, listed] of Object.entries(changes)) {
    if (!key.startsWith(orderPrefix) && !key.startsWith(deletePrefix)) continue
    const name = key.slice(key.indexOf('/') + 1)
    const [list, before, given] = [own(result, name), own(original, name), own(changes, name)]
    if (!isList(listed)) throw badRequest('invalid patch format of setElementOrder')
    const keyOf = keyReader(shape?.fields?.get(name)?.mergeKey)
    if (key.startsWith(orderPrefix) && isList(given)) checkOrder(given, listed, keyOf)
    if (!isList(list)) continue
    if (key.startsWith(orderPrefix) && list.length === 0 && !(isList(before) && before.length > 0))
      throw serverError('no elements in any of the given slices')
    result[name] = key.startsWith(deletePrefix)
      ? list.filter((item) => !listed.includes(item))
      : ordered(list, listed, isList(before) ? before : [], keyOf)
  }
  return result
}

const unknownDirective = (patch: Fields): Error =>
  serverError(`unknown patch type: ${String(patch.$patch)} in map: ${quoted(patch)}`)

function retaining(original: Fields, retained: unknown, changes: Fields): Fields {
  const isListed = ([name, value]: [string, unknown]) =>
    value === null || name.startsWith('$') || (isList(retained) && retained.includes(name))
  if (!isList(retained) || !Object.entries(changes).every(isListed))
    throw badRequest('invalid patch format of retainKeys')
  return Object.fromEntries(Object.entries(original).filter(([name]) => retained.includes(name)))
}

function mergedValue(
  original: unknown,
  change: unknown,
  shape: Shape | undefined,
  hasOrder: boolean,
): unknown {
  if (change === null) return undefined
  if (isFields(original) && isFields(change))
    return shape?.replace ? change : strategicallyMerged(original, change, shape)
  if (isList(original) && isList(change))
    return shape?.mergeKey === undefined ? change : mergedList(original, change, shape)
  return hasOrder ? change : withoutDirectives(change)
}

/** A part of the patch that has nothing to merge with. */
function withoutDirectives(value: unknown): unknown {
  if (isList(value)) return value.map(withoutDirectives).filter((item) => item !== undefined)
  if (!isFields(value)) return value
  if ('$patch' in value) return undefined
  const fields = Object.entries(value).map(([name, field]) => [name, withoutDirectives(field)] as const)
  return Object.fromEntries(fields.filter(([, field]) => field !== null && field !== undefined))
}

type KeyOf = (item: unknown) => unknown

const keyReader =
  (mergeKey: string | undefined): KeyOf =>
  (item) => {
    if (!mergeKey || !isFields(item)) return item
    if (Object.hasOwn(item, mergeKey)) return item[mergeKey]
    throw serverError(`map: ${quoted(item)} does not contain declared merge key: ${mergeKey}`)
  }

function mergedList(original: unknown[], patch: unknown[], { mergeKey, items }: Shape): unknown[] {
  const keyOf = keyReader(mergeKey)
  if (new Set([...original, ...patch].map((item) => (item === null ? null : typeof item))).size > 1)
    throw serverError('list element types are not identical')
  if (!mergeKey) return ordered([...new Set([...original, ...patch])], patch, original, keyOf)
  const directives = patch.filter(isFields).filter((item) => '$patch' in item)
  const changes = patch.filter(isFields).filter((item) => !('$patch' in item))
  const unknown = directives.find(({ $patch }) => $patch !== 'delete' && $patch !== 'replace')
  if (unknown) throw unknownDirective(unknown)
  const deleted = new Set(directives.filter(({ $patch }) => $patch === 'delete').map(keyOf))
  if (directives.some(({ $patch }) => $patch === 'replace')) return ordered(changes, [], changes, keyOf)
  const kept = original.filter((item) => !deleted.has(keyOf(item)))
  const result = [...kept]
  for (const change of changes) {
    const key = keyOf(change)
    const index = result.findIndex((item) => keyOf(item) === key)
    const found = result[index]
    if (isFields(found)) result[index] = strategicallyMerged(found, change, items)
    else result.push(change)
  }
  return ordered(result, changes, kept, keyOf)
}

function checkOrder(given: unknown[], order: unknown[], keyOf: KeyOf): void {
  const keys = order.map(keyOf)
  let position = 0
  for (const item of order.length > 0 ? given : []) {
    if (isFields(item) && '$patch' in item) continue
    position = keys.indexOf(keyOf(item), position) + 1
    if (position === 0)
      throw serverError(
        `The order in patch list:\n${quoted(given)}\n doesn't match ${orderPrefix} list:\n${quoted(order)}\n`,
      )
  }
}

/** The items that `order` names come in that order. Each other item goes before the first of them that it was before. */
function ordered(list: unknown[], order: unknown[], original: unknown[], keyOf: KeyOf): unknown[] {
  const positionsIn = (items: unknown[]) => {
    const positions = new Map(items.map((item, index) => [keyOf(item), index] as const).reverse())
    return (item: unknown): number => positions.get(keyOf(item)) ?? -1
  }
  const [wanted, was] = [positionsIn(order), positionsIn(original)]
  const others = list.filter((item) => wanted(item) < 0).sort((a, b) => was(a) - was(b))
  const result: unknown[] = []
  for (const item of list.filter((each) => wanted(each) >= 0).sort((a, b) => wanted(a) - wanted(b))) {
    while (others.length > 0 && was(others[0]) >= 0 && was(others[0]) < was(item)) result.push(others.shift())
    result.push(item)
  }
  return [...result, ...others]
}
