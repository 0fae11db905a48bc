// Refuses what the API server would refuse when the CRD is installed, while the field can still be named.
import { refuseUnknownOptions } from '../base/options.js'
import { UsageError } from '../base/usage-error.js'
import type { ValidationRule } from './annotations.js'
import { Checker } from './cel/checker.js'
import { times } from './cel/functions.js'
import { CompileError, parse } from './cel/syntax.js'
import { largestRequest, typeOf, type Type } from './cel/types.js'
import { checkDefault } from './defaults.js'
import { checkExtensions } from './extensions.js'
import { childNamed, childrenOf, maximumOf, validations, type Field, type OpenApiSchema } from './open-api.js'

const ruleBudget = 10_000_000
const schemaBudget = 100_000_000

/** For a list or a record that has no maximum, if its rules need one. An object has room for little more. */
const generousMaximum = 10_000

/** The server's estimate for one expression, over all the values that it is run on. */
interface Estimate {
  path: string
  expression: string
  cost: number
  /** The fields on whose sizes it depends. */
  fields: Field[]
}

/** Throws unless the server would take this schema. It gives `root` the maximums that its rules need. */
export function makeInstallable(root: Field): void {
  const first = overBudget(check(root, []))
  if (first.length === 0) return
  // Now, while it can still be seen which fields have no maximum.
  const refusals = new Map(first.map((each) => [each.path + each.expression, tooCostly(each)]))
  for (const { node } of first.flatMap(({ fields }) => fields)) {
    if (node.items) node.maxItems ??= Math.max(generousMaximum, node.minItems ?? 0)
    if (node.additionalProperties) node.maxProperties ??= generousMaximum
  }
  const [left] = overBudget(check(root, []))
  if (left) throw refusals.get(left.path + left.expression) ?? tooCostly(left)
}

function check(field: Field, enclosing: Field[]): Estimate[] {
  checkExtensions(field)
  const rules = field.node[validations] ?? []
  const type = rules.length > 0 ? typeOf(field, enclosing.length === 0) : undefined
  const here = rules.flatMap((rule) => checkRule(rule, type, field, enclosing))
  const inner = childrenOf(field).flatMap((child) => check(child, [...enclosing, field]))
  // The server does not look at the defaults within a record.
  if (!enclosing.some(({ node }) => node.additionalProperties)) checkDefault(field)
  return [...here, ...inner]
}

const reasons = ['FieldValueInvalid', 'FieldValueForbidden', 'FieldValueRequired', 'FieldValueDuplicate']

function checkRule(
  rule: ValidationRule,
  type: Type | undefined,
  field: Field,
  enclosing: Field[],
): Estimate[] {
  const { path } = field
  const { message, messageExpression, fieldPath, reason, optionalOldSelf } = rule
  refuseUnknownOptions(`${path}: a rule`, rule, [
    'rule',
    'message',
    'messageExpression',
    'fieldPath',
    'reason',
    'optionalOldSelf',
  ])
  function refuse(problem: string, expression = rule.rule): never {
    throw new UsageError(`${path}: The rule "${expression}" ${problem}`)
  }
  const self = type ?? refuse('is on a value that may hold anything. Give the value a type.')
  if (message ? !/^.+$/.test(message.trim()) : /[\r\n]/.test(rule.rule.trim()))
    refuse('needs a message of one line. Give it one.')
  if (reason !== undefined && !reasons.includes(reason))
    refuse(`has an unknown reason. Use one of: ${reasons.join(', ')}.`)
  if (fieldPath && !leadsToField(fieldPath, field.node))
    refuse(`has the fieldPath ${fieldPath}, which is no field. Write one like .name.`)

  const collections = enclosing.filter(({ node }) => node.items ?? node.additionalProperties)
  function compile(expression: string, result: string, runs: number, around: Field[]) {
    const checker = new Checker(self, optionalOldSelf)
    try {
      const { type, cost } = checker.check(parse(expression))
      if (type.name !== result) refuse(`gives ${type.name} and not ${result}. Correct it.`, expression)
      const estimate = { path, expression, cost: times(cost, runs), fields: [...around, ...checker.measured] }
      return { estimate, usesOldSelf: checker.usesOldSelf }
    } catch (error) {
      if (error instanceof CompileError) refuse(error.message, expression)
      throw error
    }
  }
  const { estimate, usesOldSelf } = compile(rule.rule, 'bool', runsOf(self, collections), collections)
  const unkeyed = collections.find(({ node }) => node.items && node['x-kubernetes-list-type'] !== 'map')
  if (usesOldSelf && unkeyed)
    refuse(
      `uses oldSelf within ${unkeyed.path}, whose items have no keys. Give that list listMapKeys, or put the rule on it.`,
    )
  if (!usesOldSelf && optionalOldSelf !== undefined)
    refuse('has optionalOldSelf, but does not use oldSelf. Remove that.')
  return [estimate, ...(messageExpression ? [compile(messageExpression, 'string', 1, []).estimate] : [])]
}

