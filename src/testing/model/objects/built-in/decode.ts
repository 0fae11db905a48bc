// The server reads a built-in kind into a typed struct. That drops unknown fields and empty values, and respells others.
import { isFields, isList, own, put, type Fields } from '../../../../kube/json.js'
import { isLargeInteger } from '../../../../kube/large-integer.js'
import { DecodingError } from '../errors.js'
import { canonicalQuantity } from '../quantity.js'
import { zeros, type Shape } from '../shapes.js'
import { isEmpty } from '../sharing.js'
import { setDefaults } from './defaults.js'

const base64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/
const timePattern = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.(\d+))?(?:Z|[+-]\d\d:\d\d)$/

/** Decodes one object. */
export class Decoder {
  /** The paths of the fields that the kind does not have. */
  readonly unknown: string[] = []
  /** The paths of the lists and maps that were dropped for being empty. */
  readonly empty: string[] = []
  readonly #path: (string | number)[]
  /** The innermost struct that is being decoded. */
  #struct: Shape | undefined

  constructor(
    private readonly withDefaults = true,
    path: (string | number)[] = [],
  ) {
    this.#path = path
  }

  /** `known` is a value that was decoded before, so parts that are shared with it need no work. */
  struct(value: Fields, shape: Shape, known?: unknown): Fields {
    const result: Fields = {}
    const before = isFields(known) ? known : undefined
    for (const name in value) {
      const [given, field] = [value[name], shape.fields?.get(name)]
      if (!field) this.unknown.push(pathText([...this.#path, name]))
      if (!field || given === null || given === undefined) continue
      this.#struct = shape
      const decoded = this.#at(name, given, field, before?.[name])
      if (!isDropped(decoded, field)) result[name] = decoded
      else if (field.items) this.empty.push(pathText([...this.#path, name]))
    }
    for (const [name, field] of filledIn(shape)) {
      if (result[name] !== undefined) continue
      if (field.absent) result[name] = field.absent === 'null' ? null : this.#zero(field)
      else if (this.withDefaults) result[name] = field.default
    }
    if (this.withDefaults) setDefaults(shape.name, result)
    return result
  }

  #zero(shape: Shape): unknown {
    return shape.fields ? this.struct({}, shape) : (zeros[shape.type] ?? null)
  }

  #at(step: string | number, value: unknown, shape: Shape, known: unknown): unknown {
    if (value === null || value === undefined) return this.#zero(shape)
    if (value === known) return value
    this.#path.push(step)
    const struct = this.#struct
    const decoded = this.#value(value, shape, known)
    this.#struct = struct
    this.#path.pop()
    return decoded
  }

  #value(value: unknown, shape: Shape, known: unknown): unknown {
    const { items } = shape
    switch (shape.type) {
      case 'string':
        if (typeof value === 'string') return value.toWellFormed()
        break
      case 'map': {
        if (!isFields(value)) break
        if (!items) return this.struct(value, shape, known)
        const map: Fields = {}
        for (const name of Object.keys(value).sort())
          put(map, name, this.#at(name, value[name], items, isFields(known) ? own(known, name) : undefined))
        return map
      }
      case 'list':
        if (!isList(value) || !items) break
        return value.map((item, index) =>
          this.#at(index, item, items, isList(known) ? known[index] : undefined),
        )
      case 'boolean':
      case 'number':
        if (typeof value === shape.type) return value
        break
      case 'intOrString':
      case 'int32':
        if (
          typeof value === 'number'
            ? (value | 0) === value
            : typeof value === 'string' && shape.type !== 'int32'
        )
          return value
        break
      case 'int64':
        if ((Number.isInteger(value) || isLargeInteger(value)) && Math.abs(Number(value)) <= 2 ** 63)
          return value
        break
      case 'bytes':
        if (typeof value === 'string') return decodeBytes(value)
        if (isList(value) && value.every(isByte)) return Buffer.from(value).toString('base64')
        break
      case 'quantity':
        return decodeQuantity(value)
      case 'time':
      case 'microTime':
        if (typeof value === 'string') return decodeTime(value, shape.type === 'microTime')
        break
      default:
        return value
    }
    const found = isList(value) ? 'array' : typeof value === 'boolean' ? 'bool' : typeof value
    const field = `${this.#struct?.name}.${pathText(this.#path)}`
    throw new DecodingError(
      `json: cannot unmarshal ${found} into Go struct field ${field} of type ${shape.name ?? shape.type}`,
    )
  }
}

export const pathText = (path: readonly (string | number)[]): string =>
  path.map((step, index) => (typeof step === 'number' ? `[${step}]` : index > 0 ? `.${step}` : step)).join('')

function isDropped(value: unknown, field: Shape): boolean {
  if (typeof value !== 'object') return !value && !field.keepsZero
  return value === null || (field.items !== undefined && isEmpty(value))
}

const filledInByFields = new WeakMap<object, [string, Shape][]>()

/** The fields that have a value even if none is given. */
function filledIn({ fields }: Shape): [string, Shape][] {
  if (!fields) return []
  let found = filledInByFields.get(fields)
  if (!found)
    filledInByFields.set(fields, (found = [...fields].filter(([, field]) => field.absent ?? field.default)))
  return found
}

const isByte = (value: unknown): value is number => typeof value === 'number' && (value & 255) === value

function decodeBytes(text: string): string {
  if (!base64.test(text.replace(/[\r\n]/g, '')))
    throw new DecodingError('illegal base64 data at input byte 0')
  return Buffer.from(text, 'base64').toString('base64')
}

function decodeQuantity(value: unknown): string {
  const isScalar = typeof value === 'string' || typeof value === 'number' || isLargeInteger(value)
  const quantity = isScalar ? canonicalQuantity(value.toString().trim()) : undefined
  if (quantity !== undefined) return quantity
  throw new DecodingError(
    `quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'`,
  )
}

function decodeTime(text: string, hasMicroseconds: boolean): string | null {
  const match = timePattern.exec(text)
  const time = Date.parse(text)
  if (!match || Number.isNaN(time) || (hasMicroseconds && match[1]?.length !== 6)) {
    const layout = `2006-01-02T15:04:05${hasMicroseconds ? '.000000' : ''}Z07:00`
    throw new DecodingError(`parsing time "${text}" as "${layout}": cannot parse "${text}"`)
  }
  const seconds = timestamp(time)
  if (seconds === '0001-01-01T00:00:00Z') return null
  return hasMicroseconds ? seconds.replace('Z', `.${match[1]}Z`) : seconds
}

let last = { second: NaN, text: '' }

/** A time as objects hold it, to the second. */
export function timestamp(milliseconds: number): string {
  const second = Math.floor(milliseconds / 1000)
  if (second !== last.second)
    last = { second, text: `${new Date(second * 1000).toISOString().slice(0, 19)}Z` }
  return last.text
}
