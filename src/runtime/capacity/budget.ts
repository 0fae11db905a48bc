import { backoffDelay } from '../../failure/backoff.js'
import { equal, fieldOf } from '../../kube/json.js'
import { keyOf, type KubeObject } from '../../kube/kind.js'
import type { Clock, Random } from '../../observe/clock.js'
import type { Change } from '../cache/store.js'
import type { KeyStates, Slot } from '../state/key-states.js'
import type { OwnWrite } from '../watches/echo-filter.js'

// A budget is a span of time that each reconcile uses some of, and that the clock gives back.
const budgetMs = 100_000
/** For a reconcile that wrote over the change which triggered it: 20 in a row, then one every 5 s. */
const overwriteCostMs = 5000
/** For one that wrote something else: 500 in a row, then 5 a second. One that wrote nothing is free. */
const writeCostMs = 200
const backoff = { baseMs: 1000, maxMs: 60_000 }

/** The last change from each source that has triggered an object's next reconcile. */
const triggers: Slot<Map<string, Change>> = {}

/** When an object will have its whole budget of requeues back. */
const requeues: Slot<number> = {}

interface Account {
  /** When the whole budget will be back. */
  spentUntil: number
  /** Reconciles in a row that were over the budget. */
  overruns: number
  blockedUntil: number
}

/**
 * Breaks loops in which our writes and someone else's keep triggering each other. An object has a budget of
 * reconciles for each source of changes, so a burst from many sources never meets one, and an edit of the
 * spec is not held up by a fight over a child.
 */
export class ReconcileBudget {
  readonly #clock: Clock
  readonly #random: Random
  /** By key and source. */
  readonly #accounts = new Map<string, Account>()
  readonly #states: KeyStates
  #sweepAtSize = 0

  constructor(clock: Clock, random: Random, states: KeyStates) {
    this.#states = states
    this.#clock = clock
    this.#random = random
  }

  /** Notes a change that concerns `key`, and returns how long its reconcile must wait. */
  admit(key: string, change: Change): number {
    const id = `${key} ${sourceOf(change)}`
    this.#states.ensure(key, triggers, () => new Map()).set(id, change)
    return Math.max(0, (this.#accounts.get(id)?.blockedUntil ?? 0) - this.#clock.monotonic())
  }

  /** Charges a reconcile to the source of each change that triggered it. */
  charge(key: string, writes: readonly OwnWrite[]): void {
    const changes = this.#states.get(key, triggers)
    this.#states.delete(key, triggers)
    if (!changes || writes.length === 0) return
    for (const [id, change] of changes)
      this.#spend(id, overwrites(writes, change) ? overwriteCostMs : writeCostMs)
    this.#sweep()
  }

  /** Charges a requeue as one write, since it is a loop even if it writes nothing. Returns the wait that it may have. */
  requeue(key: string, afterMs: number): number {
    const now = this.#clock.monotonic()
    const before = this.#states.get(key, requeues) ?? now
    if (before <= now && afterMs >= writeCostMs) {
      this.#states.delete(key, requeues)
      return afterMs
    }
    const spentUntil = this.#states.set(key, requeues, Math.max(before, now) + writeCostMs)
    return Math.max(afterMs, Math.min(writeCostMs, spentUntil - now - budgetMs))
  }

  #spend(id: string, costMs: number): void {
    const now = this.#clock.monotonic()
    const before = this.#accounts.get(id)
    const spentUntil = Math.max(before?.spentUntil ?? now, now) + costMs
    if (spentUntil - now <= budgetMs)
      return void this.#accounts.set(id, { spentUntil, overruns: 0, blockedUntil: 0 })
    const overruns = (before?.overruns ?? 0) + 1
    const blockedUntil = now + backoffDelay(backoff, overruns, this.#random)
    // The wait itself gives nothing back, so it keeps growing for as long as the loop goes on.
    this.#accounts.set(id, { spentUntil: blockedUntil + budgetMs + costMs, overruns, blockedUntil })
  }

  /** Drops the accounts that have their whole budget back, each time that their number has doubled. */
  #sweep(): void {
    if (this.#accounts.size < this.#sweepAtSize) return
    const now = this.#clock.monotonic()
    for (const [id, { spentUntil }] of this.#accounts) if (spentUntil <= now) this.#accounts.delete(id)
    this.#sweepAtSize = Math.max(100, 2 * this.#accounts.size)
  }
}

type Part = 'existence' | 'spec' | 'status' | 'other'

function partChanged(before: KubeObject | undefined, { object, deleted }: OwnWrite): Part {
  const deleting = object.metadata.deletionTimestamp !== before?.metadata.deletionTimestamp
  if (deleted || deleting || before?.metadata.uid !== object.metadata.uid) return 'existence'
  if (before.metadata.generation !== object.metadata.generation) return 'spec'
  return equal(fieldOf(before, 'status'), fieldOf(object, 'status')) ? 'other' : 'status'
}

/** One part of one object. Objects with generated names count as one, since each replaces the last. */
function sourceOf(change: Change): string {
  const { kind, metadata } = change.object
  return `${kind} ${metadata.namespace}/${metadata.generateName ?? metadata.name} ${partChanged(change.previous, change)}`
}

/** Whether one of the writes changed the same part of the same object as `change` did. */
function overwrites(writes: readonly OwnWrite[], change: Change): boolean {
  const { kind, metadata } = change.object
  const ours = writes.filter(
    ({ object }) => object.kind === kind && keyOf(object.metadata) === keyOf(metadata),
  )
  const theirs = partChanged(change.previous, change)
  const first = change.deleted ? undefined : change.object
  return ours.some((write, at) => partChanged(ours[at - 1]?.object ?? first, write) === theirs)
}
