// Other values for a field, all of which its schema allows.
import fc from 'fast-check'
import type { OpenApiSchema } from '../../../resource/open-api.js'

export type Scalar = string | number | boolean

export const isScalar = (value: unknown): value is Scalar =>
  ['string', 'number', 'boolean'].includes(typeof value)

/** A field with few values selects a behaviour, such as a pause or a deletion policy. */
export const isChoice = (value: unknown, schema: OpenApiSchema): boolean =>
  typeof value === 'boolean' || schema.enum !== undefined

const mostChoices = 3

/** The values to edit a field to, with the most telling first. */
export function otherValues(given: Scalar, schema: OpenApiSchema): Scalar[] {
  if (schema.enum) return schema.enum.filter(isScalar).filter(differsFrom(given)).slice(0, mostChoices)
  if (typeof given === 'boolean') return [!given]
  const groups = typeof given === 'number' ? numbersNear(given, schema) : textsLike(given)
  const isNew = (value: Scalar): boolean => value !== given && allows(schema, value)
  return [...new Set(groups.flatMap((candidates): Scalar | [] => candidates.find(isNew) ?? []))]
}

/** Values that differ from each other too, for a long row of edits. */
export function furtherValues(given: Scalar, schema: OpenApiSchema, count: number): Scalar[] {
  if (typeof given === 'boolean' || schema.enum) return []
  const nth = (step: number): Scalar[] =>
    typeof given === 'number'
      ? [given + step * stepOf(schema)]
      : [withNumber(given, -1, (number) => number + step), given + 'abcdefghijklmnopqrstuvw'.charAt(step)]
  return Array.from({ length: count }, (_, index) => nth(index + 1)).flatMap(
    (candidates) => candidates.find((value) => value !== given && allows(schema, value)) ?? [],
  )
}

// A text with no pattern may still have to be a duration or a name, so these come before random ones.
const usualTexts = ['extra', '1', '1m', '1Gi', '1.0.0', 'extra.example.com', 'https://extra.example.com']
const textsByFormat: Record<string, string | undefined> = {
  ...{ 'date-time': '2030-06-01T00:00:00Z', date: '2030-06-01', duration: '1m', byte: btoa('extra') },
  ...{
    email: 'extra@example.com',
    uri: 'https://extra.example.com',
    ipv4: '192.0.2.1',
    cidr: '192.0.2.0/24',
  },
}

/** A value for a field that has none. */
export function firstValue(schema: OpenApiSchema): Scalar | undefined {
  if (schema.enum) return schema.enum.find(isScalar)
  if (schema.type === 'boolean') return true
  if (schema.type === 'integer' || schema.type === 'number')
    return [2, 1, lowestOf(schema) + stepOf(schema), lowestOf(schema)].find((each) => allows(schema, each))
  // A quantity may be a number or a text.
  if (schema.anyOf) return ['1', 1].find((each) => allows(schema, each))
  if (schema.type !== 'string') return undefined
  const texts = [textsByFormat[String(schema.format)] ?? [], usualTexts].flat()
  return texts.find((each) => allows(schema, each)) ?? drawnTexts(schema).find((each) => allows(schema, each))
}

const differsFrom = (given: Scalar) => (value: Scalar) => value !== given
const stepOf = (schema: OpenApiSchema): number => Number(schema.multipleOf ?? 1)
const lowestOf = (schema: OpenApiSchema): number =>
  Math.max(0, Number(schema.minimum ?? 0) + (schema.exclusiveMinimum === true ? stepOf(schema) : 0))

/** Members are sorted as text by mistake, and then the tenth comes before the second. */
export const twoDigits = 12

/** A jump up, a jump down to the least, one step down, and a jump to two digits. Of each group, the first that is allowed counts. */
function numbersNear(given: number, schema: OpenApiSchema): number[][] {
  const [step, lowest] = [stepOf(schema), lowestOf(schema)]
  return [
    [given + 2 * step, given + step],
    [lowest],
    given - step >= lowest ? [given - step] : [],
    given < 8 ? [twoDigits] : [],
  ]
}

/** A text with numbers in it is a version, a quantity or the like, so its numbers move. */
function textsLike(given: string): string[][] {
  const plain = [`${given}x`, `x${given}`, given.replace(/[a-z]/i, nextLetter)]
  if (!/\d/.test(given)) return [plain]
  // Ten more puts 9 before 19 as a number and after it as a text.
  const higher = [10, 2, 1].map((more) => withNumber(given, -1, (number) => number + more))
  const inSmallerUnit = given.replace(/^(\d+)Gi$/, (_, gibibytes) => `${512 * Number(gibibytes)}Mi`)
  const lower = (at: number): string => withNumber(given, at, (number) => Math.max(0, number - 1))
  return [[...higher, ...plain], [inSmallerUnit, lower(-1)], [lower(0)]]
}

const nextLetter = (letter: string): string =>
  String.fromCharCode(letter.charCodeAt(0) + (/z/i.test(letter) ? -1 : 1))

/** @param at counts the numbers in the text, and from the end if it is negative */
function withNumber(text: string, at: number, change: (number: number) => number): string {
  const match = [...text.matchAll(/\d{1,9}/g)].at(at)
  if (!match) return text
  const [digits] = match
  const changed = String(change(Number(digits))).padStart(digits.startsWith('0') ? digits.length : 1, '0')
  return text.slice(0, match.index) + changed + text.slice(match.index + digits.length)
}

/** The server has the last word, since it knows formats and rules too. */
export function allows(schema: OpenApiSchema, value: Scalar): boolean {
  const within = (size: number, least: unknown, most: unknown): boolean =>
    size >= Number(least ?? -Infinity) && size <= Number(most ?? Infinity)
  if (schema.enum) return schema.enum.includes(value)
  if (typeof value === 'number') return within(value, schema.minimum, schema.maximum)
  if (typeof value === 'boolean') return true
  return within(value.length, schema.minLength, schema.maxLength) && (patternOf(schema)?.test(value) ?? true)
}

function patternOf({ pattern }: OpenApiSchema): RegExp | undefined {
  try {
    return typeof pattern === 'string' ? new RegExp(pattern) : undefined
  } catch {
    // Go's patterns have flags that JavaScript's lack.
    return undefined
  }
}

function drawnTexts(schema: OpenApiSchema): string[] {
  try {
    return fc.sample(fc.stringMatching(patternOf(schema) ?? /^[a-z]+$/), { seed: 1, numRuns: 20 })
  } catch {
    // fast-check cannot draw from every pattern, and then the field is not added.
    return []
  }
}
