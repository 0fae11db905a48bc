// Decoding a custom resource: its schema prunes unknown fields and nulls, and fills in defaults.
import { isFields, isList, own, put, type Fields } from '../../../../kube/json.js'
import { childNamed, preserve, type OpenApiSchema } from '../../../../resource/open-api.js'
import { Decoder, pathText } from '../built-in/decode.js'
import { builtInShape, embedded } from '../shapes.js'

/** Decodes one object. */
export class Pruner {
  /** The paths of the fields that the schema does not have. */
  readonly unknown: string[] = []
  readonly #path: (string | number)[] = []

  /** With `keepsNulls`, a null that the schema does not allow is left for validation to refuse. */
  constructor(private readonly keepsNulls = false) {}

  /** `known` is a value that was decoded before, so parts that are shared with it need no work. */
  object(value: Fields, schema: OpenApiSchema, known: unknown, isResource: boolean, isOpen = false): Fields {
    const result: Fields = {}
    const before = isFields(known) ? known : {}
    const defaulted = defaultedIn(schema).filter((name) => !Object.hasOwn(value, name))
    for (const name of [...Object.keys(value), ...defaulted].sort()) {
      const [given, field] = [own(value, name), childNamed(schema, name)]
      let decoded = given
      if (isResource && name === 'metadata')
        decoded = given === before.metadata ? given : this.#metadata(given, before.metadata)
      else if (isResource && (name === 'apiVersion' || name === 'kind')) decoded = given
      else if (field) decoded = this.#at(name, given, field, own(before, name))
      else if (!isOpen && !schema[preserve]) {
        this.unknown.push(pathText([...this.#path, name]))
        continue
      }
      if (decoded === null && field && !field.nullable && !this.keepsNulls) continue
      if (decoded !== undefined) put(result, name, decoded)
    }
    return result
  }

  #metadata(value: unknown, known: unknown): unknown {
    if (!isFields(value)) return value
    const decoder = new Decoder(true, [...this.#path, 'metadata'])
    const metadata = decoder.struct(value, builtInShape('ObjectMeta'), known)
    this.unknown.push(...decoder.unknown)
    return metadata
  }

  #at(step: string | number, given: unknown, schema: OpenApiSchema, known: unknown, isOpen = false): unknown {
    const isMissing = given === undefined || (given === null && !schema.nullable)
    const value = isMissing ? (schema.default ?? given) : given
    if (typeof value === 'string') return value.toWellFormed()
    if (value === known || (!isList(value) && !isFields(value))) return value
    this.#path.push(step)
    const keepsAll = isOpen || schema[preserve] === true
    const decoded = isList(value)
      ? value.map((item, index) =>
          this.#at(index, item, schema.items ?? anything, isList(known) ? known[index] : undefined, keepsAll),
        )
      : this.object(value, schema, known, schema[embedded] === true, keepsAll)
    this.#path.pop()
    return decoded
  }
}

const anything: OpenApiSchema = { nullable: true }
const defaultedBySchema = new WeakMap<object, string[]>()

function defaultedIn({ properties }: OpenApiSchema): string[] {
  if (!properties) return []
  let names = defaultedBySchema.get(properties)
  if (!names) {
    names = Object.keys(properties).filter((name) => (properties[name]?.default ?? null) !== null)
    defaultedBySchema.set(properties, names)
  }
  return names
}
