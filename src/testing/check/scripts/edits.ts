// Objects that differ from a given one in one field.
import { isFields, isList, own, type Fields } from '../../../kube/json.js'
import { Secret } from '../../../kube/kinds.js'
import { childNamed, validations, type OpenApiSchema } from '../../../resource/open-api.js'
import type { AnyManifest } from '../../manifests.js'
import { decoded } from '../compare/words.js'
import { firstValue, furtherValues, isChoice, isScalar, otherValues, type Scalar } from './values.js'

type Step = string | number

export interface Edit {
  /** From the top of the object. */
  steps: Step[]
  /** It is absent if the edit removes the field. */
  value?: unknown
  /** It is absent if the edit adds the field. */
  given?: unknown
  schema: OpenApiSchema
  /** Which edit of this field it is, from 1. */
  nth: number
}

/** An edit that replaces one text, number or flag by another. */
export type Change = Edit & { value: Scalar; given: Scalar }

export const isChange = (edit: Edit): edit is Change => isScalar(edit.given) && isScalar(edit.value)

export const isOfChoice = ({ given, value, schema }: Edit): boolean => isChoice(given ?? value, schema)

const most = { changes: 24, removals: 12, additions: 12 }
const texts: OpenApiSchema = { type: 'object', additionalProperties: { type: 'string' } }

/**
 * Changed values, removed ones and added ones. Each field gets an edit before any gets two, and those nearest to the
 * top come first. Labels are edited too, and so are the annotations that the object has.
 */
export function editsOf(manifest: AnyManifest, root: OpenApiSchema): Edit[] {
  const { labels = {}, annotations = {} } = manifest.metadata
  const content = Object.entries({ ...manifest, data: readableData(manifest) }).filter(([name]) =>
    ['spec', 'data'].includes(name),
  )
  const all = [
    ...content.flatMap(([name, given]) => editsAt(given, name === 'data' ? texts : specOf(root), [name])),
    ...editsAt(labels, texts, ['metadata', 'labels']),
    ...editsAt(annotations, {}, ['metadata', 'annotations']),
  ]
    .map((edit, index, edits): Edit => {
      const isOfSameField = ({ steps }: { steps: Step[] }) => steps.join() === edit.steps.join()
      return { ...edit, nth: edits.slice(0, index + 1).filter(isOfSameField).length }
    })
    .sort(inTurn)
  return [
    ...all.filter(({ given, value }) => given !== undefined && value !== undefined).slice(0, most.changes),
    ...all.filter(({ value }) => value === undefined).slice(0, most.removals),
    ...all.filter(({ given }) => given === undefined).slice(0, most.additions),
  ].sort(inTurn)
}

/** The first change of each field. */
export const changesOf = (manifest: AnyManifest, root: OpenApiSchema): Change[] =>
  editsOf(manifest, root)
    .filter(isChange)
    .filter(({ nth, steps }) => nth === 1 && steps[0] !== 'metadata')

/** The same field with ever new values. */
export const furtherEdits = (change: Change, count: number): Edit[] =>
  furtherValues(change.given, change.schema, count).map((value) => ({ ...change, value }))

export function withEdit(manifest: AnyManifest, { steps, value }: Edit): AnyManifest {
  const isEncoded = manifest.kind === Secret.kind && steps[0] === 'data' && typeof value === 'string'
  return Object.assign({}, manifest, withValue(manifest, steps, isEncoded ? btoa(value) : value))
}

export const readableData = ({ kind, data }: AnyManifest): unknown =>
  kind === Secret.kind && isFields(data)
    ? Object.fromEntries(Object.entries(data).map(([key, value]) => [key, decoded(String(value))]))
    : data

/** Whether nothing in the spec can be edited, as in a request. */
export function isSpecImmutable(root: OpenApiSchema): boolean {
  const fields = Object.values(specOf(root).properties ?? {})
  return isImmutable(specOf(root)) || (fields.length > 0 && fields.every(isImmutable))
}

const specOf = (root: OpenApiSchema): OpenApiSchema => root.properties?.spec ?? {}

const inTurn = (a: Edit, b: Edit): number => a.nth - b.nth || depthOf(a) - depthOf(b)

const depthOf = ({ steps }: Edit): number => steps.length + Number(steps[0] === 'metadata') / 2

function withValue(target: unknown, [step, ...rest]: Step[], value: unknown): unknown {
  if (step === undefined) return value
  if (isList(target)) {
    const item = withValue(target[Number(step)], rest, value)
    return target.toSpliced(Number(step), 1, ...(item === undefined ? [] : [item]))
  }
  const fields = isFields(target) ? target : {}
  const all = { ...fields, [step]: withValue(own(fields, String(step)), rest, value) }
  return Object.fromEntries(Object.entries(all).filter(([, inner]) => inner !== undefined))
}