/** How many values of a field an object can hold. */
function runsOf({ leastBytes = 0 }: Type, collections: Field[]): number {
  const maximums = collections.map(({ node }) => maximumOf(node) ?? Infinity)
  return maximums.includes(Infinity)
    ? Math.floor(largestRequest / (leastBytes + 1))
    : maximums.reduce((a, b) => a * b, 1)
}

function leadsToField(path: string, start: OpenApiSchema): boolean {
  const steps = [...path.matchAll(/\.([^.[\]]+)|\['((?:\\.|[^'\\])*)'\]/g)]
  const end = steps.reduce<OpenApiSchema | undefined>(
    (node, [, plain, quoted = '']) => childNamed(node, plain ?? quoted.replace(/\\(.)/g, '$1')),
    start,
  )
  return end !== undefined && steps.map(([text]) => text).join('') === path
}

/** The estimates to blame, the dearest first. */
function overBudget(estimates: Estimate[]): Estimate[] {
  const sorted = estimates.toSorted((a, b) => b.cost - a.cost || 0)
  const tooDear = sorted.filter(({ cost }) => cost > ruleBudget)
  const total = sorted.reduce((sum, { cost }) => sum + Math.min(cost, ruleBudget), 0)
  return total > schemaBudget
    ? sorted.filter(({ cost }) => cost >= Math.min(sorted[0]?.cost ?? 0, ruleBudget) / 10)
    : tooDear
}

function tooCostly({ path, expression, cost, fields }: Estimate): UsageError {
  const start = `${path}: The rule "${expression}"`
  if (cost === Infinity) {
    return new UsageError(
      `${start} costs too much, since the API server cannot tell the size of a value that it computes, as with string(x) or orValue(). Work on fields directly, write a reserved word as in self.__namespace__, and build a message with '%d'.format([x]).`,
    )
  }
  const sized = [...new Map(fields.map((field) => [field.path, field])).values()].filter(
    ({ node }) =>
      node.items ?? node.additionalProperties ?? (!node.enum && (node.type ?? 'string') === 'string'),
  )
  const open = sized.filter(({ node }) => maximumOf(node) === undefined)
  const names = (open.length > 0 ? open : sized)
    .map(({ node, path }) => `${path} with ${howToLimit(node)}`)
    .join(', and ')
  const excess =
    cost > ruleBudget
      ? `${Math.ceil(cost / ruleBudget)} times what the API server allows`
      : 'too much, together with the other rules'
  const fix = names
    ? `${open.length > 0 ? 'Limit' : 'Lower the limit of'} ${names}, or simplify the rule.`
    : 'Simplify it.'
  return new UsageError(`${start} may cost ${excess}. ${fix}`)
}

function howToLimit(node: OpenApiSchema): string {
  if (node.additionalProperties) return '.meta({ maxProperties })'
  return node.type ? '.max()' : '.meta({ maxLength })'
}
