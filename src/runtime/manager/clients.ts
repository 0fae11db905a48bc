import { setMaxListeners } from 'node:events'
import type { Duration } from '../../base/duration.js'
import { SharedPause } from '../../failure/pause.js'
import { ApiClient } from '../../kube/client.js'
import type { Send } from '../../kube/send.js'
import { traced } from '../../kube/traced.js'
import { Batcher } from '../../kube/transport/batcher.js'
import { Transport, type TransportOptions } from '../../kube/transport/transport.js'
import type { Server, World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import { isTracing } from '../../observe/tracing.js'
import type { Warnings } from '../../observe/warnings.js'
import { leaseLost } from '../leader/lease-lost.js'
import type { Observer } from '../telemetry/observer.js'
import type { Lifecycle } from './lifecycle.js'
import { blameOutage, serverState } from './outage.js'
import { checkConnection } from './preflight.js'
import type { Runnable } from './runnables.js'

export interface ClientsOptions {
  world: World
  server: Server
  requestTimeout: Duration | undefined
  lifecycle: Pick<Lifecycle, 'draining' | 'halted'>
  observer: Observer
  warnings: Warnings
  log: Logger
  /** Until the caches have synced, a failed request fails the start, and is no outage. */
  isSynced: () => boolean
  /** Whether this replica holds the Lease, or needs none. */
  mayWrite: () => boolean
}

/** A manager's clients, and the pause that they begin when the API server is away. */
export class Clients implements Runnable {
  /** The controllers' client. It writes only while this replica leads, and sends nothing once it has halted. */
  readonly fenced: ApiClient
  readonly pause: SharedPause
  readonly #options: ClientsOptions
  readonly #send: Send
  readonly #all: ApiClient[] = []
  /** Ends the requests of reconciles. */
  #requests = abortable()

  constructor(options: ClientsOptions) {
    const { world, server, lifecycle, isSynced, mayWrite } = options
    this.#options = options
    this.#send = isTracing() ? traced(world.send, server.url) : world.send
    this.pause = this.#createPause()
    this.fenced = this.#create(this.#send, {
      signal: () => this.#requests.signal,
      beforeWrite: () => {
        lifecycle.halted.throwIfAborted()
        // Before the caches have synced, the only writes are the reviews of our own permissions.
        if (isSynced() && !mayWrite()) throw leaseLost()
      },
      onResponse: (method, code) => {
        this.#count(method, code)
        if (code === 0 && isSynced()) this.pause.begin()
      },
      rethrow: async (error) => {
        throw isSynced() ? await blameOutage(error, this.pause) : error
      },
    })
    lifecycle.halted.addEventListener('abort', () => {
      this.interrupt(lifecycle.halted.reason)
      void this.fenced.close()
    })
  }

  /** Ends the controllers' requests, and refuses more until `resume`. Their watches go on. */
  interrupt(reason: unknown): void {
    this.#requests.abort(reason)
  }

  resume(): void {
    if (this.#requests.signal.aborted && !this.#options.lifecycle.halted.aborted) this.#requests = abortable()
  }

  /** It works before we lead and after we halt. Renewals never end and would bury every trace, so it has no spans. */
  forLease(): ApiClient {
    return this.#create(this.#options.world.send)
  }

  /** It works on a standby too, and until the last review has been answered. */
  forWebhooks(): ApiClient {
    return this.#create(this.#send)
  }

  start(): Promise<void> {
    return checkConnection(this.fenced)
  }

  async stop(): Promise<void> {
    await Promise.all(this.#all.map((client) => client.close()))
    await this.#options.server.close?.()
  }

  #create(send: Send, hooks?: TransportOptions): ApiClient {
    const { world, server, warnings, requestTimeout } = this.#options
    const batcher = new Batcher(world.processClock)
    const options = { warnings, batcher, onResponse: this.#count, ...hooks }
    const client = new ApiClient(new Transport({ ...world, send }, server, options), {
      timeout: requestTimeout,
    })
    this.#all.push(client)
    return client
  }

  readonly #count = (method: string, code: number): void => {
    const { observer, server } = this.#options
    observer.request({ method, code, host: server.url.host })
  }

  #createPause(): SharedPause {
    const { world, server, lifecycle, observer, log } = this.#options
    const { host } = server.url
    return new SharedPause({
      probe: () => serverState(this.fenced),
      onChange: (paused) => {
        observer.paused(paused)
        if (paused) log.warn({ host }, 'The API server is out of reach, so every controller is paused')
        else log.info({ host }, 'The API server is back')
      },
      signal: lifecycle.draining,
      clock: world.connectionClock,
      random: world.random,
    })
  }
}

function abortable(): AbortController {
  const controller = new AbortController()
  setMaxListeners(0, controller.signal)
  return controller
}
