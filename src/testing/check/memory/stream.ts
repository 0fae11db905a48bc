import type { ProxiedRequest } from '../../proxy/request.js'
import type { VirtualTime } from '../../simulation/virtual-time.js'
import { isOfElection } from './template.js'

/** A watch or a log on its way from the model to a client. Its parts are late, and stay in order. */
export class Stream {
  /** Ends it at the server. */
  readonly upstream = new AbortController()
  readonly #held: (() => void)[] = []
  #lastDue = 0

  constructor(
    readonly request: ProxiedRequest,
    private readonly time: VirtualTime,
    private readonly delay: () => number,
    private readonly isHeld: () => boolean,
  ) {}

  get isOpen(): boolean {
    return !this.upstream.signal.aborted
  }

  carry(arrive: () => void): void {
    if (this.#held.length > 0 || this.isHeld()) return void this.#held.push(arrive)
    const now = this.time.connectionClock.monotonic()
    this.#lastDue = Math.max(this.#lastDue, now + this.delay())
    const deliver = (): void => void (this.isOpen && arrive())
    // Some renewal of a Lease is always on its way, and a run would never be at rest.
    if (isOfElection(this.request)) this.time.connectionClock.after(this.#lastDue - now, deliver)
    else this.time.work(this.#lastDue - now, deliver)
  }

  release(): void {
    for (const arrive of this.#held.splice(0)) this.carry(arrive)
  }

  /** What is on its way is lost. */
  close(): void {
    this.upstream.abort(closed)
  }
}

// The default reason would cost a stack trace each time.
const closed = new Error('The stream was closed')
