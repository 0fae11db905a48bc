// A leak that every run has is reported once, and does not stand in the way of the search.
import { maskingRandomWords } from './compare/words.js'
import type { RunResult } from './run/run-scenario.js'
import { subjectOf } from './scenario/cause.js'
import type { Finding, Problem } from './scenario/types.js'

export const onlyLeaks = ({ finding }: RunResult): boolean =>
  finding?.problems.every(({ type }) => type === 'leak') ?? false

/** Learns from two undisturbed runs, since a name may be random. */
export function knownLeaks(first: Finding, second: Finding | undefined) {
  const textOf = (finding?: Finding): string => finding?.problems.map(({ message }) => message).join() ?? ''
  const mask = maskingRandomWords(textOf(first), textOf(second))
  const known = new Set(first.problems.map(({ message }) => mask(message)))
  return {
    isKnownLeak: ({ message }: Problem): boolean => known.has(mask(message)),
    findings: eachAlone(first, mask),
  }
}

/** A finding for each problem, so that accepting one hides no other. */
export function eachAlone(finding: Finding, mask?: (text: string) => string): Finding[] {
  const byCause = new Map(finding.problems.map((each) => [subjectOf(each, mask), each]))
  return [...byCause].map(([cause, problem]) => ({ ...finding, cause, problems: [problem] }))
}
