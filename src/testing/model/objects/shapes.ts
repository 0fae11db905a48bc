// What decoding and merging need to know of a value. The catalogue writes a field's shape as its type and some flags:
//   []T, {}T    a list, or a map, of T            keys=a,b   a list whose items have these keys, or a set if none
//   atomic      is owned and replaced whole       merge=a    a strategic merge patch merges the list by this key
//   zero        a 0, false or "" is stored        replace    a strategic merge patch replaces it whole
//   always      is written as zero when absent    null       is written as null when absent
import { own, type Fields } from '../../../kube/json.js'
import { intOrString, preserve, type OpenApiSchema } from '../../../resource/open-api.js'
import { definitions } from './catalogue.js'

export interface Shape {
  /** `map`, `list`, a scalar of the catalogue, `any` for what has the shape of its value, or `raw` if that is atomic. */
  readonly type: string
  /** The name of a built-in struct. */
  readonly name?: string
  readonly fields?: ReadonlyMap<string, Shape>
  /** A list's items, or what a map holds under other names than its fields. */
  readonly items?: Shape
  readonly atomic?: boolean
  /** A list without this is atomic. */
  readonly keys?: readonly string[]
  readonly mergeKey?: string
  readonly replace?: boolean
  readonly default?: unknown
  readonly enum?: readonly string[]
  readonly keepsZero?: boolean
  readonly absent?: 'zero' | 'null'
}

/** All shapes have the same properties in the same order, which keeps their readers fast. */
const shape = (given: Shape): Shape => ({
  type: given.type,
  name: given.name,
  fields: given.fields,
  items: given.items,
  atomic: given.atomic,
  keys: given.keys,
  mergeKey: given.mergeKey,
  replace: given.replace,
  default: given.default,
  enum: given.enum,
  keepsZero: given.keepsZero,
  absent: given.absent,
})

export const zeros: Fields = {
  string: '',
  bytes: '',
  int32: 0,
  int64: 0,
  number: 0,
  boolean: false,
  intOrString: 0,
  quantity: '0',
}

export const anyShape = shape({ type: 'any' })

/** The shape of what a map holds under a name. */
export const shapeAt = (map: Shape, name: string): Shape | undefined =>
  map.type === 'any' ? anyShape : (map.fields?.get(name) ?? map.items)

const builtIn = new Map<string, Shape>()

/** The shape of a type of the catalogue. */
export function builtInShape(type: string): Shape {
  let known = builtIn.get(type)
  if (!known) builtIn.set(type, (known = shape(parseType(type))))
  return known
}

function parseType(type: string): Shape {
  if (type.startsWith('[]')) return { type: 'list', items: builtInShape(type.slice(2)) }
  if (type.startsWith('{}')) return { type: 'map', items: builtInShape(type.slice(2)) }
  const { '': atomic, ...texts } = definitions[type] ?? {}
  if (!(type in definitions)) return { type }
  const fields = new Map(Object.entries(texts).map(([name, text]) => [name, parseField(text)]))
  return { type: 'map', name: type, fields, atomic: atomic !== undefined }
}

function parseField(text: string): Shape {
  const [type = '', ...words] = text.split(' ')
  const base = builtInShape(type)
  if (words.length === 0) return base
  const flags = new Map(words.map((word) => [word.replace(/=.*/, ''), word.replace(/^\w+=?/, '')]))
  const given = flags.get('default')
  return shape({
    ...base,
    atomic: base.atomic || flags.has('atomic'),
    keys: flags.get('keys')?.split(',').filter(Boolean).sort(),
    mergeKey: flags.get('merge'),
    replace: flags.has('replace'),
    default: given ? (JSON.parse(given) as unknown) : flags.has('always') ? zeros[type] : undefined,
    enum: flags.get('enum')?.split(','),
    keepsZero: flags.has('zero'),
    absent: flags.has('always') ? 'zero' : flags.has('null') ? 'null' : undefined,
  })
}

export const embedded = 'x-kubernetes-embedded-resource'

/** The keys of a list of a custom resource, which are none for a set. An atomic list gives `undefined`. */
export function listKeys(schema: OpenApiSchema): string[] | undefined {
  const [type, keys] = [schema['x-kubernetes-list-type'], schema['x-kubernetes-list-map-keys']]
  return type === 'set' ? [] : type === 'map' && Array.isArray(keys) ? keys.map(String).sort() : undefined
}

/** The shape of a custom resource, or of a part of one. */
export function customShape(schema: OpenApiSchema, isResource = schema[embedded] === true): Shape {
  const { type, properties, additionalProperties, items, default: given } = schema
  if (schema[intOrString]) return shape({ type: 'intOrString', default: given })
  if (type === 'array')
    return shape({ type: 'list', items: items ? customShape(items) : anyShape, keys: listKeys(schema) })
  if (type === undefined && !properties && !isResource) return anyShape
  if (type !== 'object' && type !== undefined) {
    const isTime = type === 'string' && /^date(-time)?$/.test(String(schema.format))
    return shape({ type: isTime ? 'time' : type === 'integer' ? 'int64' : type, default: given })
  }
  const fields = new Map(Object.entries(properties ?? {}).map(([name, inner]) => [name, customShape(inner)]))
  if (isResource) {
    fields.set('apiVersion', builtInShape('string')).set('kind', builtInShape('string'))
    fields.set('metadata', builtInShape('ObjectMeta'))
  }
  const isOpen = own(schema, preserve) === true || fields.size === 0
  return shape({
    type: 'map',
    fields,
    items: additionalProperties ? customShape(additionalProperties) : isOpen ? anyShape : undefined,
    atomic: schema['x-kubernetes-map-type'] === 'atomic',
  })
}
