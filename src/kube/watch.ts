import { ApiError, type ApiStatus } from '../failure/api-error.js'
import { backoffDelay } from '../failure/backoff.js'
import { sleep, type Clock, type Random } from '../observe/clock.js'
import type { WatchEvent } from './client-types.js'
import { parseJson } from './json-text.js'
import type { KubeObject } from './kind.js'
import { acceptMetadata, identify, pagesOf, readPage, type Collection, type PageOptions } from './listing.js'
import { withQuery, type Query } from './paths.js'
import { wentBack } from './resource-version.js'
import { IdleTimeout } from './send.js'
import type { Transport } from './transport/transport.js'

export interface WatchSettings {
  transport: Transport
  collection: Collection
  /** The longest silence. Bookmarks come about once a minute, so more than that suggests a dead connection. */
  idleMs: number
  signal: AbortSignal
  clock: Clock
  random: Random
}

type ServerEvent<T> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: ApiStatus }

/**
 * - `stream`: get the present state as a streaming list, which then goes on as a watch.
 * - `list`: get it in pages, where streaming has failed.
 * - `follow`: watch from a version.
 * - `resume`: check that the server still knows a version, and then follow from it.
 */
type State = { step: 'stream' } | { step: 'list' } | { step: 'follow' | 'resume'; resourceVersion: string }

const reconnectBackoff = { baseMs: 500, maxMs: 10_000 }
const healthyAfterMs = 1000
/** The server is asked to end each watch after once to twice this time. */
const shortestWatchMs = 300_000

/**
 * A watch that never gives up. After a restore of etcd the server hands out old versions again, and accepts a
 * watch from any of them without a word. So a version is trusted only while the server has not been away.
 */
export class Watch<T extends KubeObject> implements AsyncIterable<WatchEvent<T>> {
  readonly #settings: WatchSettings
  #state: State = { step: 'stream' }
  #streamingWorks = true
  /** When a list is due, because a connection has broken since the last one. */
  #listDueAt = Infinity

  constructor(settings: WatchSettings) {
    this.#settings = settings
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<WatchEvent<T>> {
    const { signal, clock, random } = this.#settings
    let failures = 0
    while (!signal.aborted) {
      const from = this.#state
      const startedAt = clock.monotonic()
      let failure: { error: unknown } | undefined
      try {
        if (from.step === 'stream' || from.step === 'list') {
          this.#listDueAt = Infinity
          yield { type: 'LISTING' }
        }
        if (from.step === 'resume') await this.#resume(from.resourceVersion)
        else if (from.step === 'list') yield* this.#list()
        else for await (const line of this.#open(from)) yield this.#read(line)
      } catch (error) {
        failure = { error }
      }
      if (signal.aborted) return
      if (!failure && (from.step === 'list' || from.step === 'resume')) continue

      const advanced = this.#state !== from
      const lastedMs = clock.monotonic() - startedAt
      const refusal = failure?.error instanceof ApiError ? failure.error : undefined
      const routine = !failure || this.#isRoutine(refusal)
      this.#recover(refusal, !failure && lastedMs >= shortestWatchMs)
      if (!routine) yield { type: 'ERROR', error: failure?.error }
      const lasted = lastedMs >= healthyAfterMs
      if ((advanced && from.step === 'follow') || (lasted && (advanced || routine))) failures = 0
      // Even routine endings are spaced when they come in a row, or they would make a tight loop.
      if (++failures === 1 && routine) continue
      const wait = Math.max(refusal?.retryAfterMs ?? 0, backoffDelay(reconnectBackoff, failures, random))
      await sleep(clock, wait, { signal, purpose: 'retry' }).catch(() => {})
    }
  }

  /** Whether a failure is not worth reporting. If a streaming list has a real problem, the pages will have it too. */
  #isRoutine(error: ApiError | undefined): boolean {
    const { step } = this.#state
    if (step === 'stream') return error?.code !== 429
    if (step !== 'follow' || !error) return false
    const tooNew = error.details?.causes?.some(({ reason }) => reason === 'ResourceVersionTooLarge') ?? false
    return error.code === 410 || tooNew || error.cause instanceof IdleTimeout
  }

  /** Picks the next state after a request has failed, or a watch has ended. */
  #recover(error: ApiError | undefined, ranItsCourse: boolean): void {
    const state = this.#state
    // A server that is too busy is not helped by a list.
    if (error?.code === 429) {
      if (state.step === 'follow') this.#state = { ...state, step: 'resume' }
    } else if (state.step === 'stream') {
      // Initial events are in no order, so a list that was cut short has no version to go on from.
      if (error && refusesStreaming(error)) this.#streamingWorks = false
      this.#state = { step: 'list' }
    } else if (state.step === 'follow' && !error?.code) {
      // The break may hide a restore whose versions have already passed ours. That is rare, so the list can wait.
      if (!ranItsCourse)
        this.#listDueAt = Math.min(this.#listDueAt, this.#settings.clock.monotonic() + shortestWatchMs)
      this.#state = { ...state, step: 'resume' }
    } else this.#startOver()
  }

