import { z } from 'zod'
import { fieldOf, isList } from '../kube/json.js'
import { goPattern } from './go-pattern.js'
import { refuseField, type OpenApiSchema, type Place } from './open-api.js'
import { lengthBounds, type Check } from './server-checks.js'

/** zod's formats of which the server's accept every value. */
const sharedFormats = new Map([
  ['date', 'date'],
  ['datetime', 'date-time'],
  ['guid', 'uuid'],
  ['uuid', 'uuid'],
  ['ipv4', 'ipv4'],
])

/** The formats that zod checks by their pattern. Others, such as `ipv6`, have one that is only a sketch. */
const checkedByPattern = new Set(
  'regex starts_with ends_with includes lowercase uppercase email hostname datetime time duration cidrv4 mac e164 hex nanoid cuid cuid2 ulid xid ksuid'.split(
    ' ',
  ),
)

/** The longest value of each format that has one. A rule on text with no maximum is taken to read megabytes. */
const longest = new Map(
  Object.entries({
    hostname: 254,
    guid: 36,
    uuid: 36,
    ipv4: 15,
    ipv6: 45,
    cidrv4: 18,
    cidrv6: 49,
    e164: 16,
    ulid: 26,
  }),
)

export function numberSchema(checks: readonly Check[]): OpenApiSchema {
  const formats = checks.flatMap((check) => (check.check === 'number_format' ? check.format : []))
  const isInteger = formats.some((format) => format.includes('int'))
  const lower = checks.flatMap((check) => (check.check === 'greater_than' ? boundOf(check) : []))
  const upper = checks.flatMap((check) => (check.check === 'less_than' ? boundOf(check) : []))
  for (const [min, max] of formats.map((format) => z.core.util.NUMBER_FORMAT_RANGES[format])) {
    lower.push({ value: min, exclusive: false })
    upper.push({ value: max, exclusive: false })
  }
  const min = tightest(lower, 1, isInteger)
  const max = tightest(upper, -1, isInteger)
  // `multipleOf` is left to zod, since the two allow for rounding differently.
  return {
    type: isInteger ? 'integer' : 'number',
    minimum: min?.value,
    maximum: max?.value,
    exclusiveMinimum: min?.exclusive || undefined,
    exclusiveMaximum: max?.exclusive || undefined,
  }
}

interface Bound {
  value: number
  exclusive: boolean
}

const boundOf = ({
  value,
  inclusive,
}: z.core.$ZodCheckLessThanDef | z.core.$ZodCheckGreaterThanDef): Bound => ({
  value: Number(value),
  exclusive: !inclusive,
})

/** To check a whole number, the server cuts a bound down to a 64-bit integer. So a large one or a fraction misleads it. */
function tightest(bounds: Bound[], inward: 1 | -1, isInteger: boolean): Bound | undefined {
  const [bound] = bounds
    .filter(({ value }) => Math.abs(value) < Number.MAX_SAFE_INTEGER)
    .sort((a, b) => (b.value - a.value) * inward || Number(b.exclusive) - Number(a.exclusive))
  if (!bound || Number.isInteger(bound.value)) return bound
  const round = inward === 1 ? Math.ceil : Math.floor
  return { value: isInteger ? round(bound.value) : bound.value, exclusive: false }
}

export function stringSchema(
  checks: readonly Check[],
  { underRules }: Place,
  template?: RegExp,
): OpenApiSchema {
  const { min, max } = lengthBounds(checks)
  const formats = checks.filter((check) => check.check === 'string_format')
  const regexes = [template, ...formats.filter((check) => !sharedFormat(check)).map(patternOf)]
  const patterns = [...new Set(regexes.flatMap((regex) => (regex && goPattern(regex)) || []))]
  return {
    type: 'string',
    minLength: min && countsEmojiTwice() ? Math.ceil(min / 2) : min,
    maxLength: max ?? (underRules ? formats.map(longestOf).find(Boolean) : undefined),
    format: formats.map(sharedFormat).find(Boolean),
    ...(patterns.length > 1
      ? { allOf: patterns.map((each) => ({ pattern: each })) }
      : { pattern: patterns[0] }),
  }
}

function longestOf(check: z.core.$ZodCheckStringFormatDef): number | undefined {
  // A format with `fn` is the user's own, except that zod's host name is made in the same way.
  const isZods = !('fn' in check) || check.pattern?.source === z.regexes.hostname.source
  return isZods ? longest.get(check.format) : undefined
}

/** Early versions of zod 4 do, and the server does not. */
const countsEmojiTwice = (): boolean => z.string().min(2).safeParse('\u{1f600}').success

function sharedFormat(check: z.core.$ZodCheckStringFormatDef): string | undefined {
  // The server's `date-time` needs seconds and a zone. A format with `fn` is the user's own, whatever its name.
  const differs = fieldOf(check, 'local') || fieldOf(check, 'precision') === -1 || 'fn' in check
  return differs ? undefined : sharedFormats.get(check.format)
}

function patternOf(check: z.core.$ZodCheckStringFormatDef): RegExp | undefined {
  // The pattern of `.includes()` with a position cannot skip a line break.
  const exact = (checkedByPattern.has(check.format) || 'fn' in check) && !fieldOf(check, 'position')
  return exact ? check.pattern : undefined
}

export function choiceSchema(values: readonly unknown[], path: string): OpenApiSchema {
  const choices = [...new Set(values)].filter((value) => value !== null && value !== undefined)
  const [type, ...others] = new Set(choices.map((value) => typeof value))
  if (type === undefined || type === 'bigint' || others.length > 0) {
    refuseField(path, 'this set of values', 'Use strings, numbers or booleans, all of one type.')
  }
  return {
    type: choices.every(Number.isSafeInteger) ? 'integer' : type,
    enum: choices,
    nullable: values.includes(null) || undefined,
  }
}

/**
 * The API server rejects null for any enum, even one that lists it. So a nullable enum of strings becomes a
 * pattern.
 */
export function allowingNull(node: OpenApiSchema, underRules: boolean): OpenApiSchema {
  if (!node.nullable || !isList(node.enum)) return { ...node }
  const choices = node.enum.map((choice) => String(choice).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))
  return {
    ...node,
    enum: undefined,
    maxLength:
      underRules && node.type === 'string'
        ? Math.max(...node.enum.map((choice) => String(choice).length))
        : undefined,
    pattern: node.type === 'string' ? `^(${choices.join('|')})$` : undefined,
  }
}
