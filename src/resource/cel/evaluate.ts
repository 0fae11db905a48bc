// Enough of CEL to tell whether the API server would refuse a default: logic, comparisons, text and lists.
import { equal, isFields, isList, own } from '../../kube/json.js'
import type { Call, Expression } from './syntax.js'
import { fieldNamed } from './types.js'

/** In place of a value: the expression fails, as on a missing field. */
const failure = Symbol('failure')
/** In place of a value: the expression needs more of CEL than is here. */
const undecided = Symbol('undecided')

/** CEL's optional. */
export class Optional {
  constructor(readonly value?: unknown) {}
}

type Scope = Readonly<Record<string, unknown>>

/** Whether a rule that compiles is known not to hold. */
export function isBroken(rule: Expression, scope: Scope): boolean {
  const result = evaluate(rule, scope)
  return result === false || result === failure
}

function evaluate(expression: Expression, scope: Scope): unknown {
  const all = (parts: Expression[]) => parts.map((part) => evaluate(part, scope))
  switch (expression.kind) {
    case 'literal':
      return expression.type === 'bytes' ? undecided : expression.value
    case 'name':
      return Object.hasOwn(scope, expression.name) ? scope[expression.name] : undecided
    case 'select':
      return given(all([expression.of]), ([of]) =>
        lookUp(of, fieldNamed(expression.field), expression.optional),
      )
    case 'list':
      return given(all(expression.items), (items) => items)
    case 'map':
      return undecided
    case 'call':
      return evaluateCall(expression, scope)
  }
}

/** Goes on only with real values. */
function given(values: unknown[], next: (values: unknown[]) => unknown): unknown {
  return [undecided, failure].find((mark) => values.includes(mark)) ?? next(values)
}

/** For `||` and `&&`: one deciding operand settles it, even if another fails. */
const settle = (deciding: boolean, values: unknown[]): unknown =>
  values.includes(deciding) ? deciding : given(values, () => !deciding)

function lookUp(of: unknown, key: unknown, optional = false): unknown {
  if (of instanceof Optional) return of.value === undefined ? of : lookUp(of.value, key, true)
  const value = isList(of) ? of[Number(key)] : isFields(of) ? own(of, String(key)) : undefined
  if (value === null) return undecided
  return optional ? new Optional(value) : (value ?? failure)
}

function evaluateCall({ name, target, args }: Call, scope: Scope): unknown {
  const [first, body, third] = args
  if (name === 'has' && first?.kind === 'select') {
    const field = evaluate({ ...first, optional: true }, scope)
    return field instanceof Optional ? field.value !== undefined : field
  }
  if (target && first?.kind === 'name' && body && /^(all|exists|exists_one|filter|map)$/.test(name)) {
    return given([evaluate(target, scope), third && undecided], ([range]) => {
      const items = isList(range) ? range : Object.keys(range ?? {})
      const results = items.map((item) => evaluate(body, { ...scope, [first.name]: item }))
      if (name === 'all' || name === 'exists') return settle(name === 'exists', results)
      const kept = items.filter((_, index) => results[index])
      return given(results, () => (name === 'map' ? results : name === 'filter' ? kept : kept.length === 1))
    })
  }
  const values = (target ? [target, ...args] : args).map((operand) => evaluate(operand, scope))
  if (name === '||' || name === '&&') return settle(name === '||', values)
  if (name === '?:') return given(values.slice(0, 1), ([condition]) => values[condition ? 1 : 2])
  if (name === 'orValue' && values[0] instanceof Optional) return values[0].value ?? values[1]
  if (name === 'or' || name === '?') return undecided
  return given(values, ([a, b]) => apply(name, a, b) ?? undecided)
}

function apply(name: string, a: unknown, b: unknown): unknown {
  if (name === '!') return !a
  // A field that takes a number or text passes the type check for both.
  if (typeof a === 'number' && /^(size|matches|contains|startsWith|endsWith)$/.test(name)) return failure
  if (typeof a !== typeof b && /^[<>]/.test(name)) return failure
  if (name === '[]' || name === '[?]') return lookUp(a, b, name === '[?]')
  if (name === 'in')
    return isList(b) ? b.some((item) => equal(item, a)) : isFields(b) && Object.hasOwn(b, String(a))
  if (name === 'size') return (typeof a === 'string' ? [...a] : Object.keys(a ?? {})).length
  if (a instanceof Optional && name === 'hasValue') return a.value !== undefined
  if (a instanceof Optional && name === 'value') return a.value ?? failure
  if (name === '==' || name === '!=') return mayBeEqual(a, b) ? undefined : equal(a, b) === (name === '==')
  if (typeof a === 'number' && typeof b === 'number') return applyToNumbers(name, a, b)
  return typeof a === 'string' && typeof b === 'string' ? applyToText(name, a, b) : undefined
}

/** Only the schema says whether a list is a set, or text is a time, and those have several spellings. */
function mayBeEqual(a: unknown, b: unknown): boolean {
  if (equal(a, b)) return false
  if (isList(a) && isList(b)) return a.length === b.length && a.every((x) => b.some((y) => equal(x, y)))
  return [a, b].every((each) => typeof each === 'string' && /^\d{4}-\d\d-\d\dT/.test(each))
}

const applyToNumbers = (name: string, a: number, b: number): unknown =>
  own(
    { '<': a < b, '<=': a <= b, '>': a > b, '>=': a >= b, '+': a + b, '-': a - b, '*': a * b, '%': a % b },
    name,
  )

function applyToText(name: string, a: string, b: string): unknown {
  if (name !== 'matches')
    return own(
      { '+': a + b, startsWith: a.startsWith(b), endsWith: a.endsWith(b), contains: a.includes(b) },
      name,
    )
  try {
    // With `u`, JavaScript refuses the syntax that only Go has.
    return new RegExp(b, 'u').test(a)
  } catch {
    return undefined
  }
}
