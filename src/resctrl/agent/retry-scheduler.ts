import { backoffDelay } from '../../failure/index.js'
import { messageOf, type Clock, type Logger } from '../../observe/index.js'
import type { ResctrlPlugin } from '../plugin/plugin.js'
import { RetryError } from '../plugin/retry.js'

export interface RetrySchedulerOptions {
  plugin: Pick<ResctrlPlugin, 'sweep' | 'retryAllOnce' | 'recheckContainers' | 'snapshot'>
  intervalMs: number
  clock: Clock
  log: Logger
}

// A recheck reads every container's threads, so it runs less often than a retry.
const passesPerRecheck = 6
const firstRetryMs = 250
const stuckAfterMs = 120_000

/** Schedules the plugin's work: a full pass each interval, and earlier retries after a group is freed. */
export class RetryScheduler {
  /** Why the last sweep failed. */
  problem: string | undefined
  readonly #options: RetrySchedulerOptions
  #cancelPass: () => void
  #cancelRetry: (() => void) | undefined
  /** The number of the early retry whose timer is set, from 1, or 0 for none. */
  #pendingRetry = 0
  #passes = 0
  #passStartedAt: number | undefined
  #stopped = false

  constructor(options: RetrySchedulerOptions) {
    this.#options = options
    this.#cancelPass = this.#schedulePass()
  }

  /** Whether a pass has run for so long that the kernel must be hanging. */
  get stuck(): boolean {
    return (
      this.#passStartedAt !== undefined &&
      this.#options.clock.monotonic() - this.#passStartedAt > stuckAfterMs
    )
  }

  /**
   * Retries with backoff, because the kernel keeps a freed RMID unusable ("in limbo") for an unknown time.
   */
  retrySoon(): void {
    // Resetting a timer that is about to fire would starve the waiting pods while removals keep arriving.
    if (this.#pendingRetry === 1) return
    this.#cancelRetry?.()
    this.#scheduleRetry(1)
  }

  stop(): void {
    this.#stopped = true
    this.#cancelPass()
    this.#cancelRetry?.()
  }

  #schedulePass(): () => void {
    return this.#options.clock.after(this.#options.intervalMs, () => void this.#pass())
  }

  async #pass(): Promise<void> {
    const { plugin, clock, log } = this.#options
    this.#passStartedAt = clock.monotonic()
    try {
      if ((await plugin.sweep()) > 0) this.retrySoon()
      this.problem = undefined
    } catch (error) {
      if (this.problem !== messageOf(error)) log.error((this.problem = messageOf(error)))
    }
    await plugin.retryAllOnce().catch(alreadyLogged)
    if (++this.#passes % passesPerRecheck === 0) await plugin.recheckContainers()
    this.#passStartedAt = undefined
    if (!this.#stopped) this.#cancelPass = this.#schedulePass()
  }

  #scheduleRetry(count: number): void {
    const { clock, intervalMs } = this.#options
    const waitMs = backoffDelay({ baseMs: firstRetryMs, maxMs: Infinity }, count)
    this.#pendingRetry = this.#stopped || waitMs >= intervalMs ? 0 : count
    if (this.#pendingRetry > 0)
      this.#cancelRetry = clock.after(waitMs, () => void this.#retry(count), 'retry')
  }

  async #retry(count: number): Promise<void> {
    const { plugin } = this.#options
    this.#pendingRetry = 0
    if (!plugin.snapshot().some(({ groupState }) => groupState.type === 'Failed')) return
    await plugin.retryAllOnce().catch(alreadyLogged)
    if (this.#pendingRetry === 0) this.#scheduleRetry(count + 1)
  }
}

/** The plugin logs each pod's error once, and the next pass tries again. */
function alreadyLogged(error: unknown): void {
  if (!(error instanceof RetryError)) throw error
}
