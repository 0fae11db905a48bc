import { equal, isFields, isList, own, put, type Fields } from '../../../kube/json.js'

/** `next`, made of the parts of `previous` wherever they are equal. So what did not change can be told by `===`. */
export function shared<T>(next: T, previous: unknown): T {
  if (next === previous || typeof next !== 'object' || next === null) return next
  if (isList(next)) {
    if (!isList(previous)) return next
    const items = next.map((item, index) => shared(item, previous[index]))
    const isSame = items.length === previous.length && items.every((item, index) => item === previous[index])
    return (isSame ? previous : items) as T
  }
  if (!isFields(next) || !isFields(previous)) return (equal(next, previous) ? previous : next) as T
  const fields: Fields = {}
  let [isSame, size] = [true, 0]
  for (const name in next) {
    if (next[name] === undefined) continue
    const before = own(previous, name)
    const value = shared(next[name], before)
    put(fields, name, value)
    isSame &&= value === before
    size++
  }
  if (isSame) for (const name in previous) if (previous[name] !== undefined) size--
  return (isSame && size === 0 ? previous : fields) as T
}

export function isEmpty(fields: object): boolean {
  for (const _ in fields) return false
  return true
}

/** A copy with a field set, or without the field if the value is `undefined`. */
export function withField<T extends object>(object: T, name: string, value: unknown): T {
  if (own(object, name) === value) return object
  if (value !== undefined) return { ...object, [name]: value }
  return Object.fromEntries(Object.entries(object).filter(([key]) => key !== name)) as T
}

/** A copy with a value at a path of field names. */
export function withValueAt<T extends object>(
  object: T,
  [name = '', ...rest]: readonly string[],
  value: unknown,
): T {
  const inner = own(object, name)
  return withField(
    object,
    name,
    rest.length > 0 ? withValueAt(isFields(inner) ? inner : {}, rest, value) : value,
  )
}
