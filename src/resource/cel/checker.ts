// Checks an expression's types, and estimates its cost, as the API server does when a CRD is installed (cel-go's checker).
// Where the two differ, this accepts more: a rule that the server would take must never be refused.
import type { Field } from '../open-api.js'
import { overloadsOf, times, type Sizes } from './functions.js'
import { CompileError, type Call, type Expression } from './syntax.js'
import {
  accepts,
  common,
  describeType,
  dyn,
  fieldNamed,
  identifierOf,
  filledIn,
  holdsDyn,
  named,
  unbound,
  type Bindings,
  type Type,
} from './types.js'

export interface Checked {
  type: Type
  cost: number
  /** The steps by which the server looks its size up in the schema. The first is ignored. */
  path?: string[]
  size?: () => number
  /** Of the largest item, in a list or a map that the rule makes. */
  itemSize?: () => number
}

type Scope = ReadonlyMap<string, Checked>

const bool = named('bool')
const typeNames = /^(bool|u?int|double|string|bytes|list|map|null_type|type|optional_type)$/
const reserved =
  /^(as|break|const|continue|else|for|function|if|import|let|loop|namespace|package|return|var|void|while)$/
const scalars = /^(bool|u?int|double|timestamp|duration)$/

/** What each macro costs for each item, beside its own expressions. */
const macros = new Map(
  Object.entries({
    ...{ all: 3, exists: 4, exists_one: 2, existsOne: 2, filter: 13, map: 12, sortBy: 12 },
    ...{ transformList: 12, transformMap: 2, transformMapEntry: 2, optMap: 0, optFlatMap: 0 },
  }),
)

export class Checker {
  /** The fields on whose sizes the cost depends. */
  readonly measured = new Set<Field>()
  usesOldSelf = false
  readonly #self: Type
  readonly #scope: Scope
  /** Within the arguments of `format()`, a list or a map may mix types. */
  #mayMix = false

