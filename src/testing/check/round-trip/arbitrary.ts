import fc from 'fast-check'
import { z } from 'zod'
import { canonicalJson } from '../../../kube/json-text.js'
import { fieldOf, isFields, isList } from '../../../kube/json.js'

type Schema = z.core.JSONSchema.JSONSchema

/** Values in the shape of a schema. Some may break its refinements, which are only functions. */
export const arbitraryOf = (schema: z.ZodType): fc.Arbitrary<unknown> =>
  draw(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any', metadata: withoutIds }))

// zod writes a schema that has an id as a reference. Of all metadata, only the keys of lists are needed.
const withoutIds = Object.assign(z.registry<z.GlobalMeta>(), {
  get: (schema: z.core.$ZodType) => ({ listMapKeys: z.globalRegistry.get(schema)?.listMapKeys }),
})

const word = fc.string({ unit: fc.constantFrom(...'abc123'), minLength: 1, maxLength: 5 })

function draw(schema: Schema | boolean | undefined): fc.Arbitrary<unknown> {
  if (typeof schema !== 'object') return word
  const options = schema.anyOf ?? schema.oneOf
  if (options) return fc.oneof(...options.map(draw))
  if (schema.const !== undefined) return fc.constant(schema.const)
  if (schema.enum) return fc.constantFrom(...schema.enum)
  if (isList(schema.type)) return fc.oneof(...schema.type.map((type) => draw({ ...schema, type })))
  switch (schema.type) {
    case 'null':
      return fc.constant(null)
    case 'boolean':
      return fc.boolean()
    case 'integer':
    case 'number':
      return numbers(schema)
    case 'string':
      return strings(schema)
    case 'array':
      return lists(schema)
    case 'object':
      return objects(schema)
    default:
      return fc.dictionary(word, word, { maxKeys: 2 })
  }
}

function numbers({
  type,
  minimum,
  maximum,
  exclusiveMinimum,
  exclusiveMaximum,
  multipleOf,
}: Schema): fc.Arbitrary<number> {
  // Eighths are exact in binary, so arithmetic in a converter is not blamed for rounding.
  const step = multipleOf ?? (type === 'integer' ? 1 : 1 / 8)
  const low =
    typeof exclusiveMinimum === 'number'
      ? Math.floor(exclusiveMinimum / step) + 1
      : Math.ceil((minimum ?? -Infinity) / step)
  const high =
    typeof exclusiveMaximum === 'number'
      ? Math.ceil(exclusiveMaximum / step) - 1
      : Math.floor((maximum ?? Infinity) / step)
  const nearZero = Math.min(Math.max(0, low), high)
  const within = (reach: number): fc.Arbitrary<number> =>
    fc.integer({ min: Math.max(low, nearZero - reach), max: Math.max(low, Math.min(high, nearZero + reach)) })
  return fc.oneof(within(20), within(1_000_000)).map((count) => count * step)
}

function strings({ format, pattern, minLength = 0, maxLength }: Schema): fc.Arbitrary<string> {
  if (format === 'uri') return fc.webUrl()
  if (format === 'email') return word.map((name) => `${name}@example.com`)
  try {
    if (pattern) return fc.stringMatching(new RegExp(pattern))
  } catch {
    // fast-check cannot draw from every pattern. The report says if too few objects were valid.
  }
  return fc.string({ minLength, maxLength: Math.min(maxLength ?? Infinity, minLength + 12) })
}

function lists(schema: Schema): fc.Arbitrary<unknown[]> {
  const { items, minItems = 0, maxItems = Infinity, listMapKeys: keys } = schema
  const item = draw(isList(items) ? items[0] : items)
  const size = { minLength: minItems, maxLength: Math.min(maxItems, minItems + 3) }
  if (!isList(keys)) return fc.array(item, size)
  const selector = (each: unknown): string =>
    canonicalJson(keys.map((key) => isFields(each) && fieldOf(each, String(key))))
  return fc.uniqueArray(item, { ...size, selector })
}

function objects({
  properties,
  required = [],
  propertyNames,
  additionalProperties,
}: Schema): fc.Arbitrary<unknown> {
  if (properties) {
    const fields = Object.entries(properties).map(([name, field]) => [name, draw(field)] as const)
    return fc.record(Object.fromEntries(fields), { requiredKeys: required })
  }
  const value = draw(additionalProperties)
  if (required.length > 0) return fc.record(Object.fromEntries(required.map((name) => [name, value])))
  const isPlain = typeof propertyNames !== 'object' || !(propertyNames.enum ?? propertyNames.pattern)
  return fc.dictionary(isPlain ? word : draw(propertyNames).map(String), value, { maxKeys: 3 })
}
