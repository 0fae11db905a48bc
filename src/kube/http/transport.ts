import type { Dispatcher } from 'undici'
import { ApiError, hasReason } from '../../failure/api-error.js'
import { sleep, type Clock } from '../../observe/clock.js'
import { startSpan } from '../../observe/tracing.js'
import type { Warnings } from '../../observe/warnings.js'
import { messageOf } from '../../base/usage-error.js'
import type { Batcher } from './batcher.js'
import { Connections } from './connections.js'
import { Credentials, type Identity } from '../auth/credentials.js'
import { exchange, type Response, type ExchangeOptions } from './exchange.js'
import type { ClusterConfig } from '../auth/kubeconfig.js'
import { escapeForYaml, reportLosses, stringifyJson } from '../json-text.js'
import { namespaceIn } from '../paths.js'
import { Limiter } from './limiter.js'
import { Lines } from './lines.js'
import { redirectTarget, type Target } from './redirect.js'
import { describeRequest, endWith } from './request-span.js'

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  path: string
  body?: object
  contentType?: string
  accept?: string
  headers?: Record<string, string>
  /** Runs from when the request has its turn and its credentials, so that neither wait looks like an outage. */
  timeoutMs: number
  signal?: AbortSignal
  /** Never waits behind other requests. It is for the few that keep a watch going or probe the server. */
  urgent?: boolean
}

export interface TransportHooks {
  /** Runs just before each write is sent, and throws to forbid it. */
  beforeWrite?: () => void
  /** Called when a request ends. The code is 0 when no response came. */
  onResponse?: (method: string, code: number) => void
  /** Throws the error of a failed request, or another in its place. It is not called for urgent requests and watches. */
  rethrow?: (error: unknown) => Promise<never>
  /** Takes the warnings that come with responses. */
  warnings?: Warnings
  /** Its requests get no spans. */
  untraced?: boolean
}

// Beyond these limits the error goes to the caller, whose retry policy decides.
const maxRetries = 3
const maxRetryAfterMs = 10_000

// Missing credentials count as an outage, since the object being reconciled is not at fault.
const noCredentials = (cause: unknown): ApiError =>
  new ApiError({ reason: 'Unreachable', message: messageOf(cause) }, { cause })

/** HTTP to one API server: connections, credentials, and the retries that the server itself asks for. */
export class Transport {
  readonly server: URL
  readonly #connections: Connections
  readonly #limiter = new Limiter()
  readonly #credentials: Credentials
  readonly #clock: Clock
  readonly #hooks: TransportHooks
  readonly #batcher: Batcher | undefined
  readonly #origin: string
  readonly #pathPrefix: string
  #closed = false

  constructor(config: ClusterConfig, clock: Clock, hooks: TransportHooks = {}, batcher?: Batcher) {
    this.server = new URL(config.cluster.server)
    this.#connections = new Connections(config.cluster)
    this.#credentials = new Credentials(config, clock)
    this.#clock = clock
    this.#hooks = hooks
    this.#batcher = batcher
    this.#origin = this.server.origin
    this.#pathPrefix = this.server.pathname.replace(/\/$/, '')
  }

