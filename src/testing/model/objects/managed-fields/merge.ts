// What an apply does to values: it checks the configuration, merges it in, and removes what its manager gave up.
import { isFields, isList, own, put, type Fields } from '../../../../kube/json.js'
import { isLargeInteger } from '../../../../kube/large-integer.js'
import { quoted } from '../errors.js'
import { anyShape, shapeAt, type Shape } from '../shapes.js'
import { isEmpty } from '../sharing.js'
import { isGranular, itemsByStep, pathsIn } from './compare.js'
import {
  intersection,
  isMember,
  minus,
  node,
  stepText,
  stepTo,
  union,
  withChild,
  type Paths,
} from './field-set.js'

/** Why a value does not fit its shape, as the server says it. It is `undefined` if it fits. */
export function misfit(value: unknown, shape: Shape, allowsRepeats: boolean): string | undefined {
  const problems = misfits(value, shape, allowsRepeats)
  return problems && (problems.length === 1 ? problems[0] : ['errors:', ...problems].join('\n  '))
}

function misfits(value: unknown, shape: Shape, allowsRepeats: boolean): string[] | undefined {
  if (value === null || value === undefined || shape.type === 'any' || shape.type === 'raw') return undefined
  if (shape.type === 'list')
    return isList(value)
      ? itemMisfits(value, shape, allowsRepeats)
      : [`: expected list, got ${quoted(value)}`]
  if (shape.type !== 'map') {
    const wanted = scalarMisfit(value, shape.type)
    return wanted === undefined ? undefined : [`: expected ${wanted}, got ${quoted(value)}`]
  }
  if (!isFields(value)) return [`: expected map, got ${quoted(value)}`]
  let problems: string[] | undefined
  for (const name in value) {
    const field = shapeAt(shape, name)
    const inner = field ? misfits(value[name], field, allowsRepeats) : [': field not declared in schema']
    if (inner) (problems ??= []).push(...inner.map((problem) => `.${name}${problem}`))
    if (!field) break
  }
  return problems
}

function scalarMisfit(value: unknown, type: string): string | undefined {
  if (type === 'string' || type === 'bytes') return typeof value === 'string' ? undefined : 'string'
  if (type === 'boolean') return typeof value === 'boolean' ? undefined : 'boolean'
  if (typeof value === 'number' || isLargeInteger(value)) return undefined
  if (type === 'int32' || type === 'int64' || type === 'number') return 'numeric (int or float)'
  return typeof value === 'object' ? 'any scalar' : undefined
}

function itemMisfits(list: unknown[], shape: Shape, allowsRepeats: boolean): string[] | undefined {
  let problems: string[] | undefined
  const seen = new Set<string>()
  for (const [index, item] of list.entries()) {
    const step = shape.keys ? stepTo(item, shape) : `i:${index}`
    if (step === undefined) return [...(problems ?? []), `: element ${index}: ${whyNoKey(item, shape)}`]
    if (seen.has(step) && !allowsRepeats)
      (problems ??= []).push(`: duplicate entries for key ${stepText(step)}`)
    seen.add(step)
    const inner = misfits(item, shape.items ?? anyShape, allowsRepeats)
    if (inner) (problems ??= []).push(...inner.map((problem) => stepText(step) + problem))
  }
  return problems
}

function whyNoKey(item: unknown, { keys = [] }: Shape): string {
  if (keys.length === 0) return "associative list without keys has an element that's an explicit null"
  if (!isFields(item))
    return `associative list with keys may not have ${item === null ? 'a null element' : 'non-map elements'}`
  return `associative list with keys has an element that omits all key fields [${keys.map(quoted).join(' ')}] (and doesn't have default values for any key fields)`
}

