import { EventEmitter, once } from 'node:events'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { createServer } from 'node:https'
import type { Duplex } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { Counter, Histogram, type Registry } from 'prom-client'
import { isFields, type Fields } from '../../kube/json.js'
import type { Clock } from '../../observe/clock.js'
import { listen } from '../../observe/serve.js'
import { ReviewBody, writeReview, type ReviewKind } from './review-body.js'
import { traceReview } from './review-span.js'

export interface Route {
  kind: ReviewKind
  /** The review's `response`, without its uid. It is `undefined` if the request is malformed. */
  respond(request: Fields, secondsLeft?: number): Fields | undefined | Promise<Fields | undefined>
  /** Such as `validate cache`. It names the review's span. */
  name: string
}

export interface KeyPair {
  cert: string
  key: string
}

type Reply = [code: number, body: (string | Buffer)[]]

/** Serves reviews over HTTPS, and nothing else. A route such as `/validate/*` takes the paths that no other has. */
export class WebhookServer {
  readonly #clock: Clock
  readonly #routes: ReadonlyMap<string, Route>
  // The API server reuses a connection for up to 90 s, and a request fails if we close it just then.
  readonly #server = createServer({ keepAliveTimeout: 120_000, requestTimeout: 60_000 })
  readonly #requests: Counter
  readonly #latency: Histogram
  readonly #connections = new Set<Duplex>()
  readonly #events = new EventEmitter()
  readonly #bytesHeld = { AdmissionReview: 0, ConversionReview: 0 }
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
    for (const webhook of routes.keys())
      if (!webhook.endsWith('*')) this.#requests.inc({ webhook, code: 200 }, 0)
    // A caller that never reads its answer must not hold on to memory.
    this.#server.setTimeout(120_000)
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
    const [path = '', query = ''] = (request.url ?? '').split('?')
    const webhook = this.#routes.has(path) ? path : `/${path.split('/')[1]}/*`
    const route = this.#routes.get(webhook)
    if (!route) return this.#send(response, [404, ['There is no such webhook.']])
    const body = new ReviewBody(route.kind, this.#bytesHeld)
    try {
      const [code, text] = await reply(route, request, body, query)
      this.#requests.inc({ webhook, code })
      this.#latency.observe({ webhook }, (this.#clock.monotonic() - startedAt) / 1000)
      await this.#send(response, [code, text])
    } finally {
      body.release()
    }
  }

  #send(response: ServerResponse, [code, body]: Reply): Promise<void> {
    response.writeHead(code, {
      'content-type': code === 200 ? 'application/json' : 'text/plain; charset=utf-8',
      'content-length': body.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0),
      ...(code === 429 && { 'retry-after': '1' }),
      ...(this.#isDraining && { connection: 'close' }),
    })
    return pipeline(body, response)
  }
}

async function reply(
  route: Route,
  incoming: IncomingMessage,
  body: ReviewBody,
  query: string,
): Promise<Reply> {
  const { kind } = route
  if (incoming.method !== 'POST') return [405, [`POST a ${kind}.`]]
  const refusal = await body.read(incoming)
  if (refusal) return [refusal.code, [refusal.message]]

  const review = body.parse()
  const { apiVersion, request } = review
  if (review.kind === kind && isFields(request) && typeof request.uid === 'string') {
    const seconds = /timeout=(\d+)s/.exec(query)?.[1]
    const respond = () => route.respond(request, seconds === undefined ? undefined : Number(seconds))
    const response = await traceReview(route.name, request, incoming.headers, respond)
    if (response) return [200, [...writeReview({ apiVersion, kind }, { uid: request.uid, ...response })]]
  }
  return [400, [`The body is not a valid ${kind}.`]]
}
