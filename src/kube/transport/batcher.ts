import type { Clock } from '../../observe/clock.js'

const fewestRequests = 6
const longestWaitMs = 20
// A larger share would save more, and leave the server with too little to do.
const shareWaiting = 1 / 2

/**
 * Hands over responses and watch events in small batches while many requests are under way. Those that trickle in each
 * find the CPU's caches cold, so handling several in a row costs far less. With few requests, nothing waits.
 */
export class Batcher {
  readonly #clock: Clock
  readonly #responses: (() => void)[] = []
  readonly #readers = new Set<() => void>()
  #underWay = 0
  #cancelTimer: (() => void) | undefined

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** Resolves as `request` does, when its batch is full or has waited long enough. A failure never waits. */
  async join<T>(request: Promise<T>): Promise<T> {
    this.#underWay++
    try {
      const response = await request
      await new Promise<void>((resolve) => {
        this.#responses.push(resolve)
        this.#releaseIfDue()
      })
      return response
    } finally {
      this.#underWay--
    }
  }

  /** Wakes the reader of a watch with the next batch. */
  wake(reader: () => void): void {
    this.#readers.add(reader)
    this.#releaseIfDue()
  }

  #releaseIfDue(): void {
    if (this.#underWay < fewestRequests || this.#responses.length >= this.#underWay * shareWaiting)
      this.#release()
    else this.#cancelTimer ??= this.#clock.after(longestWaitMs, () => this.#release())
  }

  #release(): void {
    this.#cancelTimer?.()
    this.#cancelTimer = undefined
    for (const resolve of this.#responses.splice(0)) resolve()
    for (const wake of this.#readers) wake()
    this.#readers.clear()
  }
}
