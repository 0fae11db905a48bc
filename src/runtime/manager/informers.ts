import { toMs, type Duration } from '../../base/duration.js'
import type { Client } from '../../kube/client-types.js'
import { endsWithin, type Clock } from '../../observe/clock.js'
import type { Logger } from '../../observe/logger.js'
import type { Informer } from '../cache/informer.js'
import type { WatchEntry } from '../watches/watches.js'
import type { CaughtUp } from './controllers.js'
import { listAgain, owesEveryList } from './due-lists.js'
import { firstList } from './preflight.js'
import type { Runnable } from './runnables.js'

export interface InformersOptions {
  client: Client
  watchTimeout: Duration | undefined
  clock: Clock
  log: Logger
  /** The watches that must have their first list before any controller starts. */
  entries: () => WatchEntry[]
  /** An informer retries every error of its watch, so this is called only for a bug in a listener. */
  onFailure: (error: Error) => void
}

const otherKindsWaitMs = 15_000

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
    const lists = informersOf(entries).map((informer) => {
      const optional = entries.every((entry) => entry.informer !== informer || entry.optional)
      const listed = firstList(informer, optional, this.#options.log)
      void this.run(informer)
      return listed
    })
    await Promise.all(lists)
    this.#synced = true
  }

  /**
   * Lists every kind again, so that each cache holds all that the server did at this call. A controller must wait for
   * its own kind, in each namespace by itself. Any other whose list fails or takes long is read from the server until it has been listed.
   */
  catchUp(): CaughtUp {
    const { entries, clock } = this.#options
    const listed = new Map(ownKinds(entries()).map((informer) => [informer, listAgain(informer)]))
    const tried = informersOf(entries()).map((informer) => informer.catchUp({ unlessItFails: true }))
    const others = endsWithin(clock, otherKindsWaitMs, Promise.all(tried), this.#stopping.signal)
    return async (entries) => {
      await others
      const [own] = ownKinds(entries)
      const due = own && listed.get(own)
      if (due && owesEveryList(own, due)) await Promise.race(due.values())
      return due ?? new Map()
    }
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

const informersOf = (entries: readonly WatchEntry[]): Informer[] => [
  ...new Set(entries.map(({ informer }) => informer)),
]

/** The informers of the kinds that the controllers reconcile. */
export const ownKinds = (entries: readonly WatchEntry[]): Informer[] =>
  informersOf(entries.filter(({ role }) => role === 'primary'))
