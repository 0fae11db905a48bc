// Specs that differ from a given one in one field.
import { isFields, isList, own, type Fields } from '../../../kube/json.js'
import { validations, type OpenApiSchema } from '../../../resource/open-api.js'

type Step = string | number

export interface Edit {
  steps: Step[]
  value: unknown
  /** The value that it replaces, if it does not add one. */
  given?: unknown
  /** It is the second edit of a number, which starts higher. */
  isHigher?: boolean
}

const mostOfEachSort = 8

/** Changed values, and then added ones. Those nearest to the top of the spec come first. */
export function editsOf(spec: unknown, schema: OpenApiSchema): Edit[] {
  const all = editsAt(spec, schema, []).sort((a, b) => a.steps.length - b.steps.length)
  return [true, false].flatMap((changes) =>
    all.filter(({ given }) => (given !== undefined) === changes).slice(0, mostOfEachSort),
  )
}

/** Values that a schema may allow and a controller should not. */
export function badEditsOf(spec: unknown, schema: OpenApiSchema): Edit[] {
  const byField = new Map(editsOf(spec, schema).map((edit) => [edit.steps.join('.'), edit]))
  return [...byField.values()].flatMap(({ steps, given }) =>
    ['string', 'number'].includes(typeof given)
      ? { steps, given, value: typeof given === 'string' ? 'Not valid!' : -1 }
      : [],
  )
}

export function withEdit(target: unknown, { steps: [step, ...rest], value }: Edit): unknown {
  if (step === undefined) return value
  const edited = (inner: unknown): unknown => withEdit(inner, { steps: rest, value })
  if (isList(target)) return target.toSpliced(Number(step), 1, edited(target[Number(step)]))
  const fields = isFields(target) ? target : {}
  return { ...fields, [step]: edited(own(fields, String(step))) }
}

function editsAt(given: unknown, schema: OpenApiSchema, steps: Step[]): Edit[] {
  if (isImmutable(schema)) return []
  if (isList(given)) {
    const { items = {} } = schema
    const added = given.length === 0 ? sampleOf(items) : anotherItem(given[0], items)
    return [...editsAt(given[0], items, [...steps, 0]), ...adding([...steps, given.length], added)]
  }
  if (!isFields(given)) {
    const value = another(given, schema)
    const higher = typeof given === 'number' && !schema.enum && given < Number(schema.maximum ?? Infinity)
    return [
      ...(value === undefined ? [] : [{ steps, value, given }]),
      ...(higher ? [{ steps, value: given + 1, given, isHigher: true }] : []),
    ]
  }
  const { properties = {} } = schema
  const values = isFields(schema.additionalProperties) ? schema.additionalProperties : undefined
  return [
    ...Object.entries(given).flatMap(([name, inner]) =>
      editsAt(inner, properties[name] ?? values ?? {}, [...steps, name]),
    ),
    ...Object.entries({ ...properties, ...(values && { extra: values }) })
      .filter(([name, field]) => own(given, name) === undefined && !isImmutable(field))
      .flatMap(([name, field]) => adding([...steps, name], another(field.default, field) ?? sampleOf(field))),
  ]
}

const adding = (steps: Step[], value: unknown): Edit[] => (value === undefined ? [] : [{ steps, value }])

const isImmutable = (schema: OpenApiSchema): boolean =>
  /"rule":"(self ?== ?oldSelf|oldSelf ?== ?self)"/.test(JSON.stringify(schema[validations] ?? []))

function another(value: unknown, schema: OpenApiSchema): unknown {
  if (value === undefined) return undefined
  if (schema.enum) return schema.enum.find((choice) => choice !== value)
  if (typeof value === 'boolean') return !value
  if (typeof value === 'number')
    return value > Math.max(0, Number(schema.minimum ?? 0)) ? value - 1 : undefined
  return typeof value === 'string' ? `${value}x` : undefined
}

/** An item of a list must usually differ from the others in its name. */
function anotherItem(item: unknown, schema: OpenApiSchema): unknown {
  if (!isFields(item)) return another(item, schema)
  return typeof item.name === 'string' ? { ...item, name: another(item.name, {}) } : sampleOf(schema)
}

function sampleOf(schema: OpenApiSchema): unknown {
  if (schema.enum) return schema.enum[0]
  if (schema.type === 'array') return [sampleOf(schema.items ?? {}) ?? []].flat()
  if (schema.type === 'object') return sampleObject(schema)
  const number = Math.max(1, Number(schema.minimum ?? 1))
  return own({ string: 'extra', boolean: true, integer: number, number }, schema.type ?? '')
}

function sampleObject({ properties = {}, required, additionalProperties }: OpenApiSchema): Fields {
  if (isFields(additionalProperties)) return { extra: sampleOf(additionalProperties) }
  const names = required?.length ? required : Object.keys(properties).slice(0, 1)
  return Object.fromEntries(names.map((name) => [name, sampleOf(properties[name] ?? {})]))
}
