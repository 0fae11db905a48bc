import { setMaxListeners } from 'node:events'
import { TransientError } from '../../failure/errors.js'
import type { Clock } from '../../observe/clock.js'
import type { Logger } from '../../observe/logger.js'
import type { Runnable } from './runnables.js'

export interface LifecycleOptions {
  clock: Clock
  log: Logger
  shutdownTimeoutMs: number
  /** How many reconciles are under way. */
  running: () => number
}

/** How far a manager is in its life. It starts the runnables in order, and stops them in the reverse order. */
export class Lifecycle {
  readonly stopped: Promise<void>
  readonly #options: LifecycleOptions
  readonly #runnables: Runnable[] = []
  readonly #draining = new AbortController()
  readonly #halted = new AbortController()
  readonly #cutOff = new AbortController()
  #markStopped: (failure?: Error) => void = () => {}
  #starting: Promise<void> | undefined
  #stopping: Promise<void> | undefined
  #halting: Promise<void> | undefined

  constructor(options: LifecycleOptions) {
    this.#options = options
    this.stopped = new Promise(
      (resolve, reject) => (this.#markStopped = (failure) => (failure ? reject(failure) : resolve())),
    )
    this.stopped.catch(() => {})
    setMaxListeners(0, this.draining, this.halted)
  }

  /** Aborts when shutdown begins. */
  get draining(): AbortSignal {
    return this.#draining.signal
  }

  /** Aborts when nothing but the release of the Lease may be written. */
  get halted(): AbortSignal {
    return this.#halted.signal
  }

  /** Aborts when there is no time left for the callers of our webhooks. */
  get cutOff(): AbortSignal {
    return this.#cutOff.signal
  }

  add(...runnables: (Runnable | undefined)[]): void {
    this.#runnables.push(...runnables.filter((runnable) => runnable !== undefined))
  }

  start(): Promise<void> {
    return (this.#starting ??= this.#start().catch(async (error: Error) => {
      if (this.draining.aborted) return
      await this.#halt(error)
      throw error
    }))
  }

  /** Lets the work under way end, up to the shutdown timeout, and then halts. */
  stop(): Promise<void> {
    return (this.#stopping ??= this.#stop())
  }

  /** Stops as a crash would. */
  abort(): Promise<void> {
    this.#cutOff.abort()
    return this.#halt()
  }

  /** Halts, and rejects `stopped` with the error. */
  readonly fail = (error: Error): void => void this.#halt(error)

  async #start(): Promise<void> {
    for (const runnable of this.#runnables) {
      if (this.draining.aborted) return
      // A first list, for one, never comes once the manager has halted.
      await Promise.race([runnable.start(), this.stopped])
    }
  }

  async #stop(): Promise<void> {
    const { clock, log, shutdownTimeoutMs } = this.#options
    const reason = new TransientError('The manager is shutting down')
    this.#draining.abort(reason)
    const cancelCutOff = clock.after(shutdownTimeoutMs, () => this.#cutOff.abort())
    const drained = Promise.all(this.#runnables.map(async (runnable) => runnable.drain?.(reason)))
    await Promise.race([drained, untilAborted(this.cutOff), untilAborted(this.halted)])
    const running = this.#options.running()
    if (running > 0) log.warn({ running }, 'Stopping although some reconciles have not ended')
    await this.#halt(undefined, running === 0)
    cancelCutOff()
  }

  #halt(failure?: Error, isClean = false): Promise<void> {
    return (this.#halting ??= (async () => {
      const reason = new TransientError(failure?.message ?? 'The manager has stopped')
      this.#draining.abort(reason)
      this.#halted.abort(reason)
      for (const runnable of this.#runnables.toReversed()) await runnable.stop?.({ isClean })
      this.#markStopped(failure)
    })())
  }
}

const untilAborted = (signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', () => resolve())))
