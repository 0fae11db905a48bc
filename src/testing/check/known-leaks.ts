// A leak that every run has is reported once, and does not stand in the way of the search.
import type { RunResult } from './run/run-scenario.js'
import { subjectOf } from './scenario/cause.js'
import type { Finding, Problem } from './scenario/types.js'

const word = /[A-Za-z\d]+/g

export const onlyLeaks = ({ finding }: RunResult): boolean =>
  finding?.problems.every(({ type }) => type === 'leak') ?? false

/** Learns from two undisturbed runs, since a name may be random. */
export function knownLeaks(first: Finding, second: Finding | undefined) {
  const wordsOf = (finding?: Finding): string[] =>
    finding?.problems.flatMap(({ message }) => message.match(word) ?? []) ?? []
  const stable = new Set(wordsOf(second).filter((each) => wordsOf(first).includes(each)))
  const mask = (text: string): string => text.replace(word, (each) => (stable.has(each) ? each : '*'))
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
