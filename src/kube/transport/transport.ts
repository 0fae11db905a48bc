import { setMaxListeners } from 'node:events'
import { ApiError } from '../../failure/api-error.js'
import { sleep } from '../../observe/clock.js'
import type { Warnings } from '../../observe/warnings.js'
import { reportLosses } from '../json-text.js'
import type { Kind } from '../kind.js'
import { namespaceIn, withoutQuery } from '../paths.js'
import { leastBytes, mostBodyBytes } from '../request-size.js'
import { responseError, tooLargeError } from '../response-error.js'
import type { Request, Response, Send } from '../send.js'
import type { Server, World } from '../world.js'
import type { Batcher } from './batcher.js'
import { Limiter } from './limiter.js'
import { Lines } from './lines.js'

/** A request as a client asks for it. Its `timeoutMs` runs from when it has its turn, and covers its retries. */
export interface Call extends Omit<Request, 'headers' | 'beforeSend' | 'onChunk' | 'onWarning'> {
  /** Never waits behind other requests. It is for the few that keep a watch going or probe the server. */
  urgent?: boolean
  /** Lets an error name what the request was for. */
  kind?: Kind
}

export interface TransportOptions {
  /** Gives the signal that ends a request in place of `close`. It is not asked for urgent requests and watches. */
  signal?: () => AbortSignal
  /** Runs just before each write is sent, and throws to forbid it. */
  beforeWrite?: () => void
  /** Called when a request ends. The code is 0 when no response came. */
  onResponse?: (method: string, code: number) => void
  /** Throws the error of a failed request, or another in its place. It is not called for urgent requests and watches. */
  rethrow?: (error: unknown) => Promise<never>
  /** Takes the warnings that come with responses. */
  warnings?: Warnings
  batcher?: Batcher
}

// Beyond these limits the error goes to the caller, whose retry policy decides.
const maxRetries = 3
const maxRetryAfterMs = 10_000

/** Takes a client's requests to a `Send`: in turn, past the fence, and with the retries that the server asks for. */
export class Transport {
  readonly world: World
  readonly server: Server
  readonly #options: TransportOptions
  readonly #limiter: Limiter
  readonly #closing: AbortController

  /** With `sharing`, the two transports wait in one line and close together. */
  constructor(world: World, server: Server, options: TransportOptions = {}, sharing?: Transport) {
    this.world = world
    this.server = server
    this.#options = options
    this.#limiter = sharing ? sharing.#limiter : new Limiter(world.processClock)
    this.#closing = sharing ? sharing.#closing : new AbortController()
    setMaxListeners(0, this.closed)
  }

  get closed(): AbortSignal {
    return this.#closing.signal
  }

  /** The same transport, with a wrapper around its `Send`. */
  through(wrap: (send: Send) => Send): Transport {
    return new Transport({ ...this.world, send: wrap(this.world.send) }, this.server, this.#options, this)
  }

  /** An error response rejects with an `ApiError`. */
  send(call: Call): Promise<Response> {
    if (leastBytes(call.body) > mostBodyBytes) return Promise.reject(tooLargeError(call))
    if (call.body) reportLosses(call.body, (problem) => this.#warn(call, problem))
    if (call.urgent) return this.#sendNow(call, this.closed)
    const ending = this.#options.signal?.() ?? this.closed
    return this.#limiter
      .run(namespaceIn(call.path) ?? '', call.signal, () => this.#sendNow(call, ending))
      .catch(this.#options.rethrow)
  }

  /** As {@link send}, but the response may wait a moment for others. */
  sendInBatch(call: Call): Promise<Response> {
    const response = this.send(call)
    return this.#options.batcher?.join(response) ?? response
  }

  /** The lines of a streamed response. Leaving the loop closes the connection. */
  lines(call: Call, { isText = false } = {}): AsyncIterable<string> {
    call.signal?.throwIfAborted()
    const leave = new AbortController()
    const unlink = abortWith(leave, call.signal)
    const lines = new Lines(() => leave.abort(), isText, this.#options.batcher)
    void this.#sendNow({ ...call, signal: leave.signal }, this.closed, (chunk) => lines.write(chunk))
      .then(
        () => lines.end(),
        (error: unknown) => lines.end({ error }),
      )
      .finally(unlink)
    return lines
  }

  /** Ends the requests under way, and refuses later ones. The connections may be shared, so they stay open. */
  close(): void {
    const closed = new ApiError({ reason: 'Unreachable', message: 'The client has been closed' })
    this.#closing.abort(Object.assign(closed, { host: this.server.url.host }))
  }

  #sendNow(call: Call, ending: AbortSignal, onChunk?: Request['onChunk']): Promise<Response> {
    // Most calls have no signal of their own, and so need no third one.
    if (!call.signal) return this.#sendWithRetries(call, ending, onChunk)
    const either = new AbortController()
    const unlink = abortWith(either, call.signal, ending)
    return this.#sendWithRetries(call, either.signal, onChunk).finally(unlink)
  }

  async #sendWithRetries(call: Call, signal: AbortSignal, onChunk?: Request['onChunk']): Promise<Response> {
    const { method, path, body, contentType, accept } = call
    const { send, connectionClock: clock } = this.world
    const { beforeWrite, onResponse } = this.#options
    const beforeSend = method === 'GET' ? undefined : beforeWrite
    const onWarning = (text: string): void => this.#warn(call, `The API server warns: ${text}`)
    let leftMs = call.timeoutMs
    for (let retries = 0; ; retries++) {
      signal.throwIfAborted()
      beforeSend?.()
      const deadline = clock.monotonic() + leftMs
      const timeoutMs = onChunk ? call.timeoutMs : leftMs
      try {
        const response = await send({
          method,
          path,
          body,
          contentType,
          accept,
          timeoutMs,
          signal,
          beforeSend,
          onChunk,
          onWarning,
        })
        if (response.code >= 300) throw responseError(response, call, clock.now())
        onResponse?.(method, response.code)
        return response
      } catch (error) {
        if (!(error instanceof ApiError)) throw error
        error.host = this.server.url.host
        onResponse?.(method, error.code)
        leftMs = deadline - clock.monotonic()

        // The server sends a 429 before it runs a request. After a 5xx, a write may have been stored.
        const safe = error.code === 429 || (error.code >= 500 && method === 'GET')
        const wait = error.retryAfterMs ?? Infinity
        const affordable = wait <= maxRetryAfterMs && wait < leftMs
        if (!safe || !affordable || retries >= maxRetries) throw error
        await sleep(clock, wait, { signal, purpose: 'retry' })
        leftMs -= wait
      }
    }
  }

  #warn({ method, path }: Call, message: string): void {
    this.#options.warnings?.warn({ request: `${method} ${withoutQuery(path)}` }, message)
  }
}

/** Returns a function that ends the link. `AbortSignal.any` would leave a trace of each request on a long-lived signal. */
function abortWith(controller: AbortController, ...signals: (AbortSignal | undefined)[]): () => void {
  const follow = (): void => {
    for (const signal of signals) if (signal?.aborted) controller.abort(signal.reason)
  }
  follow()
  for (const signal of signals) signal?.addEventListener('abort', follow)
  return () => {
    for (const signal of signals) signal?.removeEventListener('abort', follow)
  }
}
