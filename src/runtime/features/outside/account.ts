import { backoffDelay } from '../../../failure/backoff.js'
import { retryBackoff } from '../../../failure/policy.js'
import type { World } from '../../../kube/world.js'

// So no second has more than one and a half times the rate.
const burstMs = 500
// One object's error must not stop the others for days.
const longestPauseMs = 3_600_000

/** The budget of calls that some owners share, and their pause after the service has throttled one of them. */
export class Account {
  readonly #world: Pick<World, 'clock' | 'random'>
  readonly #intervalMs: number
  /** When the next call would be due, if calls were evenly spaced. */
  #nextAt = -Infinity
  /** When the last owner that was sent away comes back. */
  #lastReturnAt = -Infinity
  /** When each owner that was sent away comes back. */
  readonly #places = new Map<string, number>()
  #pausedUntil = -Infinity
  #refusals = 0

  constructor(world: Pick<World, 'clock' | 'random'>, intervalMs: number) {
    this.#world = world
    this.#intervalMs = intervalMs
  }

  get isPaused(): boolean {
    return this.#pausedUntil > this.#now
  }

  /** A new one would do the same. */
  get isIdle(): boolean {
    return Math.max(this.#nextAt, this.#lastReturnAt, this.#pausedUntil + retryBackoff.maxMs) < this.#now
  }

  /** How long a call that is asked for now would wait. */
  get waitMs(): number {
    return Math.max(0, Math.max(this.#nextAt - burstMs, this.#pausedUntil) - this.#now)
  }

  /** Books a call, and gives the time until it may be made. */
  book(): number {
    const { waitMs } = this
    this.#nextAt = Math.max(this.#nextAt, this.#now + waitMs) + this.#intervalMs
    return waitMs
  }

  /** When an owner that does not wait should come back. They come one at a time, in the order in which they left. */
  sendAway(owner: string): number {
    const earliest = this.#now + this.waitMs
    if (this.#lastReturnAt < this.#now) this.#places.clear()
    // One that an edit has brought back early keeps its place, or its edits would push everyone's turn back.
    const place = this.#places.get(owner) ?? -Infinity
    if (Math.ceil(place) >= earliest) return Math.ceil(place - this.#now)
    this.#lastReturnAt = Math.max(this.#lastReturnAt + this.#intervalMs, earliest)
    this.#places.set(owner, this.#lastReturnAt)
    return Math.ceil(this.#lastReturnAt - this.#now)
  }

  answered(): void {
    if (!this.isPaused) this.#refusals = 0
  }

  throttled(retryAfterMs: number | undefined): void {
    // The calls that were under way are all refused for the same reason.
    if (!this.isPaused) this.#refusals++
    const ms = retryAfterMs ?? backoffDelay(retryBackoff, this.#refusals, this.#world.random)
    this.#pausedUntil = Math.max(this.#pausedUntil, this.#now + Math.min(ms, longestPauseMs))
  }

  get #now(): number {
    return this.#world.clock.monotonic()
  }
}
