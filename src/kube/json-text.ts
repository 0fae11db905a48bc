// eslint-disable-next-line no-restricted-imports -- No result shows the mark, and a tenant must not be able to guess it.
import { randomUUID } from 'node:crypto'
import { fieldOf, isFields, isList } from './json.js'
import { integerOf, isLargeInteger } from './large-integer.js'

// On Node.js 20, JSON.parse and JSON.stringify cannot be given a number's digits. So the digits pass through them
// as text that starts with this mark.
const mark = randomUUID()
const marked = new RegExp(`"${mark}(-?\\d+)"`, 'g')

const mayHoldLargeInteger = /\d\d\d\d\d\d\d\d\d{8}\s*(?:[,}\]]|$)/
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g

/** `JSON.parse`, except that integers beyond 2^53 stay exact. */
export function parseJson(text: string): unknown {
  if (!mayHoldLargeInteger.test(text)) return JSON.parse(text)
  const withMarks = text.replace(stringOrNumber, (token) =>
    /^-?[1-9]\d{15,19}$/.test(token) ? `"${mark}${token}"` : token,
  )
  // A reviver would recurse, and so fail for a value that is nested deeply.
  const root: object = { value: JSON.parse(withMarks) as unknown }
  const holders = [root]
  for (const holder of holders) {
    for (const name of Object.keys(holder)) {
      const value = fieldOf(holder, name)
      if (typeof value === 'object' && value !== null) holders.push(value)
      else if (typeof value === 'string' && value.startsWith(mark))
        Reflect.set(holder, name, integerOf(BigInt(value.slice(mark.length))))
    }
  }
  return fieldOf(root, 'value')
}

/**
 * `JSON.stringify`, except that bigints and integers beyond 2^53 are written with every digit.
 *
 * @example
 * const data = { 'config.json': stringifyJson(spec.config, 2) }
 */
export function stringifyJson(value: unknown, indent?: number): string {
  if (!holdsBigInt(value)) return JSON.stringify(value, undefined, indent)
  return JSON.stringify(value, withMark, indent).replace(marked, '$1')
}

/** JSON that is the same whatever the order of keys, for a hash. */
export const canonicalJson = (value: unknown): string => stringifyJson(withSortedKeys(value))

function withSortedKeys(value: unknown): unknown {
  if (isList(value)) return value.map(withSortedKeys)
  if (!isFields(value)) return value
  const names = Object.keys(value).sort()
  return Object.fromEntries(names.map((name) => [name, withSortedKeys(value[name])]))
}

function holdsBigInt(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint'
  for (const name in value) if (holdsBigInt(fieldOf(value, name))) return true
  return isLargeInteger(value)
}

function withMark(this: object, name: string, converted: unknown): unknown {
  const field = fieldOf(this, name)
  return typeof field === 'bigint' || isLargeInteger(field) ? mark + field.toString() : converted
}

/** Reports each value in a request's body that may not be stored as its writer meant it. */
export function reportLosses(body: object, report: (problem: string) => void): void {
  for (const name in body) {
    const value = fieldOf(body, name)
    const loss = lossIn(name) ?? lossIn(value)
    if (loss) report(`The field "${name}" ${loss}`)
    else if (typeof value === 'object' && value !== null) reportLosses(value, report)
  }
}

function lossIn(value: unknown): string | undefined {
  if (typeof value === 'string' && !value.isWellFormed())
    return 'has half of a character, which is stored as U+FFFD. Cut text between whole characters.'
  if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return undefined
  if (!Number.isFinite(value)) return `is ${value}, which is sent as null. Give a finite number.`
  if (Math.abs(value) > 2 ** 63) return undefined
  return 'is a number beyond 2^53, which may have been rounded. To be exact, give a bigint.'
}

/**
 * The server reads an apply as YAML 1.1, which refuses some characters that JSON allows, and takes others for line
 * breaks. It also refuses half of a character, which in JSON it reads as U+FFFD. The result is still JSON.
 */
export const escapeForYaml = (json: string): string =>
  json.replace(/\\\\|\\ud[89a-f]..|[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, (found) => {
    if (found.length === 1) return `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`
    return found === '\\\\' ? found : '\ufffd'
  })
