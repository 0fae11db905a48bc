// Ways to make a partial, a patch or an irregular body out of a sample.
import { clone, isFields, isList, type Fields } from '../../../../src/kube/json.js'
import type { Dice } from './dice.js'

type Path = (string | number)[]

/** In an order that does not depend on how a server wrote the object. */
const entriesOf = (value: unknown): [string | number, unknown][] =>
  isList(value)
    ? [...value.entries()]
    : isFields(value)
      ? Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))
      : []

/** The server's own fields have requests of their own. */
const isOffLimits =
  /^(apiVersion|kind|metadata\.(?!labels|annotations|finalizers|ownerReferences).*|.*automountServiceAccountToken)$/

function pathsIn(value: unknown, path: Path = []): Path[] {
  return entriesOf(value).flatMap(([step, inner]) => {
    const next = [...path, step]
    return isOffLimits.test(next.join('.'))
      ? []
      : [...(next.join() === 'metadata' ? [] : [next]), ...pathsIn(inner, next)]
  })
}

const at = (value: unknown, path: Path) => path.reduce((each, step) => each?.[step], value)
const listKeys = /^(name|port|containerPort|mountPath|type|uid)$/

/** Some of the fields. An item keeps what names it. */
export function partial<T>(d: Dice, value: T, isItem = false): T {
  if (isList(value)) return value.map((item) => partial(d, item, true)) as T
  if (!isFields(value)) return value
  const kept = entriesOf(value).filter(
    ([name]) =>
      (isItem && listKeys.test(String(name))) || d.chance(name === 'spec' || name === 'status' ? 0.85 : 0.5),
  )
  return Object.fromEntries(kept.map(([name, field]) => [name, partial(d, field)])) as T
}

/** One value is null, empty, of another type, repeated, missing or unknown. */
export function irregular(d: Dice, body: Fields): Fields {
  const copy = clone(body)
  const path = d.pick(...pathsIn(copy))
  if (!path) return { ...copy, unheardOf: 1 }
  const [parent, step] = [at(copy, path.slice(0, -1)), path.at(-1)!]
  const value = parent[step]
  const how = d.pick('null', 'null', 'empty', 'empty', 'type', 'more', 'more', 'missing')
  if (how === 'null' && !isList(parent) && !/^(data|binaryData)$/.test(String(path.at(-2))))
    parent[step] = null
  else if (how === 'empty')
    parent[step] = isList(value)
      ? []
      : isFields(value)
        ? {}
        : typeof value === 'string'
          ? ''
          : typeof value === 'number'
            ? 0
            : false
  else if (how === 'type') parent[step] = typeof value === 'string' ? true : 'text'
  else if (how === 'more' && isList(value) && value.length > 0) value.push(clone(value[0]))
  else if (how === 'more' && isFields(value)) value.unheardOf = 'x'
  else if (isList(parent)) parent.splice(Number(step), 1)
  else delete parent[step]
  return copy
}

/** A patch that also removes one of the stored fields. */
export function withRemoval(d: Dice, patch: Fields, stored: unknown): Fields {
  const path = d.pick(...pathsIn(stored).filter((each) => each.every((step) => typeof step === 'string')))
  const copy = clone(patch)
  let parent = copy
  for (const step of path?.slice(0, -1) ?? [])
    parent = isFields(parent[step]) ? parent[step] : (parent[step] = {})
  if (path) parent[path.at(-1)!] = null
  return copy
}

const mergeKeys: Record<string, string> = {
  containers: 'name',
  env: 'name',
  volumes: 'name',
  webhooks: 'name',
  secrets: 'name',
  ownerReferences: 'uid',
}

/** A strategic merge patch with one of its directives, where one fits. */
export function withDirective(d: Dice, patch: Fields): Fields {
  const copy = clone(patch)
  const path = d.pick(
    ...pathsIn(copy).filter(
      (each) => /^(finalizers|strategy|labels|data)$/.test(String(each.at(-1))) || each.at(-1)! in mergeKeys,
    ),
  )
  if (!path) return copy
  const [parent, name] = [at(copy, path.slice(0, -1)), String(path.at(-1))]
  const [value, key] = [parent[name], mergeKeys[name]]
  if (isFields(value))
    Object.assign(
      value,
      d.pick<object>({ $patch: 'replace' }, { $patch: 'delete' }, { $retainKeys: Object.keys(value) }),
    )
  if (!isList(value)) return copy
  const how = d.pick('order', 'delete', 'replace')
  const keyOf = (item) => (key ? { [key]: item[key] } : item)
  if (how === 'order')
    Object.assign(parent, { [`$setElementOrder/${name}`]: value.map(keyOf), [name]: d.maybe(value.slice(1)) })
  else if (!key) Object.assign(parent, { [`$deleteFromPrimitiveList/${name}`]: value, [name]: undefined })
  else if (how === 'replace') value.push({ $patch: 'replace' })
  else if (value.length > 0) value.push({ ...keyOf(value.pop()), $patch: 'delete' })
  return copy
}

const pointer = (path: Path = ['nowhere']) =>
  path.map((step) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')

export function jsonPatch(d: Dice, sample: Fields, stored: unknown): object[] {
  const operation = () => {
    const [wanted, present] = [d.pick(...pathsIn(sample)), d.pick(...pathsIn(stored))]
    const labels = ['metadata', 'labels']
    return d.pick<object>(
      { op: 'add', path: pointer(wanted), value: at(sample, wanted ?? []) },
      { op: 'add', path: pointer(wanted), value: at(sample, wanted ?? []) },
      { op: 'replace', path: pointer(wanted), value: at(sample, wanted ?? []) },
      { op: 'remove', path: pointer(d.pick(present, present, wanted)) },
      {
        op: 'test',
        path: pointer(present),
        value: d.pick(at(stored, present ?? []), at(stored, present ?? []), 'other', null),
      },
      {
        op: 'add',
        path: pointer(['metadata', 'finalizers', d.pick('-', '0', '-1', '7')]),
        value: 'example.com/c',
      },
      { op: d.pick('copy', 'move'), from: pointer([...labels, 'team']), path: pointer([...labels, 'owner']) },
    )
  }
  return d.chance(0.7) ? [operation()] : [operation(), operation()]
}
