// Reads the Common Expression Language. No library that fits in the install reads all that the API server does.

/** An operator is a call too, under a name such as `&&`, `?:` or `[]`. */
export type Expression =
  | {
      kind: 'literal'
      type: 'bool' | 'int' | 'uint' | 'double' | 'string' | 'bytes' | 'null'
      value: unknown
    }
  | { kind: 'name'; name: string }
  | { kind: 'select'; of: Expression; field: string; optional: boolean }
  | Call
  | { kind: 'list'; items: Expression[] }
  | { kind: 'map'; entries: [Expression, Expression][] }

export interface Call {
  kind: 'call'
  name: string
  target?: Expression
  args: Expression[]
}

/** Why the API server would not compile an expression. The message continues a sentence about the rule. */
export class CompileError extends Error {}

const token = new RegExp(
  [
    /\s+|\/\/.*/,
    /[bB]?[rR](?:"""[^]*?"""|'''[^]*?'''|".*?"|'.*?')/,
    /[bB]?(?:"""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*')/,
    /0x[\da-fA-F]+[uU]?|\d*\.\d+(?:[eE][+-]?\d+)?|\d+(?:[eE][+-]?\d+|[uU])?/,
    /[A-Za-z_]\w*|`[\w./ -]+`|&&|\|\||[<>=!]=|[^]/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
)

/** From the loosest to the tightest. */
const binaryOperators = [
  ['||'],
  ['&&'],
  ['==', '!=', '<', '<=', '>', '>=', 'in'],
  ['+', '-'],
  ['*', '/', '%'],
]

const call = (name: string, ...args: Expression[]): Call => ({ kind: 'call', name, args })

export function parse(source: string): Expression {
  const tokens = (source.match(token) ?? []).filter((text) => !/^(\s|\/\/)/.test(text))
  let at = 0
  const take = (...wanted: string[]) => (wanted.includes(tokens[at] ?? '') ? tokens[at++] : undefined)
  const unexpected = (): never => {
    throw new CompileError(
      `${at < tokens.length ? `has an unexpected ${tokens[at]}` : 'ends too early'}. Correct it.`,
    )
  }
  const expect = (wanted: string) => take(wanted) ?? unexpected()
  const identifier = () => (/^[A-Za-z_]\w*$/.test(tokens[at] ?? '') && tokens[at++]) || unexpected()

  function expression(): Expression {
    const condition = binary(0)
    if (!take('?')) return condition
    const ifTrue = binary(0)
    expect(':')
    return call('?:', condition, ifTrue, expression())
  }

  function binary(level: number): Expression {
    const operators = binaryOperators[level]
    if (!operators) return unary()
    let left = binary(level + 1)
    for (let operator; (operator = take(...operators));) left = call(operator, left, binary(level + 1))
    return left
  }

  function unary(): Expression {
    const operator = take('!', '-')
    if (!operator) return member()
    if (take(operator)) return unary()
    const operand = unary()
    const isNumber = operator === '-' && operand.kind === 'literal' && typeof operand.value === 'number'
    return isNumber ? { ...operand, value: -Number(operand.value) } : call(operator, operand)
  }

  function member(): Expression {
    let of = primary()
    for (let opener; (opener = take('.', '['));) {
      const optional = take('?') !== undefined
      if (opener === '[') {
        of = call(optional ? '[?]' : '[]', of, expression())
        expect(']')
      } else {
        const field = /^`./.test(tokens[at] ?? '') ? String(tokens[at++]).slice(1, -1) : identifier()
        of = take('(')
          ? { ...call(field, ...listOf(expression, ')')), target: of }
          : { kind: 'select', of, field, optional }
      }
    }
    return of
  }

  function primary(): Expression {
    if (take('(')) {
      const inner = expression()
      expect(')')
      return inner
    }
    if (take('[')) return { kind: 'list', items: listOf(() => present(take('?'), expression()), ']') }
    if (take('{')) return { kind: 'map', entries: listOf(entry, '}') }
    const literal = literalOf(tokens[at] ?? '')
    if (literal) return (at++, literal)
    take('.')
    const name = identifier()
    if (name === 'google' && tokens[at + 4] === '{') return message()
    return take('(') ? call(name, ...listOf(expression, ')')) : { kind: 'name', name }
  }

  /** Such as `google.protobuf.Duration{seconds: 1}`, which is read as a value of any type. */
  function message(): Expression {
    at += 5
    const values = listOf(entry, '}').map(([, value]) => value)
    return call('dyn', values[0] ?? { kind: 'list', items: [] })
  }

  function entry(): [Expression, Expression] {
    const mark = take('?')
    const key = expression()
    expect(':')
    return [key, present(mark, expression())]
  }

  function listOf<T>(item: () => T, closer: string): T[] {
    const items: T[] = []
    if (closer !== ')' && tokens[at + 1] === closer) take(',')
    while (!take(closer)) {
      items.push(item())
      if (tokens[at] !== closer) expect(',')
      if (tokens[at - 1] === ',' && tokens[at] === ')') unexpected()
    }
    return items
  }

  const whole = expression()
  return at < tokens.length ? unexpected() : whole
}

/** In `[?a]` and `{?k: a}`, the entry is there only if the optional has a value. */
const present = (mark: string | undefined, entry: Expression): Expression => (mark ? call('?', entry) : entry)

function literalOf(text: string): Expression | undefined {
  const kind = 'literal'
  if (text === 'null') return { kind, type: 'null', value: null }
  if (text === 'true' || text === 'false') return { kind, type: 'bool', value: text === 'true' }
  if (/^\.?\d/.test(text)) {
    const type = /u$/i.test(text) ? 'uint' : /^(0x.*|\d+)$/.test(text) ? 'int' : 'double'
    return { kind, type, value: Number(text.replace(/u$/i, '')) }
  }
  const [, bytes, raw, , inner] = /^(b?)(r?)("""|'''|"|')([^]*)\3$/i.exec(text) ?? []
  if (inner === undefined) return undefined
  return { kind, type: bytes ? 'bytes' : 'string', value: raw ? inner : unescaped(inner) }
}

const controls: Partial<Record<string, string>> = {
  a: '\x07',
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
  v: '\v',
}

const unescaped = (text: string): string =>
  text.replace(
    /\\([xX][\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[0-3][0-7]{2}|[^])/g,
    (_, code: string) => {
      if (code.length > 1)
        return String.fromCodePoint(/^\d/.test(code) ? parseInt(code, 8) : parseInt(code.slice(1), 16))
      if ('\\?"\'`'.includes(code)) return code
      const control = controls[code]
      if (control) return control
      throw new CompileError(
        `has \\${code} in a string. Double the backslash, or write a raw string, as in r'\\${code}'.`,
      )
    },
  )
