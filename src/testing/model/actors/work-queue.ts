import { ApiError } from '../../../failure/api-error.js'
import type { Backoff } from '../../../failure/backoff.js'
import type { Clock, TimerPurpose } from '../../../observe/clock.js'

/** Brings one key up to date. It may resolve to the time on the clock at which to look again. */
export type Sync = (key: string) => Promise<number | void>

interface Entry {
  state: 'waiting' | 'queued' | 'running' | 'outdated'
  failures: number
  cancelTimer?: () => void
}

/** The backoff of Kubernetes' controllers, unless one has its own. */
const usualBackoff: Backoff = { baseMs: 5, maxMs: 1_000_000 }

export const doubled = ({ baseMs, maxMs }: Backoff, failures: number): number =>
  Math.min(maxMs, baseMs * 2 ** (failures - 1))

/** One actor's keys. Each has one sync at a time and at most one timer, and is forgotten when it has neither. */
export class WorkQueue {
  readonly #entries = new Map<string, Entry>()

  constructor(
    private readonly clock: Clock,
    private readonly later: (work: () => Promise<void>) => void,
    private readonly sync: Sync,
    private readonly backoff = usualBackoff,
  ) {}

  add(key: string): void {
    const entry = this.#entries.get(key) ?? { state: 'waiting', failures: 0 }
    if (entry.state === 'running') entry.state = 'outdated'
    if (entry.state !== 'waiting') return
    entry.state = 'queued'
    entry.cancelTimer?.()
    this.#entries.set(key, entry)
    this.later(() => this.#run(key, entry))
  }

  /** Drops the timers, and the work that has not started. */
  clear(): void {
    for (const { cancelTimer } of this.#entries.values()) cancelTimer?.()
    this.#entries.clear()
  }

  async #run(key: string, entry: Entry): Promise<void> {
    // `later` may call at once, in the middle of the write that queued the key.
    await Promise.resolve()
    if (this.#entries.get(key) !== entry) return
    entry.state = 'running'
    try {
      const due = await this.sync(key)
      entry.failures = 0
      this.#finish(key, entry, typeof due === 'number' ? due - this.clock.now() : undefined, 'timeout')
    } catch (error) {
      // The server has reported what it does not model, and would only do so again.
      const isWorthRetrying = error instanceof ApiError && error.code !== 501
      this.#finish(key, entry, isWorthRetrying ? doubled(this.backoff, ++entry.failures) : undefined, 'retry')
      if (!(error instanceof ApiError)) throw error
    }
  }

  #finish(key: string, entry: Entry, waitMs: number | undefined, purpose: TimerPurpose): void {
    if (this.#entries.get(key) !== entry) return
    const isOutdated = entry.state === 'outdated'
    entry.state = 'waiting'
    if (isOutdated) this.add(key)
    else if (waitMs === undefined) this.#entries.delete(key)
    else entry.cancelTimer = this.clock.after(Math.max(0, waitMs), () => this.add(key), purpose)
  }
}
