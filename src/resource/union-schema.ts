import { equal } from '../kube/json.js'
import {
  anyValue,
  hasRules,
  intOrString,
  isUntyped,
  preserve,
  refuseField,
  validations,
  within,
  type OpenApiSchema,
  type Place,
} from './open-api.js'
import { choiceSchema } from './scalar-schema.js'

/** A structural schema gives each field one type, so a union must be merged into one node. */
export function unionSchema(options: OpenApiSchema[], place: Place): OpenApiSchema {
  const [first] = options
  if (first && options.every((option) => equal(option, first))) return first
  return {
    ...mergeTypes(options, place),
    ...(place.underRules && sharedMaximums(options)),
    ...sharedHints(options, place.path),
    ...(options.some((option) => option.nullable) && { nullable: true }),
  }
}

const refuseRules = (path: string): never =>
  refuseField(path, 'CEL rules on one side of a union', 'Put them on the union itself.')

/** The server takes a rule's cost from these. */
function sharedMaximums(options: OpenApiSchema[]): OpenApiSchema {
  const largest = (key: 'maxLength' | 'maxItems') => {
    const maximums = options.filter(({ type }) => type !== 'integer').map((option) => option[key] ?? Infinity)
    const most = Math.max(...maximums)
    return Number.isFinite(most) ? most : undefined
  }
  return { maxLength: largest('maxLength'), maxItems: largest('maxItems') }
}

/** A hint holds for the whole union or not at all. */
function sharedHints(options: OpenApiSchema[], path: string): OpenApiSchema {
  const keys = new Set(options.flatMap(Object.keys).filter((key) => key.startsWith('x-kubernetes-')))
  keys.delete(preserve)
  keys.delete(intOrString)
  return Object.fromEntries(
    [...keys].map((key) => {
      const value = options[0]?.[key]
      if (options.every((option) => equal(option[key], value))) return [key, value]
      if (key === validations) return refuseRules(path)
      return refuseField(path, `${key} on one side of a union`, 'Put it on the union itself.')
    }),
  )
}

function mergeTypes(options: OpenApiSchema[], place: Place): OpenApiSchema {
  const { path } = place
  if (options.some(isUntyped)) return options.some(hasRules) ? refuseRules(path) : anyValue
  const typesOf = (option: OpenApiSchema) => (option[intOrString] ? ['integer', 'string'] : option.type)
  const types = [...new Set(options.flatMap(typesOf))].sort().join()
  if (types === 'integer,string') {
    // The server checks a pattern only against text.
    const patterns = new Set(options.filter(({ type }) => type !== 'integer').map(({ pattern }) => pattern))
    return { [intOrString]: true, ...(patterns.size === 1 && { pattern: [...patterns][0] }) }
  }
  if (options.every((option) => option.enum))
    return choiceSchema(
      options.flatMap((option) => option.enum),
      path,
    )
  if (types === 'string' || types === 'integer' || types === 'boolean') return { type: types }
  if (types === 'number' || types === 'integer,number') return { type: 'number' }
  if (types === 'array')
    return {
      type: 'array',
      items: unionSchema(
        options.map((option) => option.items ?? {}),
        within(place, '[]'),
      ),
    }
  if (options.every((option) => option.properties)) return mergeObjects(options, place)
  return refuseField(
    path,
    'a union of different types',
    'Use one type, a union of objects, z.union([z.int(), z.string()]), or z.unknown().',
  )
}

function mergeObjects(options: OpenApiSchema[], place: Place): OpenApiSchema {
  const names = new Set(options.flatMap((option) => Object.keys(option.properties ?? {})))
  const properties = [...names].map((name): [string, OpenApiSchema] => {
    const variants = options.map((option) => option.properties?.[name]).filter((field) => field !== undefined)
    const merged = unionSchema(variants, within(place, `.${name}`))
    const takesAnything = options.some((option) => option[preserve] && !option.properties?.[name])
    if (takesAnything && !place.underRules && !hasRules(merged)) return [name, anyValue]
    // The server would put one variant's default into the others too. The controller fills it in instead.
    return [name, variants.length === options.length ? merged : { ...merged, default: undefined }]
  })
  const required = [...names].filter((name) => options.every((option) => option.required?.includes(name)))
  const alternatives = options.map((option) => {
    const tags = Object.entries(option.properties ?? {}).filter(([, field]) => field.enum)
    return {
      required: option.required,
      properties: Object.fromEntries(tags.map(([name, tag]) => [name, { enum: tag.enum }])),
    }
  })
  return {
    type: 'object',
    properties: Object.fromEntries(properties),
    required: required.length > 0 ? required : undefined,
    anyOf: alternatives,
    [preserve]: options.some((option) => option[preserve]) || undefined,
  }
}
