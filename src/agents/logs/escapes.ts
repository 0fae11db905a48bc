// Undoes one level of the quoting that JSON, Python, URLs and HTML give a text.
import { isUtf8 } from 'node:buffer'

const hex = '[0-9a-fA-F]'

const character = (prefix: string): string =>
  `${prefix}(?:[0-7]${hex}|${hex}{2}(?:${prefix}[89abAB]${hex}){0,3})`

/** One character as JSON and Python escape it. */
export const backslashEscape = new RegExp(
  String.raw`\\U000[\da-f]{5}|\\u[dD][89abAB]${hex}{2}\\u${hex}{4}|\\u${hex}{4}|${character('\\\\x')}|\\.`,
  'g',
)
/** One character as URLs and HTML escape it, or the mark with which a quotation, a comment or a diff starts a line. */
export const markupEscape = new RegExp(
  String.raw`${character('%')}|&(?:#\d{1,6}|#x${hex}{1,5}|amp|lt|gt|quot|apos);|\n[>|+#]`,
  'g',
)

const named: Record<string, string> = {
  '\\n': '\n',
  '\\r': '\r',
  '\\t': '\t',
  '&amp;': '&',
  '&lt;': '<',
  '&gt;': '>',
  '&quot;': '"',
  '&apos;': "'",
}

/** What an escape stands for. */
export function meaningOf(found: string): string {
  const meaning = named[found]
  if (meaning) return meaning
  if (found.startsWith('\n')) return '\n'
  if (found.length === 2) return found.slice(1)
  if (found.startsWith('&')) return String.fromCodePoint(Number(`0${found.slice(2, -1)}`))
  if (/^\\u/i.test(found)) {
    const codes = found.split(/\\u/i).slice(1)
    return String.fromCodePoint(...codes.map((code) => parseInt(code, 16)))
  }
  const bytes = Buffer.from(found.replace(/%|\\x/g, ''), 'hex')
  return bytes.toString(isUtf8(bytes) ? 'utf8' : 'latin1')
}

export const unescaped = (text: string, escape = backslashEscape): string => text.replace(escape, meaningOf)
