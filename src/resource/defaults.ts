// The API server checks each default against its field's rules, as it is written, and refuses the CRD if one fails.
import { UsageError } from '../base/usage-error.js'
import { isFields, isList } from '../kube/json.js'
import type { ValidationRule } from './annotations.js'
import { isBroken, Optional } from './cel/evaluate.js'
import { CompileError, parse } from './cel/syntax.js'
import { childNamed, maximumOf, validations, type Field, type OpenApiSchema } from './open-api.js'

/** A value with the defaults of its fields, as the server stores it. */
export function withDefaults(value: unknown, node: OpenApiSchema): unknown {
  const { items, properties = {} } = node
  if (isList(value)) return items ? value.map((item) => withDefaults(item, items)) : value
  if (!isFields(value)) return value
  const defaults = Object.entries(properties).flatMap(
    ([name, { default: given = null }]): [string, unknown][] => (given === null ? [] : [[name, given]]),
  )
  const fields = Object.entries(value).map(([name, field]): [string, unknown] => [
    name,
    withDefaults(field, childNamed(node, name) ?? {}),
  ])
  return Object.fromEntries([...defaults, ...fields])
}

/** Whether a rule is known to refuse a value that is new, or that is left as it was. */
export function refuses({ rule, optionalOldSelf }: ValidationRule, self: unknown): boolean {
  const earlier = optionalOldSelf ? [new Optional(self), new Optional()] : [self]
  try {
    return earlier.some((oldSelf) => isBroken(parse(rule), { self, oldSelf }))
  } catch (error) {
    // It is refused for that instead.
    if (error instanceof CompileError) return false
    throw error
  }
}

export function checkDefault({ node, path }: Field): void {
  const problem = problemWith(node.default, node)
  if (problem) throw new UsageError(`${path}: The default ${problem}. Change one of the two.`)
}

function problemWith(value: unknown, node: OpenApiSchema): string | undefined {
  if (value === undefined || value === null) return undefined
  const types = isList(value) ? ['array'] : [typeof value, Number.isInteger(value) && 'integer']
  if (node.type && !types.includes(node.type)) return `is not of the field's type, ${node.type}`
  const size = (typeof value === 'string' ? [...value] : Object.keys(value)).length
  const maximum = maximumOf(node) ?? Infinity
  if (size > maximum) return `is larger than the maximum, ${maximum}`
  if (node['x-kubernetes-embedded-resource'] && !(isFields(value) && value.apiVersion && value.kind))
    return 'lacks the apiVersion or the kind of an embedded resource'
  const broken = node[validations]?.find((rule) => refuses(rule, value))
  if (broken) return `breaks the rule "${broken.rule}"`
  if (typeof value !== 'object') return undefined
  return Object.entries(value)
    .map(([name, inner]) => problemWith(inner, node.items ?? childNamed(node, name) ?? {}))
    .find(Boolean)
}
