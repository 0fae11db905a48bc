import type { Logger } from '../../observe/logger.js'
import { leaseLost } from '../leader/lease-lost.js'
import type { EventRecorder } from '../telemetry/event-recorder.js'
import type { Clients } from './clients.js'
import type { Controllers } from './controllers.js'
import type { Informers } from './informers.js'
import type { Runnable } from './runnables.js'

export interface WorkOptions {
  controllers: Controllers
  names: readonly string[]
  informers: Pick<Informers, 'catchUp'>
  events: Pick<EventRecorder, 'flushed'>
  clients: Pick<Clients, 'interrupt' | 'resume'>
  /** An election says when to begin. Without one, the work begins at the start. */
  isElected: boolean
  halted: AbortSignal
  log: Logger
}

/** The controllers as a runnable: when their work on a shard begins, and when it has ended. */
export class Work implements Runnable {
  readonly #options: WorkOptions
  #hasBegun = false

  constructor(options: WorkOptions) {
    const { controllers, halted } = (this.#options = options)
    halted.addEventListener('abort', () => controllers.abort(halted.reason as Error))
  }

  async start(): Promise<void> {
    if (!this.#options.isElected) await this.begin([0], { isFirst: true })
  }

  /** Our watches may lag behind the last holder's writes, so all but the first holder list again before they work. */
  async begin(shards: readonly number[], { isFirst }: { isFirst: boolean }): Promise<void> {
    const { controllers, informers, clients, names, log } = this.#options
    clients.resume()
    await controllers.start(shards, isFirst ? undefined : informers.catchUp())
    if (!this.#hasBegun) log.info({ controllers: names }, 'Started')
    this.#hasBegun = true
  }

  /** Resolves when nothing more will be written for the shard. */
  async handOver(shard: number): Promise<void> {
    await this.#options.controllers.handOver(shard)
    await this.#options.events.flushed()
  }

  /** Ends all work until the next `begin`, and resolves when no reconcile runs. */
  interrupt(): Promise<void> {
    const reason = leaseLost()
    this.#options.clients.interrupt(reason)
    return this.#options.controllers.interrupt(reason)
  }

  async drain(reason: Error): Promise<void> {
    await this.#options.controllers.stop(reason)
    await this.#options.events.flushed()
  }
}
