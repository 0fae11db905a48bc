// The types and sizes that the API server gives to a schema's values (SchemaDeclType in k8s.io/apiserver).
import { intOrString, type Field, type OpenApiSchema } from '../open-api.js'

export interface Type {
  /** Such as `int`, `list`, `object` or `quantity`. A capital letter stands for any type. */
  name: string
  /** Of a list, a map or an optional. */
  parameters?: Type[]
  /** Of an object, by their names in the schema. */
  fields?: ReadonlyMap<string, Type>
  /** The most items or bytes that a stored value can have. */
  size?: number
  /** The fewest bytes of JSON that a stored value can take. */
  leastBytes?: number
  field?: Field
}

/** Whatever has no maximum is taken to fill the largest request. */
export const largestRequest = 3 * 1024 * 1024
const room = largestRequest - 2

export const dyn: Type = { name: 'dyn' }
/** Of the items of `[]`, for example. It gives way to whichever type it meets. */
export const unbound: Type = { name: 'dyn' }
export const named = (name: string, ...parameters: Type[]): Type => ({ name, parameters })

/** Undefined for a field that may hold anything, which a rule cannot read. */
export function typeOf(field: Field, isResource = false): Type | undefined {
  const { node, path } = field
  const sized = (name: string, leastBytes: number, size = 0): Type => ({ name, leastBytes, size, field })
  const textBytes = node.maxLength === undefined ? undefined : node.maxLength * 4
  if (node[intOrString]) return sized('dyn', 1, textBytes ?? room)
  switch (node.type) {
    case 'boolean':
      return sized('bool', 4)
    case 'integer':
      return sized('int', 1)
    case 'number':
      return sized('double', 1)
    case 'string': {
      if (node.format === 'date') return sized('timestamp', 12, 12)
      if (node.format === 'date-time') return sized('timestamp', 21, 32)
      const lengths = node.enum?.map((choice) => Buffer.byteLength(String(choice))) ?? [room]
      return sized('string', 2, textBytes ?? Math.max(...lengths))
    }
    case 'array': {
      const item = typeOf({ node: node.items ?? {}, path: `${path}[]` })
      return item && { ...sized('list', 2, node.maxItems ?? howMany(item, 1)), parameters: [item] }
    }
    case 'object': {
      if (!node.additionalProperties) return objectType(field, isResource)
      const value = typeOf({ node: node.additionalProperties, path: `${path}.*` })
      const key = { name: 'string', size: 0 }
      return (
        value && { ...sized('map', 2, node.maxProperties ?? howMany(value, 6)), parameters: [key, value] }
      )
    }
    default:
      return undefined
  }
}

const howMany = ({ leastBytes = 0 }: Type, overhead: number): number =>
  Math.floor(room / (leastBytes + overhead))

const text = { type: 'string' }
const identity = {
  apiVersion: text,
  kind: text,
  metadata: { type: 'object', properties: { name: text, generateName: text } },
}

/** A resource keeps its own account of these fields only if that has them all. */
const hasIdentity = ({ properties: { apiVersion, kind, metadata } = {} }: OpenApiSchema): boolean =>
  [apiVersion, kind, metadata?.properties?.name, metadata?.properties?.generateName].every(
    (node) => node?.type === 'string',
  )

function objectType(field: Field, isResource: boolean): Type {
  const { node, path } = field
  const needsIdentity = (isResource || node['x-kubernetes-embedded-resource'] === true) && !hasIdentity(node)
  const fields = new Map<string, Type>()
  let leastBytes = 2
  for (const [name, child] of Object.entries<OpenApiSchema>({
    ...node.properties,
    ...(needsIdentity && identity),
  })) {
    const type = typeOf({ node: child, path: `${path}.${name}` })
    if (type) fields.set(name, type)
    if (type && node.required?.includes(name) && (child.default ?? null) === null)
      leastBytes += Buffer.byteLength(name) + (type.leastBytes ?? 0) + 4
  }
  return { name: 'object', fields, leastBytes, size: 0, field }
}

/** Kubernetes writes `max-age` as `max__dash__age` in a rule, and a reserved word as in `__namespace__`. */
const escapes = new Map(Object.entries({ dash: '-', dot: '.', slash: '/', underscores: '__' }))
export const fieldNamed = (identifier: string): string =>
  identifier.replace(/__([a-z]+)__/g, (_, word: string) => escapes.get(word) ?? word)

export const identifierOf = (name: string): string =>
  name.replace(/__|[-./]/g, (found) => `__${[...escapes].find(([, text]) => text === found)?.[0]}__`)

/** What each capital letter of a signature stands for. */
export type Bindings = Map<string, Type>

export function accepts(wanted: Type, given: Type, bindings: Bindings = new Map()): boolean {
  if (/^[A-Z]$/.test(wanted.name)) {
    const bound = bindings.get(wanted.name)
    bindings.set(wanted.name, common(bound ?? unbound, given))
    return !bound || accepts(bound, given)
  }
  const names = [wanted.name, given.name]
  if (names.includes('dyn')) return true
  if (names.includes('null'))
    return names.every((name) => !/^(bool|u?int|double|string|bytes|list|map)$/.test(name))
  return (
    wanted.name === given.name &&
    wanted.fields === given.fields &&
    (wanted.parameters ?? []).every((each, index) =>
      accepts(each, given.parameters?.[index] ?? dyn, bindings),
    )
  )
}

/** The type that covers two which accept each other. */
export function common(a: Type, b: Type): Type {
  if (a === unbound || b === unbound) return a === unbound ? b : a
  if (a.name !== b.name) return b.name === 'dyn' ? b : a
  return { ...a, parameters: a.parameters?.map((each, index) => common(each, b.parameters?.[index] ?? dyn)) }
}

export const holdsDyn = ({ name, parameters = [] }: Type): boolean =>
  name === 'dyn' || parameters.some(holdsDyn)

export function filledIn(type: Type, bindings: Bindings): Type {
  if (/^[A-Z]$/.test(type.name)) return bindings.get(type.name) ?? unbound
  return named(type.name, ...(type.parameters ?? []).map((each) => filledIn(each, bindings)))
}

export const describeType = ({ name, parameters = [] }: Type): string =>
  parameters.length > 0 ? `${name}<${parameters.map(describeType).join(', ')}>` : name
