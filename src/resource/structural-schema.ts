import { z } from 'zod'
import { clone, equal, fieldOf, isFields, isList, own } from '../kube/json.js'
import { withDefaults } from './defaults.js'
import { checkNoRuleIsLost } from './early-hints.js'
import { distinct, hintsOf, maximums, type Hints } from './hints.js'
import {
  anyValue,
  hasRules,
  preserve,
  refuseField,
  validations,
  within,
  type OpenApiSchema,
  type Place,
} from './open-api.js'
import { allowingNull, choiceSchema, numberSchema, stringSchema } from './scalar-schema.js'
import { lengthBounds, serverChecks } from './server-checks.js'
import { unionSchema } from './union-schema.js'

type Schema = z.core.$ZodType

const deepestNesting = 40

const fixes: Record<string, string> = {
  date: 'Use z.iso.datetime().',
  bigint: 'Use z.int() or a string.',
  map: 'Use z.record().',
  set: 'Use z.array().',
  tuple: 'Use z.array() or z.object().',
  pipe: 'Convert the value in the controller instead.',
  transform: 'Convert the value in the controller instead.',
  catch: 'Use .default().',
  intersection: 'Use .extend().',
  custom: 'Use freeForm(), or a plain type with .refine().',
}

/**
 * Turns a zod schema into a CRD's structural schema that accepts all that zod does. A check that the server would
 * judge otherwise is left out, since the runtime parses each object before it is used.
 */
export function structuralSchema(schema: Schema, outer: Place): OpenApiSchema {
  const { path, enclosing } = outer
  if (enclosing.includes(schema) || enclosing.length > deepestNesting * 3) {
    refuseField(path, 'a schema that contains itself', 'Use freeForm() or z.unknown() for the inner part.')
  }
  const hints = hintsOf(schema)
  const { description, rules, listMapKeys, extensions, malformed, warnings } = hints
  if (malformed) refuseField(path, 'these rules', "Write .meta({ rules: [{ rule: 'self > 0' }] }).")
  for (const warning of warnings) outer.warn(`${path}: ${warning}`)
  if (schema instanceof z.core.$ZodObject) checkNoRuleIsLost(schema, hints, path)

  const underRules = outer.underRules || rules.length > 0 || listMapKeys !== undefined
  const place = { ...outer, underRules, enclosing: [...enclosing, schema] }
  const node = allowingNull(shapeOf(schema as z.core.$ZodTypes, place, hints), underRules)
  for (const [key, type] of maximums) {
    if (!(key in extensions) || (node.type ?? 'string') === type) continue
    outer.warn(`${path}: The key "${key}" in .meta() has no effect on this type. Remove it.`)
    delete extensions[key]
  }
  Object.assign(node, clone({ description, ...extensions }))
  if (rules.length > 0) node[validations] = distinct([...(node[validations] ?? []), ...rules])
  // The server runs rules on a default as it is written, where they would miss the fields that have defaults too.
  if (hasRules(node)) node.default = withDefaults(node.default, node)
  return clone(listMapKeys ? asListMap(node, listMapKeys, path) : node)
}

function shapeOf(schema: z.core.$ZodTypes, place: Place, { extensions }: Hints): OpenApiSchema {
  const { def } = schema._zod
  const { path } = place
  const checks = serverChecks(schema, place)
  const coerces = fieldOf(def, 'coerce') === true && place.stored === 'input' && !place.underRules
  switch (def.type) {
    case 'string':
      return coerces ? anyValue : stringSchema(checks, place)
    case 'template_literal':
      return stringSchema(checks, place, schema._zod.pattern)
    case 'number':
      return coerces ? anyValue : numberSchema(checks)
    case 'boolean':
      return coerces ? anyValue : { type: 'boolean' }
    case 'enum':
    case 'literal':
      return choiceSchema([...(schema._zod.values ?? [])], path)
    case 'any':
    case 'unknown':
      return anyValue
    case 'optional':
    case 'nonoptional':
    case 'readonly':
      return structuralSchema(def.innerType, place)
    case 'nullable':
      return { ...structuralSchema(def.innerType, place), nullable: true }
    case 'lazy':
      return structuralSchema(def.getter(), place)
    case 'default':
    case 'prefault':
      return defaultSchema(def, place)
    case 'array': {
      const { min, max } = lengthBounds(checks)
      const items = structuralSchema(def.element, within(place, '[]'))
      return { type: 'array', items, minItems: min, maxItems: max }
    }
    case 'record':
      return recordSchema(def, place)
    case 'object':
      return objectSchema(def, place)
    case 'union': {
      const options = def.options.filter((option) => !['null', 'undefined'].includes(option._zod.def.type))
      const nullable = def.options.some((option) => option._zod.def.type === 'null')
      return {
        ...unionSchema(
          options.map((option) => structuralSchema(option, place)),
          place,
        ),
        ...(nullable && { nullable }),
      }
    }
    default:
      if (def.type === 'custom' && extensions[preserve]) return { type: 'object' }
      return refuseField(
        path,
        `zod's ${def.type === 'pipe' ? 'transform' : def.type}`,
        fixes[def.type] ?? 'Use a JSON type.',
      )
  }
}