type Unnumbered = Omit<Edit, 'nth'>

function editsAt(given: unknown, schema: OpenApiSchema, steps: Step[]): Unnumbered[] {
  if (isImmutable(schema)) return []
  if (isList(given)) return editsOfList(given, schema, steps)
  if (isFields(given)) return editsOfFields(given, schema, steps)
  return isScalar(given) ? otherValues(given, schema).map((value) => ({ steps, value, given, schema })) : []
}

function editsOfList(given: unknown[], list: OpenApiSchema, steps: Step[]): Unnumbered[] {
  const { items: schema = {}, minItems = 0, maxItems = Infinity } = list
  const added = given.length === 0 ? sampleOf(schema) : anotherItem(given, schema)
  // Taking the first item away moves the others.
  const removable = given.length > minItems ? [...new Set([0, given.length - 1])] : []
  return [
    ...editsAt(given[0], schema, [...steps, 0]),
    ...removable.map((index) => ({ steps: [...steps, index], given: given[index], schema })),
    ...(given.length > 1 && minItems === 0 ? [{ steps, given, value: [], schema: list }] : []),
    ...(given.length < maxItems ? adding([...steps, given.length], added, schema) : []),
  ]
}

function editsOfFields(given: Fields, parent: OpenApiSchema, steps: Step[]): Unnumbered[] {
  const { properties = {}, required = [] } = parent
  const values = isFields(parent.additionalProperties) ? parent.additionalProperties : undefined
  const isKnown = parent.type !== undefined || steps[0] === 'metadata'
  return [
    ...Object.entries(given).flatMap(([name, inner]) => {
      const schema = properties[name] ?? values ?? {}
      const isOptional =
        isKnown && !required.includes(name) && !isImmutable(schema) && schema.default !== inner
      return [
        ...editsAt(inner, schema, [...steps, name]),
        ...(isOptional ? [{ steps: [...steps, name], given: inner, schema }] : []),
      ]
    }),
    ...Object.entries({ ...properties, ...(values && { extra: values }) })
      .filter(([name, schema]) => own(given, name) === undefined && !isImmutable(schema))
      .flatMap(([name, schema]) => {
        const others = isScalar(schema.default) ? otherValues(schema.default, schema) : [sampleOf(schema)]
        return others.flatMap((value) => adding([...steps, name], value, schema))
      }),
  ]
}

const adding = (steps: Step[], value: unknown, schema: OpenApiSchema): Unnumbered[] =>
  value === undefined ? [] : [{ steps, value, schema }]

const isImmutable = (schema: OpenApiSchema): boolean =>
  /"rule":"(self ?== ?oldSelf|oldSelf ?== ?self)"/.test(JSON.stringify(schema[validations] ?? []))

/** An item must usually differ from the others in its name, or in whatever comes first. */
function anotherItem(items: unknown[], schema: OpenApiSchema): unknown {
  const [item] = items
  const unlike = (taken: unknown[], of: OpenApiSchema): unknown =>
    isScalar(taken[0]) ? otherValues(taken[0], of).find((value) => !taken.includes(value)) : undefined
  if (!isFields(item)) return unlike(items, schema)
  const declared = schema['x-kubernetes-list-map-keys']
  const keys = ['name', 'port', ...(isList(declared) ? declared.map(String) : [])].filter(
    (key) => key in item,
  )
  const changed = (keys.length > 0 ? keys : Object.keys(item).slice(0, 1)).map((key) => {
    const taken = items.map((each) => isFields(each) && each[key])
    return [key, unlike(taken, childNamed(schema, key) ?? {}) ?? item[key]] as const
  })
  return { ...item, ...Object.fromEntries(changed) }
}

const fewFields = 3

function sampleOf(schema: OpenApiSchema): unknown {
  if (schema.type === 'array') return [sampleOf(schema.items ?? {}) ?? []].flat()
  if (schema.type !== 'object') return firstValue(schema)
  const { properties = {}, required = [], additionalProperties } = schema
  if (isFields(additionalProperties)) return { extra: sampleOf(additionalProperties) }
  const all = Object.keys(properties)
  const names = required.length > 0 ? required : all.slice(0, all.length > fewFields ? 1 : fewFields)
  return Object.fromEntries(names.map((name) => [name, sampleOf(properties[name] ?? {})]))
}
