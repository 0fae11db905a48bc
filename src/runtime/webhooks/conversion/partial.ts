// A server-side apply also converts objects from which some manager's fields have been taken out. Converters are
// written for whole objects, so they run twice, on two different completions. What comes out the same both times
// does not depend on the missing fields.
import { equal, isFields, isList, own, put, type Fields } from '../../../kube/json.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'
import { fieldSchema } from './schema.js'

const alwaysPresent = ({ properties = {}, required = [] }: OpenApiSchema): [string, OpenApiSchema][] =>
  Object.entries(properties).filter(([name, field]) => required.includes(name) || field.default !== undefined)

/** Fills in each field that a whole object would have, with a low or a high placeholder. */
export function complete(value: unknown, schema: OpenApiSchema | undefined, high: boolean): unknown {
  if (!schema) return value
  if (isList(value)) return value.map((item) => complete(item, schema.items, high))
  if (!isFields(value)) return value
  const whole: Fields = {}
  for (const [name, field] of Object.entries(value))
    put(whole, name, complete(field, fieldSchema(schema, name), high))
  for (const [name, field] of alwaysPresent(schema))
    if (own(whole, name) === undefined) put(whole, name, placeholder(field, high))
  return whole
}

function placeholder(schema: OpenApiSchema, high: boolean): unknown {
  if (schema.enum) return schema.enum.at(high ? -1 : 0)
  if (schema.type === 'boolean') return high
  if (schema.type === 'integer' || schema.type === 'number') return high ? 7919 : 0
  if (schema.type === 'array') return high ? [placeholder(schema.items ?? {}, high)] : []
  if (schema.type === 'object') return complete({}, schema, high)
  return high ? '7919' : ''
}

/** What two values have in common, or `undefined` if that is nothing. */
export function common(a: unknown, b: unknown): unknown {
  if (equal(a, b)) return a
  if (isList(a) && isList(b) && a.length === b.length) {
    const items = a.map((item, index) => common(item, b[index]))
    return items.includes(undefined) ? undefined : items
  }
  if (!isFields(a) || !isFields(b)) return undefined
  const fields = Object.entries(a)
    .map(([name, field]) => [name, common(field, own(b, name))] as const)
    .filter(([, field]) => field !== undefined)
  return fields.length > 0 ? Object.fromEntries(fields) : undefined
}