function defaultSchema(def: z.core.$ZodDefaultDef | z.core.$ZodPrefaultDef, place: Place): OpenApiSchema {
  // Reading `defaultValue` runs the user's function, if there is one.
  const { innerType, defaultValue } = def
  if (!equal(defaultValue, def.defaultValue)) {
    refuseField(place.path, 'a default that changes', 'Use a constant, or fill it in in the controller.')
  }
  if (canBeStored(defaultValue, innerType))
    return { ...structuralSchema(innerType, place), default: defaultValue }
  // zod does not check a default, as in `z.url().default('')`, but would check it once the server had stored it.
  const unchecked = place.unchecked || place.stored === 'output'
  return { ...structuralSchema(innerType, { ...place, unchecked }), default: undefined }
}

function canBeStored(value: unknown, schema: Schema): boolean {
  try {
    const { success, data } = z.safeParse(schema, value)
    return success && hasFieldsOf(data, value)
  } catch {
    // A refinement may use something that its module has yet to define.
    return true
  }
}

/** The server refuses a default that has unknown fields, which zod strips. */
function hasFieldsOf(parsed: unknown, given: unknown): boolean {
  if (isList(parsed) && isList(given)) return given.every((item, index) => hasFieldsOf(parsed[index], item))
  if (!isFields(parsed) || !isFields(given)) return parsed !== undefined || given === undefined
  return Object.entries(given).every(([name, value]) => hasFieldsOf(own(parsed, name), value))
}

function recordSchema(def: z.core.$ZodRecordDef, place: Place): OpenApiSchema {
  if (hintsOf(def.keyType).rules.length > 0) {
    refuseField(
      place.path,
      'CEL rules on the keys of a record',
      'Put them on the record, as in self.all(key, …).',
    )
  }
  const values = structuralSchema(def.valueType, within(place, '.*'))
  // A loose record takes any value under a key that its key's schema refuses.
  const isLoose = fieldOf(def, 'mode') === 'loose' && !place.underRules && !hasRules(values)
  return isLoose || equal(values, anyValue)
    ? { type: 'object', [preserve]: true }
    : { type: 'object', additionalProperties: values }
}

function objectSchema({ shape, catchall }: z.core.$ZodObjectDef, place: Place): OpenApiSchema {
  const others = catchall?._zod.def.type ?? 'never'
  if (!['never', 'unknown', 'any'].includes(others)) {
    refuseField(place.path, 'named fields beside typed unnamed ones', 'Use z.record() or z.looseObject().')
  }
  const fields = Object.entries(shape)
  const required = fields.filter(([, field]) => field._zod.optin === undefined).map(([name]) => name)
  return {
    type: 'object',
    properties: Object.fromEntries(
      fields.map(([name, field]) => [name, structuralSchema(field, within(place, `.${name}`))]),
    ),
    required: required.length > 0 && !place.unchecked ? required : undefined,
    [preserve]: others !== 'never' || undefined,
  }
}

function asListMap(list: OpenApiSchema, keys: string[], path: string): OpenApiSchema {
  for (const key of keys) {
    const field = list.items?.properties?.[key]
    const alwaysSet = list.items?.required?.includes(key) || field?.default !== undefined
    if (!field || !alwaysSet || field.nullable || field.type === 'object' || field.type === 'array') {
      refuseField(
        path,
        `a list keyed by "${key}"`,
        'A key must be a plain field of each item, required or with a default, and never null.',
      )
    }
  }
  return { ...list, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': keys }
}
