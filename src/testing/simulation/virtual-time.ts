import type { Clock, TimerPurpose } from '../../observe/clock.js'

/**
 * Why a timer was set. Besides a controller's purposes:
 * - `sleep`: the user's code has called `setTimeout`.
 * - `cluster`: one of Kubernetes' controllers waits, as for a Job's backoff.
 * - `work`: something is on its way, such as a response. Nothing is at rest until it has arrived.
 */
export type Purpose = TimerPurpose | 'sleep' | 'cluster' | 'work'

export interface PendingTimer {
  purpose: Purpose
  inMs: number
  /** It is on the connection's clock, which a skip does not move. */
  isOfConnection: boolean
}

interface Timer {
  due: number
  purpose: Purpose
  callback: () => void
}

// Code takes time too. Or a loop that never sleeps would keep every response from arriving.
const mostTimersInOneMs = 100

/**
 * Time that passes only when a timer is fired. It can also skip, so that a month costs no million renewals of a Lease:
 * the connections, the Leases and the work under way do not notice a skip.
 */
export class VirtualTime {
  readonly #start: number
  /** In both lists the soonest timer is last. */
  readonly #timers: Timer[] = []
  readonly #connectionTimers: Timer[] = []
  #passed = 0
  #skipped = 0
  #work = 0
  #timersInThisMs = 0

  constructor(start: number) {
    this.#start = start
  }

  readonly now = (): number => this.#start + this.#passed + this.#skipped

  readonly monotonic = (): number => this.#passed + this.#skipped

  /** A clock whose timers have this purpose, unless they name one. */
  clockFor(usual: Purpose): Clock {
    return {
      now: this.now,
      monotonic: this.monotonic,
      after: (ms, callback, purpose) =>
        ms > 0
          ? this.#add(this.#timers, this.monotonic() + ms, purpose ?? usual, callback)
          : this.work(0, callback),
      nextTurn: (callback) => void this.work(0, callback),
    }
  }

  readonly connectionClock: Clock = {
    now: () => this.#start + this.#passed,
    monotonic: () => this.#passed,
    after: (ms, callback, purpose = 'timeout') =>
      this.#add(this.#connectionTimers, this.#passed + ms, ms > 1 ? purpose : 'work', callback),
    nextTurn: (callback) => void this.work(0, callback),
  }

  work(ms: number, callback: () => void): () => void {
    return this.#add(this.#connectionTimers, this.#passed + ms, 'work', callback)
  }

  /** Whether work is on its way, or a timer is overdue. */
  get isBusy(): boolean {
    return this.#work > 0 || (this.#timers.at(-1)?.due ?? Infinity) <= this.monotonic()
  }

  /** Soonest first. */
  pending(): PendingTimer[] {
    const seen = (timers: Timer[], now: number, isOfConnection: boolean): PendingTimer[] =>
      timers.map(({ due, purpose }) => ({ purpose, inMs: due - now, isOfConnection }))
    return [
      ...seen(this.#timers, this.monotonic(), false),
      ...seen(this.#connectionTimers, this.#passed, true),
    ].sort((a, b) => a.inMs - b.inMs)
  }

  /** Lets time pass until the soonest timer, and fires it. Returns whether there was one. */
  fireNext(): boolean {
    const inMs = (this.#timers.at(-1)?.due ?? Infinity) - this.monotonic()
    const connectionInMs = (this.#connectionTimers.at(-1)?.due ?? Infinity) - this.#passed
    const timer = (inMs < connectionInMs ? this.#timers : this.#connectionTimers).pop()
    if (!timer) return false
    const ms = Math.max(++this.#timersInThisMs > mostTimersInOneMs ? 1 : 0, Math.min(inMs, connectionInMs))
    if (ms > 0) this.#timersInThisMs = 0
    this.#passed += ms
    if (timer.purpose === 'work') this.#work--
    timer.callback()
    return true
  }

  /** The timers on the way become overdue, as they do when a machine wakes. */
  skip(ms: number): void {
    this.#skipped += Math.max(0, Math.ceil(ms))
  }

  #add(timers: Timer[], exactDue: number, purpose: Purpose, callback: () => void): () => void {
    const timer = { due: Math.ceil(exactDue), purpose, callback }
    let at = timers.length
    // Timers that are due together fire in the order in which they were set.
    while ((timers[at - 1]?.due ?? Infinity) <= timer.due && at > 0) at--
    timers.splice(at, 0, timer)
    if (purpose === 'work') this.#work++
    return () => {
      const index = timers.lastIndexOf(timer)
      if (index < 0) return
      timers.splice(index, 1)
      if (purpose === 'work') this.#work--
    }
  }
}
