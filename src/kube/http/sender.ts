import type { Dispatcher } from 'undici'
import { messageOf } from '../../base/usage-error.js'
import { ApiError } from '../../failure/api-error.js'
import type { Clock } from '../../observe/clock.js'
import { Credentials, type Identity } from '../auth/credentials.js'
import type { ClusterConfig } from '../auth/kubeconfig.js'
import { stringifyJson } from '../json-text.js'
import type { Request, Send } from '../send.js'
import { applyText } from './apply-text.js'
import { Connections } from './connections.js'
import { exchange } from './exchange.js'
import { redirectTarget, type Target } from './redirect.js'

// Missing credentials count as an outage, since the object being reconciled is not at fault.
function noCredentials(cause: unknown): never {
  throw new ApiError({ reason: 'Unreachable', message: messageOf(cause) }, { cause })
}

/** HTTP to one API server: connections, credentials and redirects. */
export class HttpSender {
  readonly #connections: Connections
  readonly #credentials: Credentials
  readonly #clock: Clock
  readonly #origin: string
  readonly #pathPrefix: string

  constructor(config: ClusterConfig, clock: Clock) {
    const { origin, pathname } = new URL(config.cluster.server)
    this.#connections = new Connections(config.cluster)
    this.#credentials = new Credentials(config, clock)
    this.#clock = clock
    this.#origin = origin
    this.#pathPrefix = pathname.replace(/\/$/, '')
  }

  /** The timeout does not run during a wait for credentials, so that a slow login does not look like an outage. */
  readonly send: Send = async (request) => {
    const { method, signal, beforeSend, onChunk, onWarning } = request
    const clock = this.#clock
    let target: Target = { origin: this.#origin, path: this.#pathPrefix + request.path }
    let leftMs = request.timeoutMs
    for (let redirects = 0, renewed = false; ;) {
      const current = this.#credentials.current()
      const identity = current instanceof Promise ? await current.catch(noCredentials) : current
      signal?.throwIfAborted()
      const deadline = clock.monotonic() + leftMs
      const timeoutMs = onChunk ? request.timeoutMs : Math.max(0, leftMs)
      const response = await exchange(
        this.#connections.to(target.origin, identity.tls),
        dispatchOptions(request, target, identity),
        { clock, timeoutMs, signal, beforeSend, onChunk, onWarning },
      )
      const { code, location } = response
      if (!location && (code !== 401 || renewed)) return response
      leftMs = deadline - clock.monotonic()
      if (location) target = redirectTarget({ ...target, method }, { code, location }, redirects++)
      else if (!(renewed = await this.#credentials.renew(identity).catch(noCredentials))) return response
    }
  }

  close(): Promise<void> {
    return this.#connections.close()
  }
}

const textOf = (body: object, contentType = ''): string =>
  contentType.endsWith('yaml') ? applyText(body) : stringifyJson(body)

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
