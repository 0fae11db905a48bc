import type { SharedPause } from '../../failure/pause.js'
import { sleep, type Clock } from '../../observe/clock.js'
import type { ReconcileRequest } from '../reconcile/request.js'
import type { Scheduler } from './scheduler.js'

export interface WorkersOptions {
  concurrency: number
  /** Whether the keys can come from several namespaces. */
  isShared: boolean
  clock: Clock
  scheduler: Pick<Scheduler, 'queued' | 'hasUnservedNamespace' | 'take'>
  pause: Pick<SharedPause, 'active' | 'ended'>
  process: (request: ReconcileRequest) => Promise<void>
}

// A reconcile that sends nothing never waits for I/O, so a long row of them would block watches, timers and signals.
const reconcilesPerYield = 100

// Running reconciles cannot be taken back, so a namespace that comes later needs workers that were kept for it.
const reservedShare = 1 / 8

/**
 * Runs up to `concurrency` reconciles at once, and gives the last few workers only to namespaces that use none.
 * A worker exists only while the queue has keys for it.
 */
export class Workers {
  readonly #options: WorkersOptions
  readonly #workers = new Set<Promise<void>>()
  readonly #unreserved: number
  #busy = 0
  #reconciles = 0
  #yielding: Promise<undefined> | undefined

  constructor(options: WorkersOptions) {
    const { concurrency, isShared } = (this.#options = options)
    this.#unreserved = isShared ? Math.max(1, Math.floor(concurrency * (1 - reservedShare))) : concurrency
  }

  /** Starts a worker for each queued key, as far as `concurrency` allows. */
  start(): void {
    const wanted = Math.min(this.#limit(), this.#workers.size + this.#options.scheduler.queued)
    while (this.#workers.size < wanted) {
      // Starting on a later tick lets every event of one batch be queued first.
      const worker: Promise<void> = Promise.resolve().then(() =>
        this.#work(() => this.#workers.delete(worker)),
      )
      this.#workers.add(worker)
    }
  }

  /** Resolves when the workers that are running now have ended. */
  async ended(): Promise<void> {
    await Promise.all(this.#workers)
  }

  #limit(): number {
    const { concurrency, scheduler } = this.#options
    return this.#unreserved < concurrency && scheduler.hasUnservedNamespace ? concurrency : this.#unreserved
  }

  async #work(onEnd: () => void): Promise<void> {
    const { scheduler, pause, process, clock } = this.#options
    for (;;) {
      if (this.#yielding) await this.#yielding
      if (pause.active) await pause.ended()
      const request = this.#busy < this.#limit() ? scheduler.take() : undefined
      if (!request) return onEnd()
      if (++this.#reconciles % reconcilesPerYield === 0)
        this.#yielding = sleep(clock, 0).then(() => (this.#yielding = undefined))
      this.#busy++
      await process(request)
      this.#busy--
    }
  }
}
