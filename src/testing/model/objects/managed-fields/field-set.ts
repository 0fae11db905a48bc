// Sets of paths, in the form that `fieldsV1` has. A node is in the set if it is empty or has the step `.`. The empty set
// is `undefined`. No operation changes a set, and each returns its first argument if that is the result.
import { isFields, own, type Fields } from '../../../../kube/json.js'
import { canonicalJson, stringifyJson } from '../../../../kube/json-text.js'
import type { FieldSet } from '../../../../kube/kind.js'
import type { Shape } from '../shapes.js'
import { isEmpty } from '../sharing.js'

export type Paths = FieldSet | undefined

export const leaf: FieldSet = Object.freeze({})

export const isMember = (set: Paths): boolean => set !== undefined && (set['.'] !== undefined || isEmpty(set))

/** Takes `children` as its own. */
export function node(member: boolean, children: Paths): Paths {
  if (!member) return children
  if (!children) return leaf
  return { '.': leaf, ...children }
}

/** Adds to a node that is being built. */
export function withChild(children: Paths, step: string, child: Paths): Paths {
  if (child) (children ??= {})[step] = child
  return children
}

export function union(a: Paths, b: Paths): Paths {
  if (!a || !b || a === b) return a ?? b
  const member = isMember(a) || isMember(b)
  let children: Paths
  let isSame = member === isMember(a)
  for (const step in a) {
    if (step === '.') continue
    const child = union(a[step], b[step])
    isSame &&= child === a[step]
    children = withChild(children, step, child)
  }
  for (const step in b) {
    if (step === '.' || a[step]) continue
    isSame = false
    children = withChild(children, step, b[step])
  }
  return isSame ? a : node(member, children)
}

export function minus(a: Paths, b: Paths): Paths {
  if (!a || !b) return a
  if (a === b) return undefined
  const member = isMember(a) && !isMember(b)
  let children: Paths
  let isSame = member === isMember(a)
  for (const step in a) {
    if (step === '.') continue
    const child = minus(a[step], b[step])
    isSame &&= child === a[step]
    children = withChild(children, step, child)
  }
  return isSame ? a : node(member, children)
}

export function intersection(a: Paths, b: Paths): Paths {
  if (!a || !b) return undefined
  let children: Paths
  for (const step in b) if (step !== '.') children = withChild(children, step, intersection(a[step], b[step]))
  return node(isMember(a) && isMember(b), children)
}

/** `a` without the leaves of `b`, and without all that lies below them. */
export function outside(a: Paths, b: Paths): Paths {
  if (!a || !b) return a
  if (isEmpty(b)) return undefined
  let children: Paths
  for (const step in a) if (step !== '.') children = withChild(children, step, outside(a[step], b[step]))
  return node(isMember(a), children)
}

/** The set of some paths of field names, such as `metadata.labels`. */
export const pathsOf = (...paths: string[]): Paths =>
  paths
    .map((path) => path.split('.').reduceRight((inner, name) => ({ [`f:${name}`]: inner }), leaf))
    .reduce<Paths>(union, undefined)

/** Go writes these characters as escapes. */
const escaped = (json: string): string =>
  json.replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )

/** The step to an item of a list that has keys, or of a set. It is `undefined` if the item cannot have one. */
export function stepTo(item: unknown, list: Shape): string | undefined {
  if (!list.keys?.length) return item === null ? undefined : `v:${escaped(canonicalJson(item))}`
  if (!isFields(item)) return undefined
  let text = ''
  for (const key of list.keys) {
    const given = own(item, key)
    const value = given === undefined ? list.items?.fields?.get(key)?.default : given
    if (value !== undefined) text += `${text && ','}"${key}":${stringifyJson(value)}`
  }
  return text ? `k:{${escaped(text)}}` : undefined
}

/** A set as a client wrote it, in the server's own spelling. It throws a `SyntaxError` if it is none. */
export function parsePaths(value: unknown, isRoot = true): Paths {
  if (!isFields(value)) throw new SyntaxError('A set of fields is an object.')
  let children: Paths
  for (const step of Object.keys(value).sort()) {
    if (step === '.') continue
    if (step[1] !== ':') throw new SyntaxError('A step has a prefix.')
    const known = /^[kv]/.test(step)
      ? step.slice(0, 2) + escaped(canonicalJson(JSON.parse(step.slice(2))))
      : step
    if (/^[fkvi]/.test(step)) children = withChild(children, known, parsePaths(value[step], false))
  }
  return node(!isRoot && ('.' in value || !children), children)
}

/** A step as messages show it, such as `.spec` or `[name="app"]`. */
export function stepText(step: string): string {
  const rest = step.slice(2)
  if (step.startsWith('f:')) return `.${rest}`
  if (!step.startsWith('k:'))
    return step.startsWith('v:') ? `[=${JSON.stringify(JSON.parse(rest))}]` : `[${rest}]`
  const keys = Object.entries(JSON.parse(rest) as Fields)
  return `[${keys.map(([key, value]) => `${key}=${JSON.stringify(value)}`).join()}]`
}

/** Each path as messages show it, with the members of a node before what lies deeper. */
export function pathTexts(set: FieldSet, prefix = ''): string[] {
  const children = Object.entries(set)
    .filter(([step]) => step !== '.')
    .map(([step, child]) => ({ path: prefix + stepText(step), child }))
    .sort((a, b) => (a.path < b.path ? -1 : 1))
  return [
    ...children.filter(({ child }) => isMember(child)).map(({ path }) => path),
    ...children.flatMap(({ path, child }) => pathTexts(child, path)),
  ]
}
