import type { KubeObject } from '../../../kube/kind.js'
import { fakesKind, type Ignored } from '../scenario/ignore.js'
import type { Write } from '../scenario/plan.js'
import { problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import { brokenCopies, findCopies, type Copy } from './copies.js'
import { describeDifference, differences, fieldNameOf, type Difference } from './differences.js'
import { flatten, metadataNames, type FlatState, type Mask } from './flatten.js'
import { SharedOut } from './peers.js'
import { withExpectedIds } from './renumbered.js'
import { labelOf, type Snapshot } from './snapshot.js'
import { Deviation } from './deviation.js'
import { hasTime, isNumber, maskingRandomWords, normalize } from './words.js'

/** What a run did, step by step. */
export interface Recording {
  /** Before anything was applied. */
  start: Snapshot
  steps: { writes: Write[]; settled: Snapshot }[]
}

/** An undisturbed run in which the objects of one kind arrived in another order. */
export interface Reordered {
  recording: Recording
  /** Blanks out what tells those objects apart. */
  anonymous: Mask
}

const textOf = ({ start, steps }: Recording): string => {
  const texts = steps.map(({ writes, settled }) => [writes.map(({ target }) => target), settled])
  return normalize(JSON.stringify([metadataNames, start, texts]))
}

/**
 * The state that every run should reach, learned from undisturbed runs. A word that appears in only one of the first
 * two, such as a random suffix, is masked in names. A field whose value differs between them only has to be present.
 */
export class Baseline {
  /** Such as `Bucket:status.id`. */
  readonly varying = new Set<string>()
  /** Differences between the two runs that neither random values nor the order explain. */
  readonly disagreements: { step: number; messages: string[] }[]
  readonly #maskWords: Mask
  readonly #varyingPaths = new Set<string>()
  readonly #states: FlatState[]
  readonly #copies: Copy[][]
  /** By step, the fields whose random values it replaces. */
  readonly #renewed: string[][]
  readonly #sharedOut: SharedOut[]
  readonly #anonymous: Mask
  #emptiesFakes: boolean | undefined

  constructor(
    private readonly first: Recording,
    second: Recording,
    private readonly ignored: Ignored,
    reordered?: Reordered,
  ) {
    this.#maskWords = maskingRandomWords(textOf(first), textOf(second))
    const statesOf = (recording?: Recording) =>
      recording?.steps.map(({ settled }) => this.flatten(settled)) ?? []
    const seconds = statesOf(second)
    this.#states = statesOf(first)
    this.#anonymous = (text) => reordered?.anonymous(normalize(text)) ?? text
    this.#sharedOut = reordered ? this.#states.map((state) => new SharedOut(state, this.#anonymous)) : []
    seconds.forEach((state, step) => this.#learnVarying(step, state))
    // The first two runs may have taken different orders by chance.
    for (const states of [statesOf(reordered?.recording), seconds])
      states.forEach((state, step) => this.#sharedOut[step]?.learnFrom(state, this.#differences(step, state)))
    this.#copies = seconds.map((state, step) => findCopies(this.#stateAfter(step), state, this.#varies))
    this.#renewed = seconds.map((state, step) => {
      const inFirst = this.#renewedBetween(this.#states[step - 1], this.#stateAfter(step))
      return this.#renewedBetween(seconds[step - 1], state).filter((field) => inFirst.includes(field))
    })
    this.disagreements = seconds
      .map((state, step) => ({
        step,
        messages: this.unexplained(step, state).map((each) => describeDifference(each, 'in the first')),
      }))
      .filter(({ messages }) => messages.length > 0)
  }

  /** Replaces the random parts of a name with `*`. */
  readonly mask = (text: string): string => this.#maskWords(normalize(text)).replace(/\*([-_]+\*)+/g, '*')

  get interchangeable(): string[] {
    return [...new Set(this.#sharedOut.flatMap(({ fields }) => [...fields]))]
  }

  /** A run's writes as plans name them. */
  masked(writesByStep: readonly Write[][]): Write[][] {
    return Array.from(writesByStep, (writes = []) =>
      writes
        .filter(({ conflicted }) => !conflicted)
        .map((write) => ({ ...write, args: undefined, target: this.mask(write.target) })),
    )
  }

  get writesByStep(): Write[][] {
    return this.masked(this.first.steps.map(({ writes }) => writes))
  }

  get stepCount(): number {
    return this.first.steps.length
  }

  snapshotAfter(step: number): Snapshot {
    return this.first.steps[step]?.settled ?? this.first.start
  }

  /** The paths at which an object of the first run has a value that every run must have too. */
  fixedPaths(step: number, object: KubeObject): string[] {
    const [key = '', flat] = [...this.#stateAfter(step)].find(([, each]) => each.object === object) ?? []
    return [...(flat?.fields.keys() ?? [])].filter((path) => !this.#varies(key, path))
  }

  /** A password that is made by hand cannot be made again. */
  holdsRandomData({ kind, metadata }: KubeObject, { namespace }: Snapshot): boolean {
    const start = `${kind} ${this.mask(labelOf(kind, metadata, namespace).slice(kind.length))} data.`
    return kind === 'Secret' && [...this.#varyingPaths].some((each) => each.startsWith(start))
  }

  /** How a run's snapshot after a step differs from the baseline. */
  problemsAfter(step: number, actual: Snapshot, before?: Snapshot): Problem[] {
    const different = this.#differentState(step, actual)
    const renumbered = different.length > 0 && withExpectedIds(this.snapshotAfter(step), actual)
    const isSame = renumbered && this.#differentState(step, renumbered).length === 0
    return [
      ...this.#falseFailures(step, actual),
      ...this.#extraChildren(step, actual),
      ...(isSame ? [] : different),
      ...(before ? this.#notRenewed(step, before, actual) : []),
    ]
  }

  /** The random values that are copies of each other when undisturbed, and are not in this state. */
  brokenCopies(step: number, state: FlatState): Problem[] {
    return brokenCopies(this.#copies[step] ?? [], state).map((message) => problem('different-state', message))
  }

  /** The differences that neither random values nor the order of arrival explain. */
  unexplained(step: number, state: FlatState, expected = this.#stateAfter(step)): Difference[] {
    return differences(expected, state).filter(
      (each) => this.#matters(each) && !this.#sharedOut[step]?.explains(each, state),
    )
  }

  isSharedOut(step: number, difference: Difference): boolean {
    return this.#sharedOut[step]?.covers(difference) ?? false
  }

  /** Fakes that the deletion does not empty may be a log of what has happened. */
  get emptiesFakes(): boolean {
    return (this.#emptiesFakes ??= this.#fakesDifferences(this.first.start, this.#last).length === 0)
  }

  flatten(snapshot: Snapshot): FlatState {
    return flatten(snapshot, this.ignored, this.mask)
  }

  /** After an early deletion, the fakes must match either the start or the end of the undisturbed run. */
  leaksOutside(actual: Snapshot): Problem[] {
    if (this.#fakesDifferences(this.first.start, actual).length === 0) return []
    return this.#fakesDifferences(this.#last, actual).map((each) => problem('leak', describeDifference(each)))
  }

  get #last(): Snapshot {
    return this.snapshotAfter(this.first.steps.length - 1)
  }

  #learnVarying(step: number, second: FlatState): void {
    for (const difference of this.#differences(step, second)) {
      const { key, kind, path, wanted, found } = difference
      if (this.#sharedOut[step]?.isSwap(difference, second)) continue
      // A condition's status and reason must never vary between runs.
      if (path === undefined || !wanted || !found || /^status\.conditions\.\w+\.(status|reason)$/.test(path))
        continue
      this.#varyingPaths.add(`${key} ${path}`)
      this.varying.add(`${kind}:${kind === fakesKind ? path : fieldNameOf(difference)}`)
    }
  }

  /** A random value cannot be compared, but whether a step gives it a new one can. */
  #notRenewed(step: number, before: Snapshot, actual: Snapshot): Problem[] {
    const renewed = this.#renewed[step] ?? []
    if (renewed.length === 0) return []
    const changed = this.#renewedBetween(this.flatten(before), this.flatten(actual))
    return renewed
      .filter((field) => !changed.includes(field))
      .map((field) => problem('different-state', `${field} is as before this step, and new when undisturbed`))
  }

  #renewedBetween(before: FlatState | undefined, after: FlatState): string[] {
    return differences(before ?? after, after)
      .filter(
        ({ key, path = '', wanted, found }) => this.#varies(key, path) && wanted && found && !hasTime(found),
      )
      .filter(({ kind, path = '' }) => kind !== fakesKind && !path.startsWith('status.'))
      .map(({ key, path }) => `${key.replace(/ +/, ' ')}: ${path}`)
  }

  #falseFailures(step: number, actual: Snapshot): Problem[] {
    const masked = (text: string) =>
      this.mask(this.#sharedOut[step]?.hasWinner ? this.#anonymous(text) : text)
    const known = new Set(this.snapshotAfter(step).failures.map(([subject]) => masked(subject)))
    return actual.failures
      .filter(([subject]) => !known.has(masked(subject)))
      .map(([subject, message]) => problem('false-failure', `${subject}: ${message}`))
  }

  #extraChildren(step: number, actual: Snapshot): Problem[] {
    if (this.#sharedOut.some(({ hasWinner }) => hasWinner)) return []
    const masked = (label: string) =>
      this.mask(this.interchangeable.length > 0 ? this.#anonymous(label) : label)
    const labels = ({ createdByController, namespace }: Snapshot) =>
      createdByController
        .filter(({ kind }) => !this.ignored(kind))
        .map(({ kind, metadata }) => labelOf(kind, metadata, namespace))
    const allowed = labels(this.snapshotAfter(step)).map(masked)
    return labels(actual).flatMap((label) => {
      const index = allowed.indexOf(masked(label))
      if (index >= 0) allowed.splice(index, 1)
      return index >= 0
        ? []
        : problem('extra-child', `${label} was created, which is one more than when undisturbed`)
    })
  }

  #differentState(step: number, actual: Snapshot): Problem[] {
    const state = this.flatten(actual)
    return [
      ...this.unexplained(step, state)
        .filter((each) => !recordsFault(each))
        .map((each) => problem('different-state', describeDifference(each))),
      ...this.brokenCopies(step, state),
    ]
  }

  #differences(step: number, state: FlatState): Difference[] {
    return differences(this.#stateAfter(step), state).filter(this.#matters)
  }

  #fakesDifferences(expected: Snapshot, actual: Snapshot): Difference[] {
    const fakesOf = (snapshot: Snapshot) => this.flatten({ ...snapshot, objects: [] })
    return differences(fakesOf(expected), fakesOf(actual)).filter(this.#matters)
  }

  readonly #matters = ({ key, path = '', wanted, found }: Difference): boolean =>
    wanted === undefined ||
    found === undefined ||
    !(this.#varies(key, path) || normalize(wanted) === normalize(found))

  readonly #varies = (key: string, path: string): boolean => this.#varyingPaths.has(`${key} ${path}`)

  #stateAfter(step: number): FlatState {
    return this.#states[step] ?? new Map<string, never>()
  }
}

/** A status may count or date a failure, and keep the condition that it set then as False. */
function recordsFault(difference: Difference): boolean {
  const deviation = new Deviation(difference, new Map(), { dropped: [], brought: [] })
  if (!deviation.isSurplus || deviation.isInList || !deviation.field.startsWith('status.')) return false
  return deviation.condition === undefined
    ? isNumber(difference.found) || deviation.isDated
    : deviation.isOfFalseCondition
}