  send(request: Request): Promise<Response> {
    if (request.body) reportLosses(request.body, (problem) => this.#warn(request, problem))
    const span = this.#hooks.untraced
      ? undefined
      : startSpan(() => describeRequest(this.server, request.method, request.path))
    if (!span) return this.#sendInTurn(request)
    return endWith(span, this.#sendInTurn({ ...request, headers: span.headers }))
  }

  /** The lines of a streamed response. Leaving the loop closes the connection. */
  lines(request: Request, { isText = false } = {}): AsyncIterable<string> {
    request.signal?.throwIfAborted()
    const leave = new AbortController()
    const onAbort = (): void => leave.abort(request.signal?.reason)
    request.signal?.addEventListener('abort', onAbort)
    const lines = new Lines(() => leave.abort(), isText, this.#batcher)
    void this.#sendNow({ ...request, signal: leave.signal }, (chunk) => lines.write(chunk))
      .then(
        () => lines.end(),
        (error: unknown) => lines.end({ error }),
      )
      .finally(() => request.signal?.removeEventListener('abort', onAbort))
    return lines
  }

  async close(): Promise<void> {
    this.#closed = true
    await this.#connections.close()
  }

  #sendInTurn(request: Request): Promise<Response> {
    if (request.urgent) return this.#sendNow(request)
    return this.#limiter
      .run(namespaceIn(request.path) ?? '', request.signal, () => this.#sendNow(request))
      .catch(this.#hooks.rethrow)
  }

  #sendNow(request: Request, onChunk?: ExchangeOptions['onChunk']): Promise<Response> {
    return this.#sendWithRetries(request, onChunk).catch((error: unknown) => {
      if (error instanceof ApiError) error.host = this.server.host
      throw error
    })
  }

  async #sendWithRetries(request: Request, onChunk?: ExchangeOptions['onChunk']): Promise<Response> {
    const { method, signal } = request
    let target: Target = { origin: this.#origin, path: this.#pathPrefix + request.path }
    let leftMs = request.timeoutMs
    for (let retries = 0, redirects = 0, renewed = false; ;) {
      const identity = await this.#identity()
      signal?.throwIfAborted()
      if (this.#closed) throw new ApiError({ reason: 'Unreachable', message: 'The client has been closed' })
      const deadline = this.#clock.monotonic() + leftMs
      try {
        const response = await exchange(
          this.#connections.to(target.origin, identity.tls),
          dispatchOptions(request, target, identity),
          {
            clock: this.#clock,
            timeoutMs: onChunk ? request.timeoutMs : Math.max(0, leftMs),
            beforeSend: method === 'GET' ? undefined : this.#hooks.beforeWrite,
            signal,
            onChunk,
            onWarning: (text) => this.#warn(request, `The API server warns: ${text}`),
          },
        )
        const { code, location } = response
        if (location) target = redirectTarget({ ...target, method }, { code, location }, redirects++)
        this.#hooks.onResponse?.(method, code)
        if (!location) return response
        leftMs = deadline - this.#clock.monotonic()
      } catch (error) {
        if (!(error instanceof ApiError)) throw error
        this.#hooks.onResponse?.(method, error.code)
        leftMs = deadline - this.#clock.monotonic()
        if (hasReason(error, 'Unauthorized') && !renewed && (renewed = await this.#renew(identity))) continue

        // The server sends a 429 before it runs a request. After a 5xx, a write may have been stored.
        const safe = error.code === 429 || (error.code >= 500 && method === 'GET')
        const wait = error.retryAfterMs ?? Infinity
        const affordable = wait <= maxRetryAfterMs && wait < leftMs
        if (!safe || !affordable || retries++ >= maxRetries) throw error
        await sleep(this.#clock, wait, { signal, purpose: 'retry' })
        leftMs -= wait
      }
    }
  }

  #warn({ method, path }: Request, message: string): void {
    this.#hooks.warnings?.warn({ request: `${method} ${path.replace(/\?.*/, '')}` }, message)
  }

  async #identity(): Promise<Identity> {
    try {
      return await this.#credentials.current()
    } catch (cause) {
      throw noCredentials(cause)
    }
  }

  #renew(rejected: Identity): Promise<boolean> {
    return this.#credentials.renew(rejected).catch((cause: unknown) => {
      throw noCredentials(cause)
    })
  }
}

const textOf = (body: object, contentType = ''): string =>
  contentType.endsWith('yaml') ? escapeForYaml(stringifyJson(body)) : stringifyJson(body)

function dispatchOptions(
  { method, body, contentType, accept, headers: more }: Request,
  { origin, path }: Target,
  identity: Identity,
): Dispatcher.DispatchOptions {
  const headers: Identity['headers'] = { accept: accept ?? 'application/json', 'user-agent': 'evenkeel' }
  Object.assign(headers, more, identity.headers)
  if (body !== undefined) headers['content-type'] = contentType ?? 'application/json'
  return {
    origin,
    path,
    method,
    headers,
    body: body === undefined ? null : textOf(body, contentType),
    // Deadlines run on our clock instead.
    headersTimeout: 0,
    bodyTimeout: 0,
  }
}
