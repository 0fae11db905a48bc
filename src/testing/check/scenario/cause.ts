import type { Finding, Problem } from './types.js'

/** What a problem is about, whatever the values, the numbers and the write. */
export function subjectOf({ type, message }: Problem, mask = (text: string) => text): string {
  const isOfState = type === 'different-state' || type === 'endless-writing' || /^fakes: /.test(message)
  const subject = message
    .replace(/^Just after a (write|call) to \S+ /, '')
    .replace(isOfState ? /( is .*)?, (and|but) .*|\. Only a.*/s : /: .*/s, '')
    // What is random in a name comes after a dash, or has a digit.
    .replace(/(?<=-)\w+|\w*\d\w*/g, (word) => (/^\d+$/.test(word) ? '*' : mask(word)))
  return `${type}: ${subject.replace(/\*(-\*)+/g, '*')}`
}

/** Findings have one cause if they are about the same thing. Any bug can leave an owner unready, so that comes last. */
export function causeOf({ problems }: Pick<Finding, 'problems'>, mask?: (text: string) => string): string {
  const first = problems.find(({ message }) => !message.includes(': status.conditions.')) ?? problems[0]
  return first ? subjectOf(first, mask) : ''
}
