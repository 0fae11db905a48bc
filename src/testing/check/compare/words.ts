// How values are read as text when runs are compared.
const runNamespace = /check-[\da-f]{10}/g
const time = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g

/** Blanks out what differs between any two runs. */
export const normalize = (text: string): string =>
  text.replace(runNamespace, 'NAMESPACE').replace(time, 'TIME')

export const hasTime = (value = ''): boolean => normalize(value).includes('TIME')

/** Text that is the same for values that differ only in their numbers. */
export const withoutNumbers = (text: string): string => text.replace(/\d+|\*/g, '#').replaceAll('(#)', '')

/** A value without the quotes that JSON puts around a text. */
export const textOf = (json = ''): string => json.replace(/^"|"$/g, '')

export const isNumber = (json = ''): boolean => /^-?[\d.]+$/.test(json)

/** Whether two values differ only in numbers, and the second is the higher. */
export const hasGrown = (from = '', to = ''): boolean =>
  withoutNumbers(from) === withoutNumbers(to) && to.localeCompare(from, 'en', { numeric: true }) > 0

export const escaped = (text: string): string => text.replace(/\W/g, '\\$&')

/** Whether a text has this part as a whole. A number that is part of a name, as in `db-1`, does not count. */
export function mentions(text: string | undefined, part: string): boolean {
  if (text === undefined || part === '') return false
  const [before, after] = isNumber(part) ? [/[\w.-]/, /^(\w|\.\d)/] : [/[A-Za-z\d]/, /^[A-Za-z\d]/]
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) {
    const end = at + part.length
    if (!before.test(text.charAt(at - 1)) && !after.test(text.slice(end, end + 2))) return true
  }
  return false
}

export const decoded = (base64: string): string => Buffer.from(base64, 'base64').toString('latin1')

const word = /[A-Za-z\d]+/g

/** Replaces each word with `*` unless both texts have it. Those come from two runs, so the other words are random. */
export function maskingRandomWords(one: string, other: string): (text: string) => string {
  const others = new Set(other.match(word))
  const stable = new Set(one.match(word)?.filter((each) => others.has(each)))
  return (text) => text.replace(word, (each) => (stable.has(each) ? each : '*'))
}
