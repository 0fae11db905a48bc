import type { Clock } from '../../observe/clock.js'
import type { ProbedPools, Waiter } from '../capacity/probed-pools.js'
import type { Next, ReconcileRequest, Streak } from '../reconcile/request.js'
import type { QueueReason } from '../watches/event-source.js'
import { WorkQueue } from './workqueue.js'

/** What a key is waiting for. A key that has no `Wait` is waiting for a change. */
type Wait =
  | { on: 'timer'; purpose: 'retry' | 'requeue'; cancel: () => void }
  /** Its timer has fired or was cut short, and it is in the queue. */
  | { on: 'worker'; purpose: 'retry' | 'requeue' }
  | { on: 'slot' }
  | PoolWait

interface PoolWait {
  on: 'pool'
  pool: string
  waiter: Waiter
  /** The pool has asked for a reconcile, to learn whether there is room, and waits for it to end. */
  probe?: { started: boolean; end: () => void }
  /** The last probe met a Transient error, so the key also has a timer. */
  cancelBackoff?: () => void
}

export const noStreak: Streak = { transients: 0, denials: 0, overdueRequeues: 0, staleResults: 0 }

export interface SchedulerOptions {
  clock: Clock
  /** Times the wait for a worker. Default: `clock`. */
  processClock?: Clock
  pools: Pick<ProbedPools, 'park' | 'leave'>
  /** Whether this replica works on the key. No other is queued. */
  isHeld: (key: string) => boolean
  /** A key has been queued, or will be when its running reconcile ends. */
  onQueued: () => void
}

/** Owns one controller's queue and every wait, and so decides when each key is reconciled next. */
export class Scheduler {
  readonly #options: SchedulerOptions
  readonly #queue = new WorkQueue(() => (this.#options.processClock ?? this.#options.clock).monotonic())
  readonly #waits = new Map<string, Wait>()
  readonly #streaks = new Map<string, Streak>()
  /** Changes that will queue their key later. A key can have one besides its `Wait`. Each value cancels the timer. */
  readonly #deferred = new Map<string, () => void>()
  #stopped = false

  constructor(options: SchedulerOptions) {
    this.#options = options
  }

  /** Keys that wait for a worker. */
  get queued(): number {
    return this.#queue.depth('fresh') + this.backlog
  }

  get backlog(): number {
    return this.#queue.depth('backlog')
  }

  /** Whether the next key is from a namespace that uses no worker. */
  get hasUnservedNamespace(): boolean {
    return this.#queue.hasUnservedNamespace
  }

