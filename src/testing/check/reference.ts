import { fakesKind, type Ignored } from './ignore.js'
import type { Write } from './plans.js'
import { differences, flatten, labelOf, type FlatState, type Snapshot } from './snapshot.js'
import type { Problem } from './types.js'

/** What a run did, step by step. */
export interface Recording {
  /** Before anything was applied. */
  start: Snapshot
  steps: { writes: Write[]; rest: Snapshot }[]
}

const word = /[A-Za-z\d]+/g
const runNamespace = /check-[\da-f]{10}/g
const time = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g

const withoutCircumstance = (text: string): string =>
  text.replace(runNamespace, 'NAMESPACE').replace(time, 'TIME')
const wordsOf = (recording: Recording) => new Set(withoutCircumstance(JSON.stringify(recording)).match(word))

/**
 * What every run should come to, learnt from two undisturbed ones. A word that only one of them used, such as a
 * random suffix, is noise in a name. A field whose values differ between them need only be present.
 */
export class Reference {
  /** Such as `Bucket:status.id`. */
  readonly varying = new Set<string>()
  /** The ways in which the two runs differ that are more than noise. */
  readonly disagreements: { step: number; messages: string[] }[]
  readonly #steadyWords: Set<string>
  readonly #loose = new Set<string>()
  readonly #states: FlatState[]

  constructor(
    private readonly first: Recording,
    second: Recording,
    private readonly ignored: Ignored,
  ) {
    const others = wordsOf(second)
    this.#steadyWords = new Set([...wordsOf(first)].filter((each) => others.has(each)))
    this.#states = first.steps.map(({ rest }) => this.#flatten(rest))
    this.disagreements = second.steps
      .map(({ rest }, step) => {
        const other = this.#flatten(rest)
        const messages = differences(this.#stateAfter(step), other, (wanted, found, key, path) => {
          if (this.#isSame(wanted, found, key, path)) return true
          // Whether an object is Ready is never noise.
          if (/^status\.conditions\.\w+\.(status|reason)$/.test(path)) return false
          this.#loose.add(`${key} ${path}`)
          this.varying.add(`${other.get(key)?.kind}:${path}`)
          return true
        })
        return { step, messages }
      })
      .filter(({ messages }) => messages.length > 0)
  }

  /** Puts `*` for the noise in a name. */
  readonly mask = (text: string): string =>
    withoutCircumstance(text)
      .replace(word, (each) => (this.#steadyWords.has(each) ? each : '*'))
      .replace(/\*([-_]+\*)+/g, '*')

  get writesByStep(): Write[][] {
    return this.first.steps.map(({ writes }) =>
      writes
        .filter(({ lostRace }) => !lostRace)
        .map((write) => ({ ...write, target: this.mask(write.target) })),
    )
  }

  unfinishedAfter(step: number): number {
    return this.first.steps[step]?.rest.unfinished ?? 0
  }

  /** What is wrong with a run that has come to this after a step. */
  problemsAfter(step: number, actual: Snapshot): Problem[] {
    const expected = this.first.steps[step]?.rest ?? this.first.start
    const known = new Set(expected.failures.map(([subject]) => this.mask(subject)))
    return [
      ...actual.failures
        .filter(([subject]) => !known.has(this.mask(subject)))
        .map(([subject, message]) => problem('false-failure', `${subject}: ${message}`)),
      ...this.#extraChildren(expected, actual),
      ...differences(this.#stateAfter(step), this.#flatten(actual), this.#isSame).map((message) =>
        problem('different-state', message),
      ),
    ]
  }

  /** After a deletion mid-way, the fakes must be as after the whole scenario, or as if it had never begun. */
  leaksOutside(actual: Snapshot): Problem[] {
    const fakesOf = (snapshot: Snapshot) =>
      new Map([...this.#flatten(snapshot)].filter(([, { kind }]) => kind === fakesKind))
    const against = (expected: Snapshot) => differences(fakesOf(expected), fakesOf(actual), this.#isSame)
    if (against(this.first.start).length === 0) return []
    return against(this.first.steps.at(-1)?.rest ?? this.first.start).map((message) =>
      problem('leak', message),
    )
  }

  #extraChildren(expected: Snapshot, actual: Snapshot): Problem[] {
    const labels = ({ made, namespace }: Snapshot) =>
      made
        .filter(({ kind }) => !this.ignored(kind))
        .map(({ kind, metadata }) => labelOf(kind, metadata, namespace))
    const allowed = labels(expected).map(this.mask)
    return labels(actual).flatMap((label) => {
      const index = allowed.indexOf(this.mask(label))
      if (index >= 0) allowed.splice(index, 1)
      return index >= 0
        ? []
        : problem('extra-child', `${label} was created, which is one more than when undisturbed`)
    })
  }

  readonly #isSame = (wanted: string, found: string, key: string, path: string): boolean =>
    this.#loose.has(`${key} ${path}`) || withoutCircumstance(wanted) === withoutCircumstance(found)

  #flatten(snapshot: Snapshot): FlatState {
    return flatten(snapshot, this.ignored, this.mask)
  }

  #stateAfter(step: number): FlatState {
    return this.#states[step] ?? new Map<string, never>()
  }
}

export const problem = (type: Problem['type'], message: string): Problem => ({ type, message })
