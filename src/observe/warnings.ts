import type { Logger } from './logger.js'

const mostRemembered = 1000

/** Logs each distinct warning once, since its cause comes back with every request or reconcile. */
export class Warnings {
  readonly #log: Pick<Logger, 'warn'>
  /** The one that came longest ago is first. */
  readonly #seen = new Set<string>()

  constructor(log: Pick<Logger, 'warn'>) {
    this.#log = log
  }

  /** `fields` describe the first occurrence, and do not make a warning distinct. */
  warn(fields: object, message: string): void {
    const repeated = this.#seen.delete(message)
    this.#seen.add(message)
    if (repeated) return
    const [oldest = ''] = this.#seen
    if (this.#seen.size > mostRemembered) this.#seen.delete(oldest)
    this.#log.warn(fields, message)
  }
}