export function merged(live: unknown, applied: unknown, shape: Shape): unknown {
  if (!isGranular(live, shape) || isEmpty(live)) return applied
  if (applied === null) return live
  if (isList(live)) return isList(applied) ? mergedItems(live, applied, shape) : applied
  if (!isFields(applied)) return applied
  const result: Fields = { ...live }
  let isSame = true
  for (const name in applied) {
    const before = own(live, name)
    const value = merged(before, applied[name], shapeAt(shape, name) ?? anyShape)
    if (value === before) continue
    put(result, name, value)
    isSame = false
  }
  return isSame ? live : result
}

/** Applied items come in their own order. Each other item stays before the applied item that it was before. */
function mergedItems(live: unknown[], applied: unknown[], shape: Shape): unknown[] {
  const liveSteps = live.map((item) => stepTo(item, shape) ?? '')
  const liveItems = itemsByStep(live, shape)
  const steps = applied.map((item) => stepTo(item, shape) ?? '')
  const isApplied = new Set(steps)
  const inBoth = steps.filter((step) => liveItems.has(step))
  const result: unknown[] = []
  let [cursor, nextInBoth] = [0, 0]
  const keepOthersUpTo = (step: string | undefined): void => {
    for (; cursor < live.length && liveSteps[cursor] !== step; cursor++)
      if (!isApplied.has(liveSteps[cursor] ?? '')) result.push(live[cursor])
  }
  steps.forEach((step, index) => {
    keepOthersUpTo(inBoth[nextInBoth])
    const same = liveItems.get(step)
    if (same) nextInBoth++
    result.push(
      same?.length === 1 ? merged(same[0], applied[index], shape.items ?? anyShape) : applied[index],
    )
  })
  keepOthersUpTo(undefined)
  return result.length === live.length && result.every((item, index) => item === live[index]) ? live : result
}

/** A set in which a declared field counts as a member if anything below it does. */
function withParents(set: Paths, shape: Shape, isDeclared = false): Paths {
  if (!set || isEmpty(set)) return set
  let children: Paths
  for (const step in set) {
    if (step === '.') continue
    const field = step.startsWith('f:') ? shape.fields?.get(step.slice(2)) : undefined
    children = withChild(
      children,
      step,
      withParents(set[step], field ?? shape.items ?? anyShape, field !== undefined),
    )
  }
  return node(isDeclared || isMember(set), children)
}

/** A map or a list that loses all its parts becomes null. */
function without(value: unknown, shape: Shape, set: Paths): unknown {
  if (!set || typeof value !== 'object' || value === null) return value
  if (!isGranular(value, shape)) return shape.type === 'any' || isLargeInteger(value) ? value : null
  if (isList(value)) {
    const items = value.flatMap((item) => {
      const inner = set[stepTo(item, shape) ?? '']
      return isMember(inner) ? [] : [without(item, shape.items ?? anyShape, inner)]
    })
    return items.length > 0 ? items : null
  }
  const fields: Fields = {}
  for (const [name, field] of Object.entries(value)) {
    const inner = set[`f:${name}`]
    if (!isMember(inner)) put(fields, name, without(field, shapeAt(shape, name) ?? anyShape, inner))
  }
  return isEmpty(fields) ? null : fields
}

const present = (value: unknown, shape: Shape): Paths => withParents(pathsIn(value, shape), shape)

/** An object without what a manager applied last time. */
export const withoutApplied = (object: unknown, shape: Shape, applied: Paths): unknown =>
  without(object, shape, withParents(applied, shape))

/** `pruned` with the parts of `whole` that someone owns. */
export const withOwned = (pruned: unknown, whole: unknown, shape: Shape, owned: Paths): unknown =>
  without(
    whole,
    shape,
    minus(present(whole, shape), union(present(pruned, shape), withParents(owned, shape))),
  )

/** `pruned` with the parts of `whole` that went though the manager had not applied them. */
export const withUnowned = (pruned: unknown, whole: unknown, shape: Shape, applied: Paths): unknown =>
  without(
    whole,
    shape,
    intersection(minus(present(whole, shape), present(pruned, shape)), withParents(applied, shape)),
  )
