import { formatDuration } from '../../base/duration.js'
import { TransientError } from '../../failure/errors.js'
import type { World } from '../../kube/world.js'
import { sleep } from '../../observe/clock.js'
import { leaseLost } from '../leader/lease-lost.js'
import { UncaughtErrors } from './uncaught.js'

/** How a `ctx` call ends the user's code as if it had returned. Code that wraps it in an error still spends no attempt. */
export class EarlyReturn extends TransientError {
  override readonly name = 'NotReadyError'
}

export function unlessEarlyReturn(thrown: unknown): void {
  if (!(thrown instanceof EarlyReturn)) throw thrown
}

export interface UserCallOptions {
  world: World
  timeoutMs: number
  isLeading: () => boolean
  /** A call has failed after the reconcile had ended, and nothing has caught its error. */
  onLateError: (error: unknown) => void
}

/** The one call of the user's `reconcile` or `cleanup` that a reconcile may make: its deadline, signal and `ctx` calls. */
export class UserCall {
  readonly #options: UserCallOptions
  #state: 'not started' | 'running' | 'timed out' | 'ended' = 'not started'
  #pending = 0
  #onIdle: (() => void) | undefined
  #errors: UncaughtErrors | undefined
  #timedOutWork: Promise<unknown> | undefined
  #abort: AbortController | undefined

  constructor(options: UserCallOptions) {
    this.#options = options
  }

  get started(): boolean {
    return this.#state !== 'not started'
  }

  /** JavaScript cannot stop code that has passed its deadline. This resolves when that code does return. */
  get timedOutWork(): Promise<unknown> | undefined {
    return this.#timedOutWork
  }

  /** Whether it was told to end, for another reason than its deadline. */
  get interrupted(): boolean {
    return (this.#abort?.signal.aborted ?? false) && !this.#timedOutWork
  }

  // It is made on first use, since most reconciles never read it.
  get signal(): AbortSignal {
    return (this.#abort ??= new AbortController()).signal
  }

  abort(reason: Error): void {
    this.#abort ??= new AbortController()
    this.#abort.abort(reason)
  }

  /** Settles as the code does, once its `ctx` calls have ended too. It rejects at the deadline. */
  async run(code: () => unknown): Promise<unknown> {
    const { world, timeoutMs } = this.#options
    this.#requireLease()
    this.#state = 'running'
    let cancelDeadline = (): void => {}
    try {
      return await new Promise((resolve, reject) => {
        const running = this.#runToEnd(code)
        running.then(resolve, reject)
        cancelDeadline = world.clock.after(timeoutMs, () => {
          const error = new Error(
            `The reconcile did not end within its timeout of ${formatDuration(timeoutMs)}`,
          )
          if (this.#state === 'running') this.#state = 'timed out'
          this.#timedOutWork = running.catch(() => {})
          this.#errors?.stop()
          reject(error)
          this.abort(error)
        })
      })
    } finally {
      cancelDeadline()
    }
  }

  /** A write that comes too late could overlap the next reconcile. Past the deadline, the key is still locked. */
  fence({ evenAfterDeadline = false } = {}): void {
    if (this.#state === 'running' || (this.#state === 'timed out' && evenAfterDeadline)) return
    throw new Error('This reconcile has ended, so it can no longer write. Await every ctx call.')
  }

  /** Every `ctx` call that can fail passes through here, since the user's code may not await it. */
  async track<T>(work: () => Promise<T>): Promise<T> {
    this.#pending++
    try {
      const result = await work()
      this.#requireLease()
      return result
    } catch (error) {
      if (this.#state === 'running') (this.#errors ??= new UncaughtErrors()).add(error)
      else if (this.#state === 'ended') void this.#reportIfUncaught(error)
      throw error
    } finally {
      if (--this.#pending === 0) this.#onIdle?.()
    }
  }

  /** A process that was frozen can get a response before its timers fire, and the code's next call may be to another system. */
  #requireLease(): void {
    if (!this.#options.isLeading()) throw leaseLost()
  }

  async #runToEnd(code: () => unknown): Promise<unknown> {
    const { processClock } = this.#options.world
    let returned: unknown
    let uncaught: unknown[] | undefined
    try {
      returned = await code()
    } finally {
      // `Promise.all` rejects at the first failure, and `forEach` waits for nothing.
      while (this.#pending > 0) {
        await new Promise<void>((resolve) => (this.#onIdle = resolve))
        // The code that awaited a call may be about to make the next.
        await sleep(processClock, 0)
      }
      this.#state = 'ended'
      uncaught = this.#errors && (await this.#errors.finish(processClock))
    }
    if (uncaught?.length) throw uncaught[0]
    return returned
  }

  async #reportIfUncaught(error: unknown): Promise<void> {
    const errors = new UncaughtErrors()
    errors.add(error)
    for (const uncaught of await errors.finish(this.#options.world.processClock))
      this.#options.onLateError(uncaught)
  }
}
