import { crc32 } from 'node:zlib'
import { ApiError } from '../../../failure/api-error.js'
import { onAbort } from '../../../kube/http/abort-listeners.js'
import { IdleTimeout, type Request, type Response, type Send } from '../../../kube/send.js'
import type { Fault, Reply } from '../../proxy/faults.js'
import { matches, nameIn, parseRequest, type ProxiedRequest, type RequestMatch } from '../../proxy/request.js'
import { expiredEvent } from '../../proxy/watches.js'
import type { Simulation } from '../../simulation/simulation.js'
import type { ControllerProcess } from '../run/environment.js'
import type { Delays } from './delays.js'
import { Stream } from './stream.js'

/** What all the links of one simulation share. */
export class Network {
  /** A checksum of every response so far, and of when it came. */
  trace = 0
  isServerAway = false

  constructor(
    readonly simulation: Simulation,
    readonly delays: Delays,
  ) {}

  record(code: number, body: string | Buffer): void {
    this.trace = crc32(body, (this.trace + code + this.simulation.time.monotonic()) >>> 0)
  }
}

/** Sends a request to the model. */
export type Upstream = (request: Request, parsed: ProxiedRequest) => Promise<Response>

interface Exchange {
  request: Request
  respond(reply: Reply | Response): void
  fail(error: unknown): void
}

type Watches = ControllerProcess['proxy']

// A process may have no more use for a watch, and then it never opens it again.
const longestRepairMs = 150_000
const errorEvent = '{"type":"ERROR"'

const unreachable = (cause?: Error): ApiError =>
  new ApiError({ reason: 'Unreachable', message: 'No response from the API server' }, { cause })

/** One process's way to the model. It does for a simulation what the fault proxy does for a real server. */
export class Link implements Watches {
  readonly watchedPaths = new Set<string>()
  isAlive = true
  readonly #streams = new Map<Stream, Exchange>()
  readonly #holds = new Set<{ match: RequestMatch }>()
  /** By path, until when a watch that has broken is expected to come back. */
  readonly #brokenUntil = new Map<string, number>()
  /** While the process is frozen, what it would have heard of. */
  #frozen: (() => void)[] | undefined

  constructor(
    private readonly network: Network,
    private readonly rule: Fault,
    private readonly upstream: Upstream,
  ) {}

  get isFrozen(): boolean {
    return this.#frozen !== undefined
  }

  /** Whether it may be missing events, since a watch has broken and is not open again yet. */
  get hasBrokenWatch(): boolean {
    const now = this.network.simulation.time.connectionClock.monotonic()
    return this.#brokenUntil.size > 0 && [...this.#brokenUntil.values()].some((until) => until > now)
  }

  readonly send: Send = (request) =>
    new Promise((resolve, reject) => {
      const { network } = this
      const { signal, method, path, contentType, body } = request
      signal?.throwIfAborted()
      const route = parseRequest(method, path, contentType)
      const parsed = { ...route, body, name: route.name || (route.verb === 'create' ? nameIn(body) : '') }
      const stream = request.onChunk && this.#streamFor(parsed)
      const end = (): void => {
        stopListening?.()
        if (stream && this.#streams.delete(stream)) stream.close()
      }
      const exchange: Exchange = {
        request,
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason may be anything
        fail: (error) => (end(), reject(error)),
        respond(reply) {
          const response = responseOf(reply)
          network.record(response.code, response.body)
          if (response.code === 0) return exchange.fail(unreachable())
          end()
          resolve(response)
        },
      }
      const stopListening = signal && onAbort(signal, () => exchange.fail(signal.reason))
      if (stream) this.#streams.set(stream, exchange)
      network.simulation.time.work(network.delays.hop(), () => {
        if (this.isAlive) this.#arrive(parsed, exchange, stream).catch(network.simulation.fail)
      })
    })

  /** Runs a part of the process, such as a timer's callback, unless it has crashed. If it is frozen, that waits. */
  readonly enter = (work: () => void): void => {
    if (this.#frozen) this.#frozen.push(work)
    else if (this.isAlive) work()
  }

  /** Returns a function that thaws the process. */
  freeze(): () => void {
    this.#frozen ??= []
    return () => {
      const missed = this.#frozen ?? []
      this.#frozen = undefined
      for (const work of missed) this.network.simulation.time.work(0, () => this.enter(work))
    }
  }

  /** From now on the process hears nothing. It breaks no connection, since the process would react to that. */
  cutOff(): void {
    this.isAlive = false
    this.#frozen = undefined
    for (const stream of this.#streams.keys()) stream.close()
  }

  holdWatches(match: RequestMatch = {}): { remove(): void } {
    const hold = { match }
    this.#holds.add(hold)
    return {
      remove: () => {
        this.#holds.delete(hold)
        for (const stream of this.#streams.keys()) stream.release()
      },
    }
  }

  expireWatches(match: RequestMatch = {}): number {
    return this.#interrupt(match, (exchange, request) => {
      void exchange.request.onChunk?.(Buffer.from(expiredEvent(request)))
      exchange.respond({ code: 200 })
    })
  }

  cutWatches(): void {
    this.#interrupt({}, (exchange) => exchange.fail(unreachable()))
  }

  /** The client finds out when its timeout ends. */
  silenceWatches(): void {
    const { connectionClock } = this.network.simulation.time
    this.#interrupt({}, (exchange) => {
      const timeOut = (): void => exchange.fail(unreachable(new IdleTimeout('nothing came')))
      connectionClock.after(exchange.request.timeoutMs, () => this.enter(timeOut), 'retry')
    })
  }

