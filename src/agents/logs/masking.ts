// Hides the values of Secrets in a text, in time that is linear in both.
// The notebook runner does the same in masking.py, and test/support/masking-vectors.ts holds both to it.
import { backslashEscape, markupEscape, meaningOf } from './escapes.js'
import { secretParts, shortestSecret } from './secret-parts.js'

/** A key of a Secret, and its value. */
export type SecretEntry = readonly [key: string, value: Buffer]

type Span = [start: number, end: number]

/** A longer value is searched for in chunks. That bounds the work at each position, and finds a value that was cut. */
export const chunkLength = 32
/** One at a time, since a value may itself hold what looks like an escape of the other sort. */
const quotings = [backslashEscape, backslashEscape, markupEscape, markupEscape]
/** What wrapping, quoting, a table or colours can put in the middle of a value. */
// eslint-disable-next-line no-control-regex -- colours start with ESC
const layout = /\x1b\[[\d;]*[A-Za-z]|[\s\\\u2500-\u257f]+/g
/** Stands for each hidden character, until a run of them becomes `***`. Unicode reserves it for such use. */
const hidden = '\uffff'
const jsonToken = /"[^"\\]*(?:\\.[^"\\]*)*"|[^\s,:{}[\]"]+/g

export class Masker {
  readonly #chunks = new Set<string>()
  /** The lengths of the chunks, by their first characters. */
  readonly #lengths = new Map<string, Set<number>>()

  constructor(entries: Iterable<SecretEntry>) {
    for (const [key, value] of entries) {
      const parts = [...secretParts(key, value.toString())]
      const encoded = parts.flatMap((part) => base64FormsOf(Buffer.from(part)))
      const inQuery = parts.map((part) => part.replaceAll(' ', '+'))
      if (parts.length > 0)
        for (const form of new Set([...parts, ...inQuery, ...encoded, ...base64FormsOf(value)]))
          this.#add(form)
    }
  }

  /** The text with `***` for each value. It keeps its line breaks, and a line of JSON stays JSON. */
  readonly mask = (text: string): string => {
    const spans = this.#chunks.size > 0 ? this.#find(text, quotings) : []
    if (spans.length === 0) return text
    let [marked, end] = ['', 0]
    for (const span of spans) {
      marked += text.slice(end, span[0]) + text.slice(...span).replace(/[^\n]/g, hidden)
      end = span[1]
    }
    const markedLines = (marked + text.slice(end)).split('\n')
    return text
      .split('\n')
      .map((line, index) => maskedLine(line, markedLines[index] ?? line))
      .join('\n')
  }

  /** Whether the text ends in the start of a value, so that it can be masked only together with what follows. */
  endsInPart(text: string): boolean {
    const end = text.replace(layout, '').slice(1 - chunkLength)
    for (let at = 0; at < end.length; at++) {
      const start = end.slice(at)
      if (!this.#lengths.has(start.slice(0, shortestSecret))) continue
      if (this.#chunks.has(start)) return false
      for (const chunk of this.#chunks) if (chunk.startsWith(start)) return true
    }
    return false
  }

  #add(form: string): void {
    const text = form.replace(layout, '')
    if (text.length < shortestSecret) return
    for (let end = chunkLength; end < text.length + chunkLength; end += chunkLength) {
      const chunk = text.slice(Math.max(0, Math.min(end, text.length) - chunkLength), end)
      const start = chunk.slice(0, shortestSecret)
      this.#chunks.add(chunk)
      this.#lengths.set(start, (this.#lengths.get(start) ?? new Set<number>()).add(chunk.length))
    }
  }

  /** Searches the text as it stands, and again with each level of quoting undone. */
  #find(text: string, escapes: RegExp[]): Span[] {
    const spans = findRewritten(
      text,
      layout,
      () => '',
      (dense) => this.#search(dense),
    )
    const next = escapes.findIndex((escape) => text.search(escape) >= 0)
    const escape = escapes[next]
    if (!escape) return spans
    const quoted = findRewritten(text, escape, meaningOf, (plain) =>
      this.#find(plain, escapes.slice(next + 1)),
    )
    return merged([...spans, ...quoted].sort(([a], [b]) => a - b))
  }

  #search(text: string): Span[] {
    const spans: Span[] = []
    for (let at = 0; at + shortestSecret <= text.length; at++) {
      const lengths = this.#lengths.get(text.slice(at, at + shortestSecret))
      if (!lengths) continue
      for (const length of lengths)
        if (at + length <= text.length && this.#chunks.has(text.slice(at, at + length)))
          spans.push([at, at + length])
    }
    return merged(spans)
  }
}

/** Runs `find` on a rewritten text, and gives its spans as positions in the original. */
function findRewritten(
  text: string,
  pattern: RegExp,
  rewrite: (found: string) => string,
  find: (rewritten: string) => Span[],
): Span[] {
  const edits = text.matchAll(pattern)
  let edit = edits.next().value
  let shift = 0
  /** Where a character of the rewritten text comes from. Positions must not decrease. */
  function originOf(at: number): Span {
    for (; edit && edit.index <= at + shift; edit = edits.next().value) {
      const { length } = rewrite(edit[0])
      if (at + shift < edit.index + length) return [edit.index, edit.index + edit[0].length]
      shift += edit[0].length - length
    }
    return [at + shift, at + shift + 1]
  }
  const spans = find(text.replace(pattern, rewrite))
  return merged(spans.map(([start, end]) => [originOf(start)[0], originOf(end - 1)[1]]))
}

/** Joins the spans that overlap. They are in order of their starts. */
function merged(spans: Span[]): Span[] {
  const joined: Span[] = []
  for (const span of spans) {
    const last = joined.at(-1)
    if (last && span[0] <= last[1]) last[1] = Math.max(last[1], span[1])
    else joined.push(span)
  }
  return joined
}

function maskedLine(line: string, marked: string): string {
  if (marked === line) return line
  return (isJson(line) ? markedAsJson(line, marked) : marked).replace(/\uffff+/g, '***')
}

/** Hides only whole escapes and whole numbers, and no punctuation. */
const markedAsJson = (line: string, marked: string): string =>
  line.replace(jsonToken, (token: string, start: number) => {
    const isHidden = (at: number, { length }: string): boolean =>
      marked.slice(at, at + length).includes(hidden)
    if (!isHidden(start, token)) return token
    if (!token.startsWith('"')) return `"${hidden}"`
    const hide = (unit: string, at: number): string => (isHidden(start + 1 + at, unit) ? hidden : unit)
    return `"${token.slice(1, -1).replace(/\\u.{4}|\\.|./gs, hide)}"`
  })

function isJson(line: string): boolean {
  try {
    return /^\s*["[{]/.test(line) && JSON.parse(line) !== undefined
  } catch {
    return false
  }
}

/** Alone, after `echo`, and at each offset within other text, as in `user:password`. Each also in the URL alphabet. */
function base64FormsOf(value: Buffer): string[] {
  const within = [0, 1, 2].map((bytesBefore) => {
    const bytes = Buffer.concat([Buffer.alloc(bytesBefore), value])
    return bytes
      .toString('base64')
      .slice(Math.ceil((bytesBefore * 4) / 3), Math.floor((bytes.length * 4) / 3))
  })
  const alone = [value, Buffer.concat([value, Buffer.from('\n')])].map((bytes) => bytes.toString('base64'))
  return [...alone, ...within].flatMap((form) => [form, form.replaceAll('+', '-').replaceAll('/', '_')])
}
