import type { ServerResponse } from 'node:http'
import type { Readable } from 'node:stream'
import { failureStatus } from './faults.js'
import { matches, type ProxiedRequest, type RequestMatch } from './request.js'

/** Keeps the events of matching watches back for `ms`, which may be Infinity. */
interface Lag {
  match: RequestMatch
  ms: number
}

/** The line with which a server ends a watch that has fallen too far behind. */
export function expiredEvent({ query }: ProxiedRequest): string {
  const message = `too old resource version: ${query.resourceVersion ?? 0}`
  const object = failureStatus({ message, reason: 'Expired', code: 410 })
  return `${JSON.stringify({ type: 'ERROR', object })}\n`
}

/** One watch on its way from the server to the client. */
class OpenWatch {
  /** What the server has sent and the client has not had. A `send` may also end the response. */
  #backlog: { at: number; send: () => void }[] = []
  #timer: NodeJS.Timeout | undefined
  #detached = false

  constructor(
    readonly request: ProxiedRequest,
    private readonly source: Readable,
    private readonly response: ServerResponse,
    private readonly lagMs: () => number,
  ) {
    const isJson = String(response.getHeader('content-type')).includes('json')
    let partial = Buffer.alloc(0)
    source.on('data', (chunk: Buffer) => {
      // Forward only whole events, so that an injected event can follow at any moment.
      const data = Buffer.concat([partial, chunk])
      const end = isJson ? data.lastIndexOf('\n') + 1 : data.length
      partial = data.subarray(end)
      if (end > 0) this.#enqueue(() => response.write(data.subarray(0, end)))
    })
    source.on('end', () => this.#enqueue(() => response.end()))
    source.on('error', () => this.#enqueue(() => response.destroy()))
    response.on('close', () => this.silence())
  }

  flush(): void {
    clearTimeout(this.#timer)
    const lag = this.lagMs()
    for (let next = this.#backlog[0]; next; next = this.#backlog[0]) {
      const wait = next.at + lag - performance.now()
      if (wait > 0) {
        if (wait !== Infinity) this.#timer = setTimeout(() => this.flush(), wait)
        return
      }
      this.#backlog.shift()
      next.send()
    }
  }

  silence(): void {
    this.#detached = true
    this.#backlog = []
    clearTimeout(this.#timer)
    this.source.destroy()
  }

  cut(): void {
    this.silence()
    this.response.destroy()
  }

  expire(): void {
    this.silence()
    if (!this.response.writableEnded) this.response.end(expiredEvent(this.request))
  }

  #enqueue(send: () => void): void {
    if (this.#detached) return
    this.#backlog.push({ at: performance.now(), send })
    this.flush()
  }
}

/** The watches that are open, and the active lags. */
export class Watches {
  readonly #open = new Set<OpenWatch>()
  readonly #lags = new Set<Lag>()

  relay(request: ProxiedRequest, source: Readable, response: ServerResponse): void {
    const lagMs = () =>
      Math.max(0, ...[...this.#lags].map(({ match, ms }) => (matches(match, request) ? ms : 0)))
    const watch = new OpenWatch(request, source, response, lagMs)
    this.#open.add(watch)
    response.on('close', () => this.#open.delete(watch))
  }

  /** Applies `action` to each matching watch, and returns how many there were. */
  interrupt(action: 'cut' | 'silence' | 'expire', match: RequestMatch): number {
    const chosen = [...this.#open].filter((watch) => matches(match, watch.request))
    for (const watch of chosen) watch[action]()
    return chosen.length
  }

  lag(lag: Lag): { remove(): void } {
    this.#lags.add(lag)
    return { remove: () => this.#lift([lag]) }
  }

  clearLags(): void {
    this.#lift([...this.#lags])
  }

  #lift(lags: Lag[]): void {
    for (const lag of lags) this.#lags.delete(lag)
    for (const watch of this.#open) watch.flush()
  }
}
