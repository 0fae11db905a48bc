import type { CST } from 'yaml'
import { loadYaml } from '../../base/lazy-packages.cjs'

/**
 * Rewrites what kubectl's parser allows and the YAML standard does not, without changing its meaning. Anything
 * else is left for the parser to refuse.
 */
export const standardise = (text: string): string => respell(indentContinuations(text))

interface Token {
  type: CST.TokenType | null
  source: string
  offset: number
}

function* tokensOf(text: string): Generator<Token> {
  const { CST, Lexer } = loadYaml()
  let offset = 0
  let isScalar = false
  for (const source of new Lexer().lex(text)) {
    const type: Token['type'] = isScalar ? 'scalar' : CST.tokenType(source)
    const isMark: boolean = !isScalar && [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR].includes(source)
    isScalar = isMark && source === CST.SCALAR
    if (isMark) continue
    yield { type, source, offset }
    offset += source.length
  }
}

const opens = ({ type }: Token): boolean => type === 'flow-map-start' || type === 'flow-seq-start'
const closes = ({ type }: Token): boolean => type === 'flow-map-end' || type === 'flow-seq-end'
const isQuoted = ({ type }: Token): boolean =>
  type === 'single-quoted-scalar' || type === 'double-quoted-scalar'

/** To kubectl, the lines inside brackets or quotes may have any indentation. */
function indentContinuations(text: string): string {
  let result = ''
  let rest = text
  for (let found; (found = firstContinued(rest));) {
    const { offset, source } = found
    const indent = ' '.repeat(offset - rest.lastIndexOf('\n', offset))
    result += rest.slice(0, offset) + source.replace(/\n(?!---|\.\.\.)/g, `\n${indent}`)
    rest = rest.slice(offset + source.length)
  }
  return result + rest
}

/** The first value in brackets or quotes that goes on to another line. */
function firstContinued(text: string): Omit<Token, 'type'> | undefined {
  let end = 0
  for (const token of tokensOf(text)) {
    if (token.offset < end || !(opens(token) || isQuoted(token))) continue
    const source = leadingValue(text.slice(token.offset))
    if (source.includes('\n')) return { offset: token.offset, source }
    end = token.offset + source.length
  }
  return undefined
}

/** At the start of a text, no indentation is required, so there the lexer finds a value's real end. */
function leadingValue(text: string): string {
  let depth = 0
  for (const token of tokensOf(text)) {
    depth += Number(opens(token)) - Number(closes(token))
    if (depth === 0) return text.slice(0, token.offset + token.source.length)
  }
  return text
}

function respell(text: string): string {
  let result = ''
  let previous: Token['type'] = null
  for (const token of tokensOf(text)) {
    // Tools such as jq print JSON objects one after another, with nothing between them.
    if (token.type === 'flow-map-start' && previous === 'flow-map-end')
      result += text[token.offset - 1] === '\n' ? '--- ' : '\n--- '
    result += standardSpelling(token, text)
    if (token.source.trim()) previous = token.type
  }
  return result
}

function standardSpelling({ type, source, offset }: Token, text: string): string {
  switch (type) {
    case 'comment': // [a]#note
      return text.charAt(offset - 1).trim() ? ` ${source}` : source
    case 'double-quoted-scalar': // "it\'s"
      return source.replace(/\\./g, (escape) => (escape === "\\'" ? "'" : escape))
    case 'seq-item-ind': // [cat, -]
      return /^-\s*[,\]}]/.test(text.slice(offset)) ? '"-"' : source
    case 'alias': // *name: value
      return source.replace(/:$/, ' :')
    default:
      return source
  }
}
