import type { SharedPause } from '../../failure/pause.js'
import { sleep, type Clock } from '../../observe/clock.js'
import type { ReconcileRequest } from '../reconcile/request.js'
import type { Scheduler } from './scheduler.js'

export interface WorkersOptions {
  concurrency: number
  clock: Clock
  scheduler: Pick<Scheduler, 'queued' | 'take'>
  pause: Pick<SharedPause, 'active' | 'ended'>
  process: (request: ReconcileRequest) => Promise<void>
}

// A reconcile that sends nothing never waits for I/O, so a long row of them would block watches, timers and signals.
const reconcilesPerYield = 100

/** Runs up to `concurrency` reconciles at once. A worker exists only while the queue has keys for it. */
export class Workers {
  readonly #options: WorkersOptions
  readonly #workers = new Set<Promise<void>>()
  #reconciles = 0
  #yielding: Promise<undefined> | undefined

  constructor(options: WorkersOptions) {
    this.#options = options
  }

  /** Starts a worker for each queued key, as far as `concurrency` allows. */
  start(): void {
    const { concurrency, scheduler } = this.#options
    const wanted = Math.min(concurrency, this.#workers.size + scheduler.queued)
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

  async #work(onEnd: () => void): Promise<void> {
    const { scheduler, pause, process, clock } = this.#options
    for (;;) {
      if (this.#yielding) await this.#yielding
      if (pause.active) await pause.ended()
      const request = scheduler.take()
      if (!request) return onEnd()
      if (++this.#reconciles % reconcilesPerYield === 0)
        this.#yielding = sleep(clock, 0).then(() => (this.#yielding = undefined))
      await process(request)
    }
  }
}
