import { EventEmitter, once } from 'node:events'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { createServer } from 'node:https'
import type { Duplex } from 'node:stream'
import { Counter, Histogram, type Registry } from 'prom-client'
import { parseJson, stringifyJson } from '../../kube/json-text.js'
import { isFields, type Fields } from '../../kube/json.js'
import type { Clock } from '../../observe/clock.js'
import { listen } from '../../observe/serve.js'
import { traceReview } from './review-span.js'

export interface Route {
  kind: 'AdmissionReview' | 'ConversionReview'
  /** The review's `response`, without its uid. It is `undefined` if the request is malformed. */
  respond(request: Fields, secondsLeft?: number): Fields | undefined | Promise<Fields | undefined>
  /** Such as `validate cache`. It names the review's span. */
  name: string
}

export interface KeyPair {
  cert: string
  key: string
}

type Reply = [code: number, body: string]

// An update has two objects of up to 3 MiB, and JSON can swell them. The API server converts whole lists at once.
const mostMebibytes = { AdmissionReview: 16, ConversionReview: 256 }

/** Serves reviews over HTTPS, and nothing else. */
export class WebhookServer {
  readonly #clock: Clock
  readonly #routes: ReadonlyMap<string, Route>
  // The API server reuses a connection for up to 90 s, and a request fails if we close it just then.
  readonly #server = createServer({ keepAliveTimeout: 120_000, requestTimeout: 60_000 })
  readonly #requests: Counter
  readonly #latency: Histogram
  readonly #connections = new Set<Duplex>()
  readonly #events = new EventEmitter()
  #underWay = 0
  #keyPair: KeyPair | undefined
  #isDraining = false

  constructor(routes: ReadonlyMap<string, Route>, registry: Registry, clock: Clock) {
    this.#clock = clock
    this.#routes = routes
    this.#requests = new Counter({
      name: 'controller_runtime_webhook_requests_total',
      help: 'Webhook requests, by HTTP status. A denial is a 200.',
      labelNames: ['webhook', 'code'],
      registers: [registry],
    })
    this.#latency = new Histogram({
      name: 'controller_runtime_webhook_latency_seconds',
      help: 'The time to answer a webhook request.',
      labelNames: ['webhook'],
      buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30],
      registers: [registry],
    })
    for (const webhook of routes.keys()) this.#requests.inc({ webhook, code: 200 }, 0)
    this.#server.on('connection', (socket) =>
      this.#connections.add(socket.on('close', () => this.#connections.delete(socket))),
    )
    this.#server.on('request', (request, response) => {
      this.#underWay++
      response.on('close', () => --this.#underWay === 0 && this.#events.emit('idle'))
      // Only a connection that broke leads here.
      this.#serve(request, response).catch(() => response.destroy())
    })
  }

  /** Open connections keep the certificate that they began with. */
  useCertificate({ cert, key }: KeyPair): void {
    if (cert === this.#keyPair?.cert && key === this.#keyPair.key) return
    this.#server.setSecureContext({ cert, key })
    this.#keyPair = { cert, key }
  }

  async listen(address: string): Promise<void> {
    await listen(this.#server, 'webhook', address)
  }

  /** From now on each response ends its connection, so that the API server moves to another replica. */
  drain(): void {
    this.#isDraining = true
  }

  /** Waits for the requests under way, until the signal aborts. */
  async close(signal: AbortSignal): Promise<void> {
    this.drain()
    this.#server.close()
    if (this.#underWay > 0) await once(this.#events, 'idle', { signal }).catch(() => {})
    // The API server keeps spare connections, and `close` waits for any that has never had a request.
    for (const socket of this.#connections) socket.destroy()
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const startedAt = this.#clock.monotonic()
    const [webhook = '', query] = (request.url ?? '').split('?')
    const route = this.#routes.get(webhook)
    const [code, body] = route ? await reply(route, request, query) : [404, 'There is no such webhook.']
    response.writeHead(code, {
      'content-type': code === 200 ? 'application/json' : 'text/plain; charset=utf-8',
      'content-length': Buffer.byteLength(body),
      ...(this.#isDraining && { connection: 'close' }),
    })
    response.end(body)
    if (!route) return
    this.#requests.inc({ webhook, code })
    this.#latency.observe({ webhook }, (this.#clock.monotonic() - startedAt) / 1000)
  }
}

async function reply(route: Route, incoming: IncomingMessage, query = ''): Promise<Reply> {
  const { kind } = route
  if (incoming.method !== 'POST') return [405, `POST a ${kind}.`]
  const body = await readBody(incoming, mostMebibytes[kind] * 2 ** 20)
  if (body === undefined) return [413, `The ${kind} is over the limit of ${mostMebibytes[kind]} MiB.`]

  const review = parseReview(body)
  const { apiVersion, request } = review
  if (review.kind === kind && isFields(request) && typeof request.uid === 'string') {
    const seconds = /timeout=(\d+)s/.exec(query)?.[1]
    const respond = () => route.respond(request, seconds === undefined ? undefined : Number(seconds))
    const response = await traceReview(route.name, request, incoming.headers, respond)
    if (response)
      return [200, stringifyJson({ apiVersion, kind, response: { uid: request.uid, ...response } })]
  }
  return [400, `The body is not a valid ${kind}.`]
}

/** Resolves to `undefined` as soon as the body passes the limit. The rest is discarded. */
function readBody(incoming: IncomingMessage, mostBytes: number): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let bytes = 0
    if (Number(incoming.headers['content-length']) > mostBytes) return resolve(undefined)
    incoming
      .on('data', (chunk: Buffer) =>
        (bytes += chunk.length) > mostBytes ? resolve(undefined) : chunks.push(chunk),
      )
      .on('end', () => resolve(Buffer.concat(chunks).toString()))
      .on('error', reject)
  })
}

function parseReview(body: string): Fields {
  try {
    const review = parseJson(body)
    return isFields(review) ? review : {}
  } catch {
    return {}
  }
}
