// A create takes a list with a repeated key, such as `env`, and the later item wins. An apply refuses it. Only the
// server knows the keys of each list, so its refusal says what to merge.
import { ApiError } from '../../failure/api-error.js'
import { TerminalError } from '../../failure/errors.js'
import { clone, isFields, isList, own } from '../../kube/json.js'

/** The fields that identify an item, as the server prints them. In a set, the one name is empty. */
type Key = [name: string, value: string][]

const separator = ': duplicate entries for key '

/** `desired` with one item for each key that `refusal` names as repeated, or `undefined` if it names none. */
export function withoutRepeatedKeys<T extends object>(desired: T, refusal: unknown): T | undefined {
  if (!(refusal instanceof ApiError) || !refusal.message.includes(separator)) return undefined
  const fields = clone(desired)
  const finder = new Finder()
  const repeats = new Map<unknown[], number[][]>()
  for (const line of new Set(refusal.message.split('\n'))) {
    const end = line.indexOf(separator)
    const path = line.slice(0, Math.max(0, end)).replace(/^ +|^.*?\): (?=\.)/, '')
    for (const list of finder.listsAt(fields, path)) {
      const positions = finder.positionsOf(keyIn(line.slice(end + separator.length)), list, 2)
      if (positions.length < 2) continue
      if (!repeats.has(list)) repeats.set(list, [])
      repeats.get(list)?.push(positions)
    }
  }
  for (const [list, groups] of repeats) keepLast(list, groups)
  return repeats.size > 0 ? fields : undefined
}

/** Reads `[port=53,protocol="UDP"]`. */
const keyIn = (text: string): Key =>
  [...text.matchAll(/[[,]([^=,]*)=("(?:[^"\\]|\\.)*"|[^,\]]*)/gy)].map(([, name = '', value = '']) => [
    name,
    value.startsWith('"') ? unquote(value) : value,
  ])

const escapes: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }

/** Undoes Go's `%q`. */
const unquote = (text: string): string =>
  text
    .slice(1, -1)
    .replace(/\\(x[\da-f]{2}|u[\da-f]{4}|U[\da-f]{8}|.)/g, (_, escape: string) =>
      escape.length > 1 ? String.fromCodePoint(parseInt(escape.slice(1), 16)) : (escapes[escape] ?? escape),
    )

/** Finds what a refusal names. It indexes each list once, since a long one may have as many repeats. */
class Finder {
  readonly #indexes = new Map<unknown[], Map<string, number[]>>()

  /** The lists at a path such as `.spec.containers[name="app"].env`. A name in a map may have dots of its own. */
  listsAt(value: unknown, path: string): unknown[][] {
    if (path === '') return isList(value) ? [value] : []
    if (isFields(value)) {
      const ends = [...path.matchAll(/(?<=.)(?=[.[]|$)/g)].map(({ index }) => index)
      return ends.flatMap((end) => this.listsAt(own(value, path.slice(1, end)), path.slice(end)))
    }
    if (!isList(value)) return []
    const [step, inner = ''] = /^\[((?:"(?:[^"\\]|\\.)*"|[^"\]])*)\]/.exec(path) ?? []
    if (!step) return []
    const positions = /^\d+$/.test(inner) ? [Number(inner)] : this.positionsOf(keyIn(step), value, 1)
    return positions.flatMap((position) => this.listsAt(value[position], path.slice(step.length)))
  }

  /** An item may leave out a key that has a default. Such items count only if there are too few without them. */
  positionsOf(key: Key, list: unknown[], least: number): number[] {
    const index = this.#indexOf(list, key)
    const values = key.map(([, value]) => value)
    const stated = index.get(JSON.stringify(values)) ?? []
    if (stated.length >= least) return stated
    const defaulted = values.flatMap(
      (_, omitted) =>
        index.get(JSON.stringify(values.map((each, at) => (at === omitted ? null : each)))) ?? [],
    )
    return [...stated, ...defaulted].sort((a, b) => a - b)
  }

  #indexOf(list: unknown[], key: Key): Map<string, number[]> {
    const known = this.#indexes.get(list)
    if (known) return known
    const index = new Map<string, number[]>()
    list.forEach((item, position) => {
      const values = key.map(([name]) => (isFields(item) ? own(item, name) : item))
      const id = JSON.stringify(
        values.map((value) => (typeof value === 'string' ? value : JSON.stringify(value))),
      )
      if (!index.has(id)) index.set(id, [])
      index.get(id)?.push(position)
    })
    this.#indexes.set(list, index)
    return index
  }
}

/** The last item of each group takes the place of the first, since a variable can use only those before it. */
function keepLast(list: unknown[], groups: number[][]): void {
  const replacements = new Map<number, unknown[]>()
  for (const positions of groups) {
    const winner = positions.map((position) => list[position]).reduce(override)
    const usesOthers = isVariable(winner) && winner.value.includes('$(')
    const place = positions.at(usesOthers ? -1 : 0)
    for (const position of positions) replacements.set(position, position === place ? [winner] : [])
  }
  const merged = list.flatMap((item, position) => replacements.get(position) ?? [item])
  list.length = 0
  for (const item of merged) list.push(item)
}

const isVariable = (item: unknown): item is { name: string; value: string } =>
  isFields(item) && typeof item.name === 'string' && typeof item.value === 'string'

/** A variable may build on its earlier value, as in `$(PATH):/opt/bin`. Only one use counts, or each repeat could double it. */
function override(earlier: unknown, later: unknown): unknown {
  if (!isVariable(later)) return later
  const { name, value } = later
  const use = `$(${name})`
  // `$$` is an escape.
  const start = value.replaceAll('$$', '  ').indexOf(use)
  if (start < 0) return later
  if (isFields(earlier) && earlier.valueFrom) {
    throw new TerminalError(
      `The variable ${name} is repeated, and builds on an earlier value that has valueFrom. Give the earlier one another name.`,
    )
  }
  const before = isVariable(earlier) ? earlier.value : ''
  return { ...later, value: value.slice(0, start) + before + value.slice(start + use.length) }
}
