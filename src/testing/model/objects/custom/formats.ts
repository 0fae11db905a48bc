// The patterns and formats that a schema can ask of text.
import { isIPv4, isIPv6 } from 'node:net'
import { NotModelled } from '../types.js'

const patterns = new Map<string, RegExp>()

/** A pattern in Go's syntax. Nearly all mean the same to JavaScript, and with `u` it refuses the syntax that it lacks. */
export function patternOf(source: string): RegExp {
  let pattern = patterns.get(source)
  if (pattern) return pattern
  const [, flags = '', body = ''] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(source) ?? []
  const respelled = body.replace(
    /\\x\{(\w+)\}|\\([^a-zA-Z\d])|\\([Az])|\\.|\(\?P</gs,
    (all, code?: string, mark?: string, anchor?: string) => {
      if (anchor) return anchor === 'A' ? '(?<![^])' : '(?![^])'
      return (code ?? mark) ? `\\u{${code ?? mark?.codePointAt(0)?.toString(16)}}` : all.replace('?P', '?')
    },
  )
  try {
    if (/\[:\^?[a-z]+:\]/.test(respelled))
      throw new SyntaxError('JavaScript reads a POSIX class as plain characters.')
    patterns.set(source, (pattern = new RegExp(respelled, `u${flags}`)))
    return pattern
  } catch (error) {
    throw new NotModelled(`the pattern ${source}`, { cause: error })
  }
}

const matching = (pattern: RegExp) => (text: string) => pattern.test(text)
const isDate = (text: string): boolean =>
  /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true

const formats = new Map<string, (text: string) => boolean>([
  ['date', isDate],
  [
    'datetime',
    (text) =>
      isDate(text.slice(0, 10)) &&
      /^t([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)$/i.test(text.slice(10)),
  ],
  ['byte', matching(/^([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=|[A-Za-z\d+/]{4})$/)],
  ['uuid', matching(/^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i)],
  ['ipv4', isIPv4],
  ['ipv6', isIPv6],
])

/** The model can tell that the usual values of these formats are valid, but not that another is invalid. */
const usualValues = new Map([
  ['uri', /^([a-z][a-z\d+.-]*:\/\/[\w.-]+(:\d+)?)?(\/[!-$&-~]*)?$(?<=.)/i],
  ['email', /^[\w+-]+(\.[\w+-]+)*@[\w-]+(\.[\w-]+)*$/],
  ['hostname', /^([a-z\d]{1,63}|([a-z\d]([a-z\d-]{0,61}[a-z\d])?\.){1,3}[a-z]{2,63})$/i],
  ['duration', /^(\d+(\.\d+)?(ns|us|ms|s|m|h))+$/],
  ['cidr', /^((25[0-5]|2[0-4]\d|1?\d?\d)(\.|(?=\/))){4}\/(3[0-2]|[12]?\d)$/],
])
const otherFormats =
  /^(bsonobjectid|mac|uuid[345]|isbn(10|13)?|creditcard|ssn|hexcolor|rgbcolor|k8s(short|long)name)$/

/** The server ignores a format that it does not know. */
export function hasFormat(text: string, format: string): boolean {
  const name = format.replaceAll('-', '')
  if (otherFormats.test(name) || usualValues.get(name)?.test(text) === false)
    throw new NotModelled(`whether ${JSON.stringify(text)} has the format ${format}`)
  return formats.get(name)?.(text) ?? true
}
