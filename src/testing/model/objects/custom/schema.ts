// Validation by a CRD's schema. It ratchets: a value that an update leaves as it was is not looked at.
import { canonicalJson } from '../../../../kube/json-text.js'
import { equal, isFields, isList, own, type Fields } from '../../../../kube/json.js'
import { isLargeInteger } from '../../../../kube/large-integer.js'
import { childNamed, intOrString, type OpenApiSchema } from '../../../../resource/open-api.js'
import { Problems, quoted } from '../errors.js'
import { embedded, listKeys } from '../shapes.js'
import { hasFormat, patternOf } from './formats.js'

/** The keywords that the model reads, beyond those that every schema's type names. */
interface Schema extends OpenApiSchema {
  format?: string
  pattern?: string
  minLength?: number
  minProperties?: number
  minimum?: number
  maximum?: number
  exclusiveMinimum?: boolean
  exclusiveMaximum?: boolean
  multipleOf?: number
  allOf?: Schema[]
  oneOf?: Schema[]
  not?: Schema
}

function typeOf(value: unknown): string {
  if (value === null) return 'null'
  if (Number.isInteger(value) || isLargeInteger(value)) return 'integer'
  return isList(value) ? 'array' : typeof value
}

const keyOf = (item: unknown, keys: string[]): unknown =>
  keys.length > 0 && isFields(item) ? Object.fromEntries(keys.map((key) => [key, own(item, key)])) : item

export const itemKey = (item: unknown, keys: string[]): string => canonicalJson(keyOf(item, keys))

/** Finds what an item was before an update. Only the items of a list with keys can be told apart. */
export function earlierItems(before: unknown, schema: OpenApiSchema): (item: unknown) => unknown {
  const keys = listKeys(schema)
  if (!keys?.length || !isList(before)) return () => undefined
  const items = new Map(before.map((item) => [itemKey(item, keys), item]))
  return (item) => items.get(itemKey(item, keys))
}

/** Whether the server sees a value as unchanged. It cannot follow a field that the schema does not declare. */
export function isUnchanged(value: unknown, before: unknown, schema: OpenApiSchema): boolean {
  if (isFields(value) && isFields(before)) {
    const names = Object.keys(value)
    const isSame = (name: string): boolean => {
      const inner = childNamed(schema, name)
      return inner !== undefined && isUnchanged(value[name], own(before, name), inner)
    }
    return names.length === Object.keys(before).length && names.every(isSame)
  }
  if (!isList(value) || !isList(before) || schema['x-kubernetes-list-type'] !== 'map')
    return equal(value, before)
  const earlier = value === before ? (item: unknown) => item : earlierItems(before, schema)
  return (
    value.length === before.length &&
    value.every((item) => isUnchanged(item, earlier(item), schema.items ?? {}))
  )
}

export const within = (field: string, name: string): string => (field ? `${field}.${name}` : name)

export function checkSchema(
  value: unknown,
  before: unknown,
  schema: Schema,
  field: string,
  problems: Problems,
): void {
  if ((value === null && schema.nullable) || isUnchanged(value, before, schema)) return
  const type = typeOf(value)
  const wanted = schema[intOrString] ? 'integer,string' : schema.type
  const refuse = (detail: string) => problems.invalid(field || '<nil>', value, `${field} in body ${detail}`)
  const wrongType = (name: string, found: string) =>
    problems.add(
      'FieldValueTypeInvalid',
      field,
      'Invalid value',
      quoted(found),
      `${field} in body must be of type ${name}`,
      quoted(found),
    )
  if (wanted && !wanted.includes(type) && !(wanted === 'number' && type === 'integer'))
    wrongType(wanted, type)
  if (value !== null) checkAlternatives(value, schema, field, problems)
  if (typeof value === 'string') {
    const { maxLength = Infinity, minLength = 0, pattern, format } = schema
    const length =
      value.length <= maxLength && value.length >= 2 * minLength ? value.length : [...value].length
    if (length > maxLength) problems.tooLong(field, maxLength)
    else if (length < minLength) refuse(`should be at least ${minLength} chars long`)
    else if (pattern && !patternOf(pattern).test(value)) refuse(`should match '${pattern}'`)
    if (format && !hasFormat(value, format)) wrongType(format, value)
  } else if (type === 'integer' || type === 'number') checkNumber(Number(value), schema, refuse)
  else if (isList(value)) {
    const { items, minItems = 0, maxItems = Infinity } = schema
    const earlier = earlierItems(before, schema)
    value.forEach((item, index) => {
      if (items) checkSchema(item, earlier(item), items, `${field}[${index}]`, problems)
    })
    if (value.length < minItems) refuse(`should have at least ${minItems} items`)
    if (value.length > maxItems) problems.tooMany(field, value.length, maxItems)
  } else if (isFields(value)) checkObject(value, isFields(before) ? before : {}, schema, field, problems)
  if (schema.enum?.some((each) => equal(each, value)) === false)
    problems.unsupported(field, value, schema.enum)
}

