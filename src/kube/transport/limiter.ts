import { nextTurn, type Clock } from '../../observe/clock.js'

const maxRequests = 128
// A slow admission webhook can hold all of one namespace's requests, and must leave room for the others.
const maxInNamespace = 64

/** Caps the requests under way, and so the connections. Namespaces that have to wait take turns. */
export class Limiter {
  readonly #running = new Map<string, number>()
  readonly #waiting = new Map<string, Set<() => void>>()
  readonly #clock: Clock
  #total = 0

  constructor(clock: Clock) {
    this.#clock = clock
  }

  /** Sends when there is room. If the signal aborts before that, it rejects with the signal's reason. */
  async run<T>(namespace: string, signal: AbortSignal | undefined, send: () => Promise<T>): Promise<T> {
    signal?.throwIfAborted()
    if (this.#hasRoom(namespace)) this.#count(namespace, 1)
    else if (!(await this.#waitForRoom(namespace, signal))) signal?.throwIfAborted()
    try {
      return await send()
    } finally {
      // undici frees a connection one turn of the event loop later. Before that, it would open another.
      nextTurn(this.#clock, () => {
        this.#count(namespace, -1)
        this.#admitNext()
      })
    }
  }

  /** Resolves to whether the request was admitted, in which case it has been counted. */
  #waitForRoom(namespace: string, signal: AbortSignal | undefined): Promise<boolean> {
    const line = this.#waiting.get(namespace) ?? new Set()
    this.#waiting.set(namespace, line)
    return new Promise((resolve) => {
      const leave = (admitted: boolean): void => {
        signal?.removeEventListener('abort', giveUp)
        line.delete(admit)
        if (line.size === 0) this.#waiting.delete(namespace)
        resolve(admitted)
      }
      const admit = (): void => leave(true)
      const giveUp = (): void => leave(false)
      signal?.addEventListener('abort', giveUp)
      line.add(admit)
    })
  }

  #admitNext(): void {
    for (const [namespace, line] of this.#waiting) {
      if (!this.#hasRoom(namespace)) continue
      // A map keeps the order of insertion, so this sends the namespace to the back.
      this.#waiting.delete(namespace)
      this.#waiting.set(namespace, line)
      this.#count(namespace, 1)
      const [admit] = line
      return admit?.()
    }
  }

  #hasRoom(namespace: string): boolean {
    return this.#total < maxRequests && (this.#running.get(namespace) ?? 0) < maxInNamespace
  }

  #count(namespace: string, change: 1 | -1): void {
    const running = (this.#running.get(namespace) ?? 0) + change
    if (running > 0) this.#running.set(namespace, running)
    else this.#running.delete(namespace)
    this.#total += change
  }
}