  #startOver(): void {
    this.#state = { step: this.#streamingWorks ? 'stream' : 'list' }
  }

  async #resume(resourceVersion: string): Promise<void> {
    const { clock } = this.#settings
    if (clock.monotonic() >= this.#listDueAt || wentBack(resourceVersion, await this.#newestVersion()))
      this.#startOver()
    else this.#state = { step: 'follow', resourceVersion }
  }

  async #newestVersion(): Promise<string> {
    const { transport, collection } = this.#settings
    // With a label selector the server might read every object to find one. RBAC may need the field selector.
    const query = { ...collection.query, labelSelector: undefined }
    const cheapest = { ...collection, query, metadataOnly: true }
    return (await readPage(transport, cheapest, { limit: 1 }, this.#pageOptions())).resourceVersion
  }

  #pageOptions(): PageOptions {
    const { signal, idleMs } = this.#settings
    return { signal, timeoutMs: idleMs, urgent: true }
  }

  async *#list(): AsyncGenerator<WatchEvent<T>> {
    const { transport, collection } = this.#settings
    let resourceVersion = ''
    for await (const page of pagesOf<T>(transport, collection, this.#pageOptions())) {
      if (page.startsOver) yield { type: 'LISTING' }
      for (const object of page.items) yield { type: 'LISTED', object }
      resourceVersion = page.resourceVersion
    }
    this.#state = { step: 'follow', resourceVersion }
    yield { type: 'SYNCED', resourceVersion }
  }

  #open(from: State): AsyncIterable<string> {
    const { transport, collection, signal, idleMs, random } = this.#settings
    const start: Query =
      from.step === 'follow'
        ? { resourceVersion: from.resourceVersion }
        : { sendInitialEvents: true, resourceVersionMatch: 'NotOlderThan' }
    const timeoutSeconds = Math.round((shortestWatchMs / 1000) * (1 + random()))
    return transport.lines({
      method: 'GET',
      path: withQuery(collection.path, {
        ...collection.query,
        ...start,
        watch: true,
        allowWatchBookmarks: true,
        timeoutSeconds,
      }),
      accept: collection.metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined,
      timeoutMs: idleMs,
      signal,
    })
  }

  #read(line: string): WatchEvent<T> {
    const { kind } = this.#settings.collection
    const { type, object } = parseJson(line) as ServerEvent<T>
    if (type === 'ERROR') throw new ApiError(object)
    const { resourceVersion, annotations } = object.metadata
    const listing = this.#state.step === 'stream'
    if (listing && type === 'ADDED') return { type: 'LISTED', object: identify(object, kind) }
    if (listing && !annotations?.['k8s.io/initial-events-end']) {
      // A server that does not know the option sends a plain watch, whose list has no end mark.
      throw new ApiError({ code: 400, message: 'The server ignored sendInitialEvents' })
    }
    this.#state = { step: 'follow', resourceVersion }
    if (type === 'BOOKMARK') return { type: listing ? 'SYNCED' : 'BOOKMARK', resourceVersion }
    return { type, object: identify(object, kind) }
  }
}

// 422 where the feature is off, and 400 or silence where it is not known.
const refusesStreaming = (error: ApiError): boolean =>
  error.code === 400 || error.code === 422 || error.cause instanceof IdleTimeout
