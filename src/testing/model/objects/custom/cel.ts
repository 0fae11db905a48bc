// Evaluates CEL with a library, on values that have the types which the server takes from their schema.
import { Environment, EvaluationError, Optional, type ParseResult } from '@marcbachmann/cel-js'
import { messageOf } from '../../../../base/usage-error.js'
import { isFields, isList, own } from '../../../../kube/json.js'
import { isLargeInteger } from '../../../../kube/large-integer.js'
import { identifierOf } from '../../../../resource/cel/types.js'
import { childNamed, type OpenApiSchema } from '../../../../resource/open-api.js'
import { nanosOf } from '../quantity.js'
import { listKeys } from '../shapes.js'
import { patternOf } from './formats.js'
import { itemKey } from './schema.js'

/** `error` is one that the server has too. `unknown` says why the library could not tell. */
export type Outcome = { value: unknown } | { error: string } | { unknown: string }

interface Selection {
  op: string
  args: [of: unknown, field: string]
}

/** The library's `has` takes only a chain of names, and so not `has(oldSelf.value().spec)`. */
function hasField({ args: [selection] }: { args: [Selection] }): object {
  const [of, field] = selection.args
  return {
    async: false,
    typeCheck(
      checker: { check(node: unknown, scope: unknown): void; getType(name: string): unknown },
      _macro: unknown,
      scope: unknown,
    ) {
      checker.check(of, scope)
      return checker.getType('bool')
    },
    evaluate(evaluator: { run(node: unknown, scope: unknown): unknown }, _macro: unknown, scope: unknown) {
      const result = evaluator.run(of, scope)
      const holder: unknown = result instanceof Optional ? result.orValue(undefined) : result
      return holder instanceof Map ? holder.has(field) : isFields(holder) && Object.hasOwn(holder, field)
    },
  }
}

const environments = new Map<string, Environment>()

const newEnvironment = (oldSelfType: string): Environment =>
  new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
    .registerVariable('self', 'dyn')
    .registerVariable('oldSelf', oldSelfType)
    .registerFunction('hasField(ast): bool', hasField)
    .registerFunction('string.matchesAsInGo(string): bool', (text: string, pattern: string) =>
      patternOf(pattern).test(text),
    )
    .registerFunction('string.replace(string, string): string', (text: string, old: string, next: string) =>
      text.replaceAll(old, () => next),
    )
    .registerFunction('isQuantity(string): bool', (text: string) => nanosOf(text) !== undefined)

const textOrCall = /[rR](?:"[^"]*"|'[^']*')|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'|\b(has|matches)\s*\(/g
const programs = new Map<string, ParseResult>()

function compiled(source: string, oldSelfType = 'dyn'): ParseResult {
  let program = programs.get(oldSelfType + source)
  if (!program) {
    const environment = environments.get(oldSelfType) ?? newEnvironment(oldSelfType)
    environments.set(oldSelfType, environment)
    // A function of the library cannot be replaced, so calls are renamed.
    const renamed = source.replace(textOrCall, (text, name?: string) =>
      name ? (name === 'has' ? 'hasField(' : 'matchesAsInGo(') : text,
    )
    programs.set(oldSelfType + source, (program = environment.parse(renamed)))
  }
  return program
}

const sharedErrors = /^(no_such_key|index_out_of_\w+|\w+_by_zero|optional_value_missing|numeric_overflow)$/

export function evaluate(
  source: string,
  schema: OpenApiSchema,
  self: unknown,
  oldSelf: unknown,
  optionalOldSelf = false,
): Outcome {
  try {
    const old = oldSelf !== undefined && source.includes('oldSelf') ? typed(oldSelf, schema, self) : undefined
    return {
      value: compiled(
        source,
        optionalOldSelf ? 'optional<dyn>' : 'dyn',
      )({
        self: typed(self, schema),
        oldSelf: optionalOldSelf ? Optional.of(old) : old,
      }),
    }
  } catch (error) {
    const summary = messageOf(error).replace(/\n[^]*/, '')
    if (!(error instanceof EvaluationError) || !sharedErrors.test(error.code)) return { unknown: summary }
    return { error: summary.charAt(0).toLowerCase() + summary.slice(1) }
  }
}

const reserved =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/
const converted = new WeakMap<object, { schema: OpenApiSchema; value: unknown }>()

/** Sets and lists with keys are equal in any order. The library does not know that, so they take the order of `like`. */
function typed(value: unknown, schema: OpenApiSchema, like: unknown = value): unknown {
  if (typeof value === 'number')
    return schema.type !== 'number' && Number.isInteger(value) ? BigInt(value) : value
  if (isLargeInteger(value)) return schema.type === 'number' ? Number(value) : value.valueOf()
  if (typeof value === 'string') return typedText(value, schema.format)
  if (!isList(value) && !isFields(value)) return value
  const known = like === value ? converted.get(value) : undefined
  if (known?.schema === schema) return known.value
  const result = isList(value)
    ? typedList(value, schema, isList(like) ? like : value)
    : typedMap(value, schema, isFields(like) ? like : value)
  if (like === value) converted.set(value, { schema, value: result })
  return result
}

function typedText(text: string, format: unknown): unknown {
  if (format === 'date-time' || format === 'date') return new Date(text)
  if (format === 'byte') return new Uint8Array(Buffer.from(text, 'base64'))
  return format === 'duration' ? compiled('duration(self)')({ self: text }) : text
}

function typedList(list: unknown[], schema: OpenApiSchema, like: unknown[]): unknown[] {
  const { items = {} } = schema
  const keys = listKeys(schema)
  if (!keys || like === list) return list.map((item, index) => typed(item, items, like[index]))
  const positions = new Map(like.map((item, index) => [itemKey(item, keys), index]))
  return list
    .map((item) => ({ item, position: positions.get(itemKey(item, keys)) ?? like.length }))
    .sort((a, b) => a.position - b.position)
    .map(({ item, position }) => typed(item, items, like[position]))
}

function typedMap(fields: object, schema: OpenApiSchema, like: object): Map<string, unknown> {
  const map = new Map<string, unknown>()
  for (const [name, field] of Object.entries<unknown>({ ...fields })) {
    if (field === undefined || (field === null && schema.properties)) continue
    // A rule sees only these two fields of a resource's metadata.
    const isMetadata = name === 'metadata' && 'kind' in fields && isFields(field)
    const visible = isMetadata ? { name: field.name, generateName: field.generateName } : field
    const value = typed(visible, childNamed(schema, name) ?? anything, own(like, name))
    map.set(schema.properties ? identifierOf(name) : name, value)
    if (schema.properties && reserved.test(name)) map.set(`__${name}__`, value)
  }
  return map
}

const anything: OpenApiSchema = {}