  constructor(self: Type, optionalOldSelf = false) {
    this.#self = self
    this.#scope = new Map([
      ['self', { type: self, cost: 1, path: ['self'] }],
      ['oldSelf', { type: optionalOldSelf ? named('optional', self) : self, cost: 1, path: ['oldSelf'] }],
    ])
  }

  check(expression: Expression, scope = this.#scope): Checked {
    switch (expression.kind) {
      case 'literal': {
        const { type, value } = expression
        return { type: named(type), cost: 0, size: () => (typeof value === 'string' ? [...value].length : 1) }
      }
      case 'name': {
        const { name } = expression
        this.usesOldSelf ||= name === 'oldSelf'
        if (typeNames.test(name) && !scope.has(name)) return { type: named('type'), cost: 1, path: [name] }
        return (
          scope.get(name) ??
          refuse(`uses the unknown name ${name}. Reach a field through self, and put text in quotes.`)
        )
      }
      case 'select':
        if (/^(google|net|kubernetes)\./.test(dotted(expression, scope) ?? ''))
          return { type: named('type'), cost: 1, size: () => 0 }
        return select(this.check(expression.of, scope), expression)
      case 'list':
        return this.#collection('list', 10, [expression.items], scope)
      case 'map': {
        const { entries } = expression
        return this.#collection(
          'map',
          30,
          [entries.map(([key]) => key), entries.map(([, value]) => value)],
          scope,
        )
      }
      case 'call':
        return this.#has(expression, scope) ?? this.#macro(expression, scope) ?? this.#call(expression, scope)
    }
  }

  #collection(name: string, base: number, columns: Expression[][], scope: Scope): Checked {
    const checked = columns.map((column) => column.map((each) => this.check(each, scope)))
    const parameters = checked.map(([first, ...others]) => {
      if (!first) return unbound
      const other = others.find(({ type }) => !accepts(first.type, type))
      if (other && this.#mayMix) return dyn
      if (other)
        refuse(
          `mixes ${describeType(first.type)} and ${describeType(other.type)} in a ${name}. Use one type.`,
        )
      return others.reduce((sofar, { type }) => common(sofar, type), first.type)
    })
    return {
      type: named(name, ...parameters),
      cost: base + costOf(checked.flat()),
      size: () => checked[0]?.length ?? 0,
      itemSize: () => Math.max(0, ...(checked.at(-1) ?? []).map((item) => this.#sizeOf(item))),
    }
  }

  #has({ name, target, args: [field, ...more] }: Call, scope: Scope): Checked | undefined {
    if (name !== 'has' || target) return undefined
    if (field?.kind !== 'select' || more.length > 0)
      return refuse("gives has() something other than a field. For a key of a record, write 'key' in self.")
    const of = this.check(field.of, scope)
    select(of, field)
    return { type: bool, cost: of.cost }
  }

  #macro({ name, target, args }: Call, outer: Scope): Checked | undefined {
    const overhead = macros.get(name)
    if (overhead === undefined || !target || args.length < 2) return undefined
    const range = this.check(target, outer)
    const { name: container, parameters = [] } = range.type
    if (!(name.startsWith('opt') ? ['optional', 'dyn'] : ['list', 'map', 'dyn']).includes(container))
      refuse(`calls ${name}() on ${describeType(range.type)}. Correct it.`)

    const variable = (type: Type | undefined, step: string): Checked => ({
      type: type ?? dyn,
      cost: 1,
      path: [...(range.path ?? []), step],
    })
    const key = container === 'list' ? variable(named('int'), '@indices') : variable(parameters[0], '@keys')
    const item = variable(parameters.at(-1), '@items')
    const variables = name !== 'map' && args.length > 2 ? [key, item] : [container === 'list' ? item : key]
    const scope = new Map(outer)
    for (const [index, value] of variables.entries()) {
      const arg = args[index]
      scope.set(
        arg?.kind === 'name' ? arg.name : refuse(`names no variable in ${name}(). Write ${name}(x, …).`),
        value,
      )
    }
    const bodies = args.slice(variables.length).map((body) => this.check(body, scope))
    const isTest = /^(all|exists)/.test(name)
    if (
      !(isTest || name === 'filter' ? bodies : bodies.slice(0, -1)).every(({ type }) => accepts(bool, type))
    )
      refuse(`gives ${name}() a condition that is not true or false. Correct it.`)

    const last = bodies.at(-1)?.type ?? dyn
    if (name.startsWith('opt'))
      return { type: name === 'optMap' ? named('optional', last) : last, cost: range.cost + costOf(bodies) }
    const count = this.#sizeOf(range)
    const cost = range.cost + 1 + times(count, overhead + costOf(bodies))
    if (isTest) return { type: bool, cost: cost + Number(/one$/i.test(name)) }
    const kept = (name === 'filter' || name === 'sortBy' ? variables[0] : bodies.at(-1)) ?? item
    const made = { cost: cost + 10, size: () => count }
    if (name === 'transformMapEntry') return { ...made, type: last }
    const type = name === 'transformMap' ? named('map', key.type, last) : named('list', kept.type)
    return { ...made, type, itemSize: () => this.#sizeOf(kept) }
  }

  #call(call: Call, scope: Scope): Checked {
    // In `sets.contains(a, b)`, `sets` is part of the function's name, even if a variable has that name.
    const qualified = call.target && `${dotted(call.target)}.${call.name}`
    const { name, target } =
      qualified && overloadsOf(qualified).length > 0 ? { name: qualified, target: undefined } : call
    const expressions = target ? [target, ...call.args] : call.args
    const mayMix = this.#mayMix
    this.#mayMix ||= name === 'format'
    const operands = expressions.map((each) => this.check(each, scope))
    this.#mayMix = mayMix
    checkLiteral(name, expressions)

    const fitting = overloadsOf(name).flatMap((overload) => {
      const bindings: Bindings = new Map()
      const fits =
        overload.isMethod === (target !== undefined) &&
        overload.operands.length === operands.length &&
        overload.operands.every((wanted, index) => accepts(wanted, operands[index]?.type ?? dyn, bindings))
      return fits ? { ...overload, result: filledIn(overload.result, bindings) } : []
    })
    const [first = refuseCall(name, operands)] = fitting
    // With an operand of any type, several may apply, and the dearest counts.
    const candidates = operands.some(({ type }) => holdsDyn(type)) ? fitting : [first]
    const sizes = this.#sizes(operands, expressions)
    const estimates = candidates.map(({ estimate }) => estimate?.(sizes) ?? { cost: 1 })
    const skipped = name === '?:' ? Math.min(...operands.slice(1).map(({ cost }) => cost)) : 0
    const checked: Checked = {
      type: new Set(candidates.map(({ result }) => describeType(result))).size === 1 ? first.result : dyn,
      cost: Math.max(...estimates.map(({ cost }) => cost)) + (costOf(operands) - skipped || 0),
      size: estimates.find(({ size }) => size)?.size,
    }
    const [indexed] = operands
    return name === '[]' && indexed && indexed.type.name !== 'optional'
      ? this.#item(checked, indexed)
      : checked
  }

  /** Newer servers go by the items that the rule has made, and older ones by the path. */
  #item(checked: Checked, { path = [], itemSize }: Checked): Checked {
    const item = { ...checked, path: [...path, '@items'] }
    return itemSize ? { ...item, size: () => Math.min(itemSize(), this.#sizeOf(item)) } : item
  }

  #sizes(operands: Checked[], expressions: Expression[]): Sizes {
    return {
      of: (index) => (operands[index] ? this.#sizeOf(operands[index]) : 0),
      ofText: () => {
        const [{ type: list, path } = { type: dyn }] = operands
        const type = list.parameters?.[0]
        return type?.name === 'string'
          ? this.#sizeOf({ type, cost: 0, path: path && [...path, '@items'] })
          : 0
      },
      literal: (index) => {
        const expression = expressions[index]
        return expression?.kind === 'literal' && typeof expression.value === 'number'
          ? Math.max(expression.value, 0)
          : undefined
      },
    }
  }

  #sizeOf({ type, path, size }: Checked): number {
    if (size) return size()
    const stored = path?.slice(1).reduce<Type | undefined>(stepInto, this.#self)
    if (stored?.field) this.measured.add(stored.field)
    const { name } = (type.name === 'optional' && type.parameters?.[0]) || type
    return stored?.size ?? (scalars.test(name) ? 1 : Infinity)
  }
}