  #interrupt(match: RequestMatch, end: (exchange: Exchange, request: ProxiedRequest) => void): number {
    const open = [...this.#streams].filter(([stream]) => stream.isOpen && matches(match, stream.request))
    for (const [stream, exchange] of open) {
      this.#noteBroken(stream)
      stream.close()
      this.#deliver(() => end(exchange, stream.request))
    }
    return open.length
  }

  #noteBroken({ request: { verb, path } }: Stream): void {
    const now = this.network.simulation.time.connectionClock.monotonic()
    if (verb === 'watch') this.#brokenUntil.set(path, now + longestRepairMs)
  }

  #streamFor(request: ProxiedRequest): Stream {
    const { simulation, delays } = this.network
    if (request.verb === 'watch') this.watchedPaths.add(request.path)
    const isHeld = (): boolean =>
      this.#holds.size > 0 && [...this.#holds].some(({ match }) => matches(match, request))
    return new Stream(request, simulation.time, delays.ofWatch(), isHeld)
  }

  async #arrive(parsed: ProxiedRequest, exchange: Exchange, stream: Stream | undefined): Promise<void> {
    const { network } = this
    const { request } = exchange
    const forward = async (): Promise<Reply> => {
      if (network.isServerAway) return { code: 0 }
      // A request that is on its way arrives, whatever becomes of its sender.
      if (!stream) return this.upstream({ ...request, signal: undefined }, parsed)
      if (stream.isOpen) this.#open(stream, exchange)
      return { code: 200 }
    }
    const reply = await (network.isServerAway ? { code: 0 } : this.rule(parsed, forward))
    if (!stream || reply.code !== 200) this.#deliver(() => exchange.respond(reply))
  }

  #open(stream: Stream, exchange: Exchange): void {
    const { network } = this
    this.#brokenUntil.delete(stream.request.path)
    const onChunk = (chunk: Buffer): undefined =>
      void stream.carry(() =>
        this.enter(() => {
          network.record(0, chunk)
          if (chunk.toString('latin1', 0, errorEvent.length) === errorEvent) this.#noteBroken(stream)
          void exchange.request.onChunk?.(chunk)
        }),
      )
    this.upstream({ ...exchange.request, signal: stream.upstream.signal, onChunk }, stream.request).then(
      (response) => {
        const respond = (): void => exchange.respond(response)
        // A hold keeps back events, and not a refusal.
        if (response.code === 200) stream.carry(() => this.enter(respond))
        else this.#deliver(respond)
      },
      (error: unknown) => stream.isOpen && network.simulation.fail(error),
    )
  }

  #deliver(arrive: () => void): void {
    const { simulation, delays } = this.network
    if (this.isAlive) simulation.time.work(delays.hop(), () => this.enter(arrive))
  }
}

function responseOf(reply: Reply & Partial<Pick<Response, 'retryAfter'>>): Response {
  const { code, body, headers, retryAfter = headers?.['retry-after']?.toString() } = reply
  return { code, body: typeof body === 'string' ? body : '', retryAfter }
}
