import { fakesKind } from '../scenario/ignore.js'
import { countAt, isInList } from './alignment.js'
import { fieldNameOf, type Difference } from './differences.js'
import type { Flat, FlatState } from './flatten.js'
import { decoded, hasTime, isNumber, mentions, textOf } from './words.js'

/** The values that a change took out of the specs and inputs, and those that it put in. */
export interface ChangedValues {
  dropped: string[]
  brought: string[]
}

/** A difference, with what can be said about where it comes from. */
export class Deviation {
  /** The object before the change. */
  readonly #before: Flat | undefined

  constructor(
    readonly difference: Difference,
    before: FlatState,
    private readonly values: ChangedValues,
  ) {
    const label = (difference.actual ?? difference.expected)?.label
    this.#before = [...before.values()].find((flat) => flat.label === label) ?? before.get(difference.key)
  }

  get field(): string {
    return fieldNameOf(this.difference)
  }

  /** As text, and decoded if it is of a Secret. */
  get wanted(): string {
    return this.#text(this.difference.wanted)
  }

  get found(): string {
    return this.#text(this.difference.found)
  }

  get isMissing(): boolean {
    const { path, actual, found } = this.difference
    return (path === undefined ? actual : found) === undefined
  }

  get isSurplus(): boolean {
    const { path, expected, wanted } = this.difference
    return (path === undefined ? expected : wanted) === undefined
  }

  /** It was so before the change too, and so it is not something that the change has produced. */
  get isLeftOver(): boolean {
    const { path, found } = this.difference
    if (path === undefined) return this.isMissing === (this.#before === undefined)
    return found === undefined ? !this.#before?.fields.has(path) : countAt(this.#before, path, found) > 0
  }

  /** Its object had no such field before the change. */
  get isNew(): boolean {
    return !this.#before?.fields.has(this.difference.path ?? '')
  }

  /** It has the value that was taken back, or lacks the one that is given now. */
  get ignoresChange(): boolean {
    const { wanted, found } = this
    const lacked = this.values.brought.filter((each) => mentions(wanted, each) && !mentions(found, each))
    // A counter may have the value of a number in the spec by chance.
    return this.isLeftOver ? this.hasDroppedValue : lacked.some((each) => !isNumber(each))
  }

  get hasDroppedValue(): boolean {
    const { wanted, found } = this
    return this.values.dropped.some((each) => mentions(found, each) && !mentions(wanted, each))
  }

  get hasBroughtValue(): boolean {
    return this.values.brought.some((each) => mentions(this.found, each))
  }

  /** It says when something happened, or stands beside a time that does. */
  get isDated(): boolean {
    const { path = '', found, expected, actual } = this.difference
    const parent = path.slice(0, path.lastIndexOf('.') + 1)
    const isOwnTime = ([at, value]: [string, string]): boolean =>
      at.startsWith(parent) &&
      !at.startsWith('status.conditions.') &&
      !expected?.fields.has(at) &&
      hasTime(value)
    return hasTime(found) || [...(actual?.fields ?? [])].some(isOwnTime)
  }

  get isInList(): boolean {
    return this.difference.kind !== fakesKind && isInList(this.difference.path)
  }

  /** The type of the condition that it is part of. */
  get condition(): string | undefined {
    return /^status\.conditions\.(.+)\.\w+$/.exec(this.field)?.[1]
  }

  /** A condition such as Degraded may stay as False once it has been set. */
  get isOfFalseCondition(): boolean {
    const { path = '', expected, actual } = this.difference
    const statuses = [expected, actual].map((flat) => flat?.fields.get(path.replace(/[^.]+$/, 'status')))
    return this.condition !== undefined && statuses.includes(undefined) && statuses.includes('"False"')
  }

  #text(json: string | undefined): string {
    const { kind, path = '' } = this.difference
    return kind === 'Secret' && path.startsWith('data.') ? decoded(textOf(json)) : textOf(json)
  }
}
