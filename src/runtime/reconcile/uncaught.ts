import { watchRejections } from '../../base/unhandled.js'
import { sleep, type Clock } from '../../observe/clock.js'

const deepestCause = 8

/** Finds out which errors of `ctx` calls the user's code has not caught. It exists only once a call has failed. */
export class UncaughtErrors {
  readonly #errors = new Set<unknown>()
  readonly #uncaught = new Map<Promise<unknown>, unknown>()

  readonly stop = watchRejections({
    unhandled: (reason, promise) => {
      if (!this.#isOurs(reason)) return false
      this.#uncaught.set(promise, reason)
      return true
    },
    handled: (promise) => void this.#uncaught.delete(promise),
  })

  add(error: unknown): void {
    this.#errors.add(error)
  }

  /** Stops looking, and resolves to the errors that nothing has caught. */
  async finish(clock: Clock): Promise<unknown[]> {
    // Node.js reports them once the promises that are due have settled.
    await sleep(clock, 0)
    this.stop()
    return [...this.#uncaught.values()]
  }

  /** The user's code may have wrapped it. */
  #isOurs(reason: unknown, depth = 0): boolean {
    return (
      this.#errors.has(reason) ||
      (depth < deepestCause && reason instanceof Error && this.#isOurs(reason.cause, depth + 1))
    )
  }
}
