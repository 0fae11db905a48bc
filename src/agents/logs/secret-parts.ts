// Which texts within a Secret's value must not be shown. One tokenizer serves JSON, YAML, TOML, XML, netrc, env files and
// URLs, so a file needs no known format and need not be valid.
// The notebook runner has the same rules in secret_parts.py, and test/support/masking-vectors.ts holds both to them.
import { isUtf8 } from 'node:buffer'
import { markupEscape, unescaped } from './escapes.js'

export const shortestSecret = 4
/** Within a file, a shorter value counts only under a name such as `password`. */
const shortestToken = 8
/** A longer word counts even if it has no digit and no name. */
const longestWord = 19
const deepest = 4

const secretName = /(pass(word|wd|phrase)?|pwd?|secret|token|key|auth|credentials?|pin|sig|cookie|bearer)$/i
const literal = /^(true|false|null|none|bearer|basic)$/i
const setting =
  /^(\d{1,5}(\.\d{1,3}){0,3}|(en|dis)abled|trace|debug|info|warn(ing)?|error|prod(uction)?|staging|development|test|default|main|master|latest|https?|json|text|localhost)$/i
const host = /^([a-z]+:\/\/)?([a-z0-9-]{1,30}\.){1,6}[a-z]{2,8}(:\d+)?\/?$/

const assignment = /^(?:- +|export +)?["']?([\w.-]+)["']? *[=:](.*)$/
const pairs = [
  /(?<![\w.-])([\w.-]+)=([^\s;&"']+)/g,
  /\b(password|bearer)\s+([^\s"]+)/gi,
  /:\/\/[^\s/:@]*(:)([^\s/"]*)@/g,
]
const token = /(?:"([^"\\]*(?:\\.[^"\\]*)*)"?|'([^']*)'?|([^\s"'=:,;&@<>?#()[\]{}]+))( *[=:>])?/g

const isSecret = (name: string, value: string, shortest: number): boolean =>
  secretName.test(name)
    ? value.length >= shortestSecret && !literal.test(value)
    : value.length >= shortest && !literal.test(value) && !setting.test(value)

const looksRandom = (word: string): boolean => /\d/.test(word) || word.length > longestWord

/** The value of one key of a Secret, unless it is a setting such as `true` or `8080`, and each credential within it. */
export function secretParts(key: string, value: string): Set<string> {
  const parts = new Set<string>()
  const scanned = new Set<string>()

  function add(name: string, text: string, depth: number): void {
    if (!isSecret(name, text, shortestToken) || (host.test(text) && !secretName.test(name))) return
    parts.add(text).add(unescaped(text)).add(unescaped(text, markupEscape))
    // As the `auth` of a Docker configuration is.
    const decoded = /^[\w+/-]+=*$/.test(text) && Buffer.from(text, 'base64')
    if (decoded && isUtf8(decoded) && decoded.every((byte) => byte >= 9)) scan(decoded.toString(), depth + 1)
  }

  function scan(text: string, depth: number): void {
    if (depth > deepest || scanned.has(text)) return
    scanned.add(text)
    const lines = text.split(/[\r\n]+/).map((line) => line.trim())
    for (const line of lines) {
      const [, name, rest = ''] = assignment.exec(line) ?? []
      if (name) add(name, bare(rest), depth)
      else if (lines.length > 1 && /\w/.test(line) && isSecret('', bare(line), shortestSecret))
        parts.add(bare(line))
      for (const pattern of pairs)
        for (const [, name = '', found = ''] of line.matchAll(pattern))
          add(name === ':' ? 'password' : name, found, depth)
      scanTokens(line, depth)
    }
  }

  function scanTokens(line: string, depth: number): void {
    let name: string | undefined
    for (const [, double, single, word, separator] of line.matchAll(token)) {
      const text = double ?? single ?? word ?? ''
      const isValue = !separator && (name !== undefined || word === undefined)
      if ((isValue || looksRandom(text)) && !word?.startsWith('/'))
        add(isValue ? (name ?? '') : '', text, depth)
      if (word === undefined) scan(unescaped(text), depth + 1)
      else if (word.includes('/'))
        for (const each of word.split('/').filter(looksRandom)) add('', each, depth)
      name = separator && text
    }
  }

  const whole = value.trim()
  if (!isSecret(key, whole, shortestSecret)) return parts
  parts.add(whole)
  add(key, whole, 0)
  scan(whole, 0)
  return parts
}

/** A value without the list marker, comment, comma and quotes that its file puts around it. */
function bare(text: string): string {
  const [value = ''] = text.trim().replace(/^- /, '').split(' #')
  return value.trim().replace(/^["']|["']?,?$/g, '')
}