function stepInto(type: Type | undefined, step: string): Type | undefined {
  if (step === '@items') return type?.parameters?.at(-1)
  if (step === '@keys') return type?.name === 'map' ? type.parameters?.[0] : undefined
  return type?.fields?.get(step)
}

function select(of: Checked, { field, optional }: { field: string; optional: boolean }): Checked {
  const isChained = of.type.name === 'optional'
  const holder = (isChained && of.type.parameters?.[0]) || of.type
  const name = fieldNamed(field)
  const type =
    holder.name === 'dyn' ? dyn : holder.name === 'map' ? holder.parameters?.[1] : holder.fields?.get(name)
  if (holder.fields && /\W/.test(field))
    refuse(`reads \`${field}\` in backticks. Write - as __dash__, . as __dot__ and / as __slash__.`)
  if (!type) {
    const others = [...(holder.fields?.keys() ?? [])].map(identifierOf).join(', ')
    return refuse(
      `reads ${field}, which is not a typed field of ${holder.field?.path ?? describeType(holder)}. ${others ? `Use one of: ${others}.` : 'Correct it.'}`,
    )
  }
  const cost = of.cost + Number(optional || (!isChained && holder.name !== 'dyn'))
  // The server reads a reserved word that is not escaped, but then finds no size for it.
  const path = optional || reserved.test(field) ? undefined : [...(of.path ?? []), name]
  return { type: optional || isChained ? named('optional', type) : type, cost, path }
}

/** A name such as `google.protobuf.Timestamp`, which does not start with a variable. */
function dotted(expression: Expression, scope?: Scope): string | undefined {
  if (expression.kind === 'name') return scope?.has(expression.name) ? undefined : expression.name
  const start = expression.kind === 'select' && dotted(expression.of, scope)
  return start ? `${start}.${expression.field}` : undefined
}

/** The server reads a literal pattern or duration at once. */
function checkLiteral(name: string, operands: Expression[]): void {
  const literal = operands[name === 'duration' ? 0 : 1]
  if (literal?.kind !== 'literal' || typeof literal.value !== 'string') return
  if (name === 'duration' && !/^[+-]?(0|((\d+\.?\d*|\.\d+)([nuµμm]?s|m|h))+)$/.test(literal.value))
    refuse(`has the duration '${literal.value}'. Use h, m or s, as in '36h'.`)
  const outsideClasses = literal.value.replace(
    /\\Q.*?(\\E|$)|\\[^1-9]|\[\^?\]?(\[:\^?\w+:\]|\\.|[^\]\\])*\]/g,
    '_',
  )
  if (/^(matches|find|findAll)$/.test(name) && /\(\?<?[=!]|\\[1-9](?!\d)/.test(outsideClasses))
    refuse('has a pattern with a look-around or a back-reference, which Go lacks. Write it without.')
}

const costOf = (parts: Checked[]): number => parts.reduce((sum, { cost }) => sum + cost, 0)

function refuseCall(name: string, operands: Checked[]): never {
  if (overloadsOf(name).length === 0) refuse(`calls ${name}(), which Kubernetes does not have. Correct it.`)
  const types = operands.map(({ type }) => describeType(type)).join(' and ') || 'nothing'
  refuse(
    `applies ${name} to ${types}, which it does not take. Correct it, or convert a value, as with double(x).`,
  )
}

function refuse(problem: string): never {
  throw new CompileError(problem)
}