function checkNumber(value: number, schema: Schema, refuse: (detail: string) => void): void {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema
  if (multipleOf && Math.abs(value / multipleOf - Math.round(value / multipleOf)) > 1e-9)
    refuse(`should be a multiple of ${multipleOf}`)
  if (exclusiveMinimum ? value <= minimum : value < minimum)
    refuse(`should be greater than ${exclusiveMinimum ? '' : 'or equal to '}${minimum}`)
  if (exclusiveMaximum ? value >= maximum : value > maximum)
    refuse(`should be less than ${exclusiveMaximum ? '' : 'or equal to '}${maximum}`)
}

function checkObject(value: Fields, before: Fields, schema: Schema, field: string, problems: Problems): void {
  const { minProperties = 0, maxProperties = Infinity, required = [] } = schema
  const names = Object.keys(value)
  if (names.length < minProperties)
    return problems.invalid(field, value, `${field} in body should have at least ${minProperties} properties`)
  if (names.length > maxProperties) return problems.tooMany(field, names.length, maxProperties)
  for (const name of names) {
    const inner = childNamed(schema, name)
    if (inner) checkSchema(value[name], own(before, name), inner, within(field, name), problems)
  }
  for (const name of required) if (!Object.hasOwn(value, name)) problems.required(within(field, name))
  if (schema[embedded])
    for (const name of ['apiVersion', 'kind']) if (!value[name]) problems.required(within(field, name))
}

function checkAlternatives(
  value: unknown,
  { anyOf, oneOf, allOf, not }: Schema,
  field: string,
  problems: Problems,
): void {
  if (!anyOf && !oneOf && !allOf && !not) return
  const causesFor = (schema: Schema) => {
    const found = new Problems()
    checkSchema(value, undefined, schema, field, found)
    return found.causes
  }
  const refuse = (detail: string, causes: Problems['causes'] = []): void => {
    problems.invalid('<nil>', '', `"${field}" must ${detail}`)
    problems.causes.push(...causes)
  }
  const [ofAny, ofOne, ofAll] = [anyOf, oneOf, allOf].map((schemas) => schemas?.map(causesFor))
  if (ofAny?.every((causes) => causes.length > 0)) refuse('validate at least one schema (anyOf)', ofAny[0])
  const valid = ofOne?.filter((causes) => causes.length === 0).length ?? 1
  if (valid !== 1)
    refuse(
      `validate one and only one schema (oneOf). Found ${valid ? `${valid} valid alternatives` : 'none valid'}`,
      valid ? [] : ofOne?.[0],
    )
  if (ofAll?.some((causes) => causes.length > 0)) refuse('validate all the schemas (allOf)', ofAll.flat())
  if (not && causesFor(not).length === 0) refuse('not validate the schema (not)')
}

/** Refuses an item that a set or a list with keys has twice. */
export function checkRepeats(
  value: unknown,
  before: unknown,
  schema: OpenApiSchema | undefined,
  field: string,
  problems: Problems,
): void {
  if (!schema || value === before) return
  if (isFields(value)) {
    for (const name in value) {
      if (typeof value[name] !== 'object') continue
      const path = schema.properties ? within(field, name) : `${field}[${name}]`
      checkRepeats(
        value[name],
        isFields(before) ? own(before, name) : undefined,
        childNamed(schema, name),
        path,
        problems,
      )
    }
  }
  if (!isList(value)) return
  const keys = listKeys(schema)
  const odd = keys?.length ? value.findIndex((item) => item !== null && !isFields(item)) : -1
  if (odd >= 0)
    return problems.invalid(`${field}[${odd}]`, value[odd], 'must be an object for an array of list-type map')
  const counts = new Map<string, number>()
  value.forEach((item, index) => {
    checkRepeats(item, undefined, schema.items, `${field}[${index}]`, problems)
    if (!keys) return
    const key = itemKey(item, keys)
    counts.set(key, (counts.get(key) ?? 0) + 1)
    if (counts.get(key) === 2) problems.duplicate(`${field}[${index}]`, keyOf(item, keys))
  })
}