  /** Keys that wait for room in a pool or for a slot. */
  countParked(): number {
    let parked = 0
    for (const wait of this.#waits.values()) if (isParked(wait)) parked++
    return parked
  }

  /** Whether a key is queued, being reconciled, or waiting to be retried. */
  isBusy(key: string): boolean {
    return this.#queue.has(key) || this.#deferred.has(key) || awaitsRetry(this.#waits.get(key))
  }

  /** Queues a key. Its timer keeps running, so a wait that is recorded in status still holds. */
  add(key: string, reason: QueueReason): void {
    if (!this.#options.isHeld(key)) return
    const wait = this.#waits.get(key)
    // A resync would only repeat a failure early, or probe a full pool out of order.
    if (reason === 'resync' && (isParked(wait) || awaitsRetry(wait))) return
    if (this.#queue.add(key, reason)) this.#options.onQueued()
  }

  /** Queues a key and ends its timer, so that it is reconciled even if status records a later time. */
  wake(key: string, reason: QueueReason): void {
    const wait = this.#waits.get(key)
    if (wait?.on === 'timer') this.#setWait(key, { on: 'worker', purpose: wait.purpose })
    this.add(key, reason)
  }

  /** Calls `enqueue` later, unless the key is reconciled first. Returns false if the key was deferred already. */
  defer(key: string, afterMs: number, enqueue: () => void): boolean {
    if (this.#stopped || this.#deferred.has(key)) return false
    const fire = (): void => {
      this.#deferred.delete(key)
      enqueue()
    }
    this.#deferred.set(key, this.#options.clock.after(afterMs, fire, 'retry'))
    return true
  }

  /** The next key to reconcile. It is not handed out again until `done` is called for it. */
  take(): ReconcileRequest | undefined {
    const taken = this.#stopped ? undefined : this.#queue.take()
    if (!taken) return undefined
    const { key, reason, queuedMs } = taken
    this.#cancelDeferred(key)
    const wait = this.#waits.get(key)
    if (wait?.on === 'pool' && wait.probe) wait.probe.started = true
    const timer = wait?.on === 'timer' ? 'running' : wait?.on === 'worker' ? 'ended' : 'none'
    return { key, reason, queuedMs, timer, streak: this.#streaks.get(key) ?? noStreak }
  }

  /** A reconcile has ended, and `next` says what its key waits for now. */
  done(key: string, next: Next): void {
    if (!this.#stopped) this.#schedule(key, next)
    this.#queue.done(key)
  }

  /** The object has been deleted, so a new one with its name starts with the shortest backoff. */
  resetBackoff(key: string): void {
    this.#streaks.delete(key)
  }

  /** The key has gone to another replica, so its waits end. */
  forget(key: string): void {
    this.#setWait(key, undefined)
    this.#cancelDeferred(key)
    this.resetBackoff(key)
  }

  /** Ends every wait, and hands out no more keys. */
  stop(): void {
    this.#stopped = true
    for (const key of this.#waits.keys()) this.#setWait(key, undefined)
    for (const key of this.#deferred.keys()) this.#cancelDeferred(key)
  }

  #cancelDeferred(key: string): void {
    this.#deferred.get(key)?.()
    this.#deferred.delete(key)
  }

  #schedule(key: string, next: Next): void {
    const streak = streakAfter(this.#streaks.get(key) ?? noStreak, next, this.#options.clock.now())
    if (streak) this.#streaks.set(key, streak)
    else this.#streaks.delete(key)

    const wait = this.#waits.get(key)
    const parked = wait?.on === 'pool' ? wait : undefined
    switch (next.on) {
      case 'change':
        return this.#setWait(key, undefined)
      case 'stale':
        // Nothing was decided, so the key keeps its wait, and its place in any pool.
        return this.add(key, 'stale')
      case 'slot':
        return this.#setWait(key, { on: 'slot' })
      case 'timer':
        return this.#startTimer(key, next.afterMs, next.purpose)
      case 'denial':
      case 'overdue':
        // The object has settled, so it is not busy while it waits.
        return this.#startTimer(key, next.afterMs, 'requeue')
      case 'pool':
        return parked?.pool === next.pool ? this.#stayParked(key, parked) : this.#park(key, next.pool)
      case 'backoff':
        // A Transient error says nothing about the pool, so a parked key keeps its place there.
        return parked
          ? this.#stayParked(key, parked, next.afterMs)
          : this.#startTimer(key, next.afterMs, 'retry')
    }
  }

  #startTimer(key: string, afterMs: number, purpose: 'retry' | 'requeue'): void {
    const fire = (): void => {
      this.#setWait(key, { on: 'worker', purpose })
      this.add(key, purpose)
    }
    if (afterMs === 0) fire()
    else
      this.#setWait(key, { on: 'timer', purpose, cancel: this.#options.clock.after(afterMs, fire, purpose) })
  }

  #park(key: string, pool: string): void {
    const retry = (): Promise<void> =>
      new Promise((end) => {
        wait.probe = { started: false, end }
        this.add(key, 'capacity')
      })
    const wait: PoolWait = { on: 'pool', pool, waiter: { retry } }
    this.#setWait(key, wait)
    this.#options.pools.park(pool, wait.waiter)
  }

  #stayParked(key: string, wait: PoolWait, backoffMs?: number): void {
    wait.cancelBackoff?.()
    wait.cancelBackoff =
      backoffMs === undefined
        ? undefined
        : this.#options.clock.after(backoffMs, () => this.add(key, 'retry'), 'retry')
    // If the pool asked during this reconcile, room may have appeared after its refusal. Then the next one is the probe.
    if (!wait.probe?.started) return
    wait.probe.end()
    wait.probe = undefined
  }

  /** The only place where a wait ends, so that no timer or place in a pool is left behind. */
  #setWait(key: string, wait: Wait | undefined): void {
    const before = this.#waits.get(key)
    if (before?.on === 'timer') before.cancel()
    if (before?.on === 'pool') {
      before.cancelBackoff?.()
      this.#options.pools.leave(before.waiter)
      before.probe?.end()
    }
    if (wait) this.#waits.set(key, wait)
    else this.#waits.delete(key)
  }
}

function streakAfter(streak: Streak, next: Next, now: number): Streak | undefined {
  switch (next.on) {
    case 'stale':
      return { ...streak, staleResults: streak.staleResults + 1 }
    case 'backoff':
      return { ...noStreak, transients: streak.transients + 1, transientSince: streak.transientSince ?? now }
    case 'denial':
      return { ...noStreak, denials: streak.denials + 1 }
    case 'overdue':
      return { ...noStreak, overdueRequeues: streak.overdueRequeues + 1 }
    default:
      return undefined
  }
}

const isParked = (wait: Wait | undefined): boolean => wait?.on === 'pool' || wait?.on === 'slot'

const awaitsRetry = (wait: Wait | undefined): boolean =>
  wait?.on === 'pool' ? wait.cancelBackoff !== undefined : wait?.on !== 'slot' && wait?.purpose === 'retry'
