import { toMs, type Duration } from '../../base/duration.js'
import type { Client } from '../../kube/client-types.js'
import type { Logger } from '../../observe/logger.js'
import type { Informer } from '../cache/informer.js'
import type { WatchEntry } from '../watches/watches.js'
import { firstList } from './preflight.js'
import type { Runnable } from './runnables.js'

export interface InformersOptions {
  client: Client
  watchTimeout: Duration | undefined
  log: Logger
  /** The watches that must have their first list before any controller starts. */
  entries: () => WatchEntry[]
  /** An informer retries every error of its watch, so this is called only for a bug in a listener. */
  onFailure: (error: Error) => void
}

/** Runs a manager's informers. It is ready when each has its first list. */
export class Informers implements Runnable {
  readonly #options: InformersOptions
  readonly #stopping = new AbortController()
  #synced = false

  constructor(options: InformersOptions) {
    this.#options = options
  }

  get synced(): boolean {
    return this.#synced
  }

  async start(): Promise<void> {
    const entries = this.#options.entries()
    const lists = [...new Set(entries.map(({ informer }) => informer))].map((informer) => {
      const optional = entries.every((entry) => entry.informer !== informer || entry.optional)
      const listed = firstList(informer, optional, this.#options.log)
      void this.run(informer)
      return listed
    })
    await Promise.all(lists)
    this.#synced = true
  }

  /**
   * Resolves when each cache holds all that the server did at this call. Only a controller's own kind must be listed
   * for that. Any other whose list fails is read from the server until it has been.
   */
  async catchUp(): Promise<void> {
    const entries = this.#options.entries()
    const lists = [...new Set(entries.map(({ informer }) => informer))].map((informer) =>
      informer.catchUp({
        unlessItFails: entries.every((entry) => entry.informer !== informer || entry.role !== 'primary'),
      }),
    )
    await Promise.all(lists)
  }

  /** Runs one informer until the manager stops, or until `cancel` aborts. */
  run(informer: Informer, cancel?: AbortSignal): Promise<void> {
    const { client, watchTimeout, onFailure } = this.#options
    const signal = AbortSignal.any([this.#stopping.signal, ...(cancel ? [cancel] : [])])
    const timeout = watchTimeout === undefined ? undefined : toMs(watchTimeout)
    return informer.run(client, { signal, timeout }).catch(onFailure)
  }

  stop(): void {
    this.#stopping.abort()
  }
}
