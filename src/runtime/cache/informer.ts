import type { Client, WatchEvent } from '../../kube/client-types.js'
import { isUnserved } from '../../kube/client.js'
import { equal } from '../../kube/json.js'
import { keyOf, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import { wentBack } from '../../kube/resource-version.js'
import type { CompiledSelector } from '../../kube/selector.js'
import { ObjectIndex, type Indexer } from './object-index.js'
import { isPartial, PartialObject } from './partial-object.js'
import { SharedParts } from './shared-parts.js'
import { Store, type Change } from './store.js'
import { trim } from '../managed-fields/trim.js'

/** Which objects an informer caches. */
export interface InformerScope {
  kind: Kind
  selector: CompiledSelector
  /** Only for an informer that is shown no writes, since `assume` cannot test it. */
  fieldSelector?: string
  /** Gives the part of each object that is cached. It too is only for an informer that is shown no writes. */
  transform?: (object: KubeObject) => KubeObject
  /** Default: all. */
  namespaces?: readonly string[]
  metadataOnly: boolean
}

export interface InformerListener {
  onChange?(change: Change): void
  /** Called when the first list is complete, and again if the kind goes away and comes back. */
  onSynced?(): void
  /** Called when a new list is older than the cache was. */
  onWentBack?(versions: { from: string; to: string }): void
  onError?(error: unknown): void
  /** Called when another listener has thrown for a change, and so has missed it. */
  onSkipped?(object: KubeObject, error: unknown): void
}

/** Which objects an informer caches whole. Of any other, it keeps a `PartialObject`. */
export type Wanted = 'all' | ((object: KubeObject) => boolean)

interface Waiter {
  resolve: () => void
  unlessItFails: boolean
}

const everywhere = ''

/** A live copy of some objects of one kind: one watch, or one for each namespace. */
export class Informer {
  readonly scope: InformerScope
  readonly #stores = new Map<string, Store>()
  readonly #indexes: ObjectIndex[] = []
  readonly #parts = new SharedParts()
  readonly #listeners = new Set<InformerListener>()
  /** For each namespace, what ends its present watch, and who waits for the list of the next. */
  readonly #watches = new Map<string, { restart: AbortController; waiting: Waiter[] }>()
  readonly #behind = new Set<Store>()
  #wanted: Wanted
  #synced = false
  #served = false
  #started = false

  constructor(scope: InformerScope, wanted: Wanted = 'all') {
    this.#wanted = wanted
    this.scope = scope
    for (const namespace of scope.namespaces ?? [everywhere]) {
      const store = new Store((key, before, after) =>
        this.#indexes.forEach((index) => index.update(key, before, after)),
      )
      this.#stores.set(namespace, store)
    }
  }

  get synced(): boolean {
    return this.#synced
  }

  /** Whether reads may rely on it: it has synced, and owes no list to `catchUp`. */
  get current(): boolean {
    return this.#synced && this.#behind.size === 0
  }

  /** Whether the server has the kind, as far as we know. */
  get served(): boolean {
    return this.#served
  }

  /** Caches more objects whole. */
  want(more: Wanted): void {
    const before = this.#wanted
    if (before === 'all') return
    this.#wanted = more === 'all' ? more : (object) => before(object) || more(object)
    if (this.#started) void this.catchUp()
  }

  /** Whether it watches a namespace, or all of them for `undefined`. */
  covers(namespace: string | undefined): boolean {
    return this.#storeFor(namespace) !== undefined
  }

  get(address: Address): KubeObject | undefined {
    return this.#storeFor(address.namespace)?.get(keyOf(address))
  }

  all(): KubeObject[] {
    return [...this.#stores.values()].flatMap((store) => [...store.values()])
  }

  addIndex(indexer: Indexer): ObjectIndex {
    const index = new ObjectIndex(indexer)
    for (const object of this.all()) index.update(keyOf(object.metadata), undefined, object)
    this.#indexes.push(index)
    return index
  }

  lookUp(index: ObjectIndex, value: string): KubeObject[] {
    const stores = [...this.#stores.values()]
    return [...index.keys(value)].flatMap((key) => stores.flatMap((store) => store.get(key) ?? []))
  }

  listen(listener: InformerListener): () => void {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  /** Takes a response. A controller has asked for that object, so it is cached whole from now on. */
  assume(object: KubeObject, author?: string): void {
    const { apiVersion, kind, metadata } = object
    const store = this.#storeFor(metadata.namespace)
    if (!store) return
    const kept = this.#parts.share(this.scope.metadataOnly ? { apiVersion, kind, metadata } : object)
    store.assume(kept, this.scope.selector.matches(metadata.labels), author)
  }

  evict(address: Address, uid: string): void {
    this.#storeFor(address.namespace)?.evict(keyOf(address), uid)
  }

  /** Watches until the signal aborts. It rejects only if a listener throws for something other than a change. */
  async run(
    client: Pick<Client, 'watch'>,
    options: { signal: AbortSignal; timeout?: number },
  ): Promise<void> {
    if (this.#started) return
    this.#started = true
    await Promise.all(
      [...this.#stores].map(([namespace, store]) => this.#follow(client, namespace, store, options)),
    )
  }

  /**
   * Lists again, and resolves when the cache holds all that the server did at this call. A watch cannot show that:
   * one that is silent may be up to date, or stuck.
   */
  async catchUp({ unlessItFails = false, namespace = everywhere } = {}): Promise<void> {
    const isChosen = ([each]: [string, unknown]): boolean => namespace === everywhere || each === namespace
    for (const [, store] of [...this.#stores].filter(isChosen)) this.#behind.add(store)
    const lists = [...this.#watches].filter(isChosen).map(([, { restart, waiting }]) => {
      restart.abort()
      return new Promise<void>((resolve) => waiting.push({ resolve, unlessItFails }))
    })
    await Promise.all(lists)
  }

  async #follow(
    client: Pick<Client, 'watch'>,
    namespace: string,
    store: Store,
    options: { signal: AbortSignal },
  ): Promise<void> {
    const { kind, selector, fieldSelector, metadataOnly } = this.scope
    const scope = { namespace: namespace || undefined, selector: selector.text, fieldSelector, metadataOnly }
    const waiting: Waiter[] = []
    for (let restarted = true; restarted && !options.signal.aborted;) {
      const restart = new AbortController()
      const signal = AbortSignal.any([options.signal, restart.signal])
      this.#watches.set(namespace, { restart, waiting })
      await this.#read(client.watch(kind, { ...options, ...scope, signal }), store, (isCurrent) => {
        if (signal.aborted) return
        if (isCurrent) this.#behind.delete(store)
        for (const waiter of waiting.splice(0)) {
          if (isCurrent || waiter.unlessItFails) waiter.resolve()
          else waiting.push(waiter)
        }
      })
      restarted = restart.signal.aborted
    }
  }

  /** `onTried` is called after each list and each error. A kind that is not served has nothing to be behind on. */
  async #read(
    events: AsyncIterable<WatchEvent<KubeObject>>,
    store: Store,
    onTried: (isCurrent: boolean) => void,
  ): Promise<void> {
    let listed = new Map<string, KubeObject>()
    for await (const event of events) {
      switch (event.type) {
        case 'LISTING':
          store.expectList()
          listed = new Map()
          break
        case 'LISTED':
          listed.set(keyOf(event.object.metadata), this.#reuseIfEqual(event.object, store))
          break
        case 'SYNCED':
          this.#reportIfWentBack(store.version, event.resourceVersion)
          this.#finishList(store.replace(listed, event.resourceVersion))
          listed = new Map()
          onTried(true)
          break
        case 'BOOKMARK':
          store.bookmark(event.resourceVersion)
          break
        case 'ERROR':
          if (isUnserved(event.error)) this.#served = false
          for (const listener of this.#listeners) listener.onError?.(event.error)
          onTried(!this.#served)
          break
        default:
          this.#report(store.observe(this.#reuseIfAssumed(event.object, store), event.type === 'DELETED'))
      }
    }
  }

  #finishList(changes: Change[]): void {
    if (this.#synced) changes.forEach((change) => this.#report(change))
    this.#synced = [...this.#stores.values()].every((store) => store.synced)
    if (!this.#synced || this.#served) return
    this.#served = true
    for (const listener of this.#listeners) listener.onSynced?.()
  }

  #reportIfWentBack(from: string | undefined, to: string): void {
    if (from === undefined || !wentBack(from, to)) return
    for (const listener of this.#listeners) listener.onWentBack?.({ from, to })
  }

  #report(change: Change): void {
    for (const listener of this.#listeners) {
      try {
        listener.onChange?.(change)
      } catch (error) {
        for (const each of this.#listeners) each.onSkipped?.(change.object, error)
      }
    }
  }

  #storeFor(namespace: string | undefined): Store | undefined {
    return this.#stores.get(everywhere) ?? (namespace === undefined ? undefined : this.#stores.get(namespace))
  }

  /** Keeps a new list from doubling the memory in use. After a restore, an equal version would prove nothing. */
  #reuseIfEqual(object: KubeObject, store: Store): KubeObject {
    const cached = store.get(keyOf(object.metadata))
    const kept = this.#partToKeep(object, cached)
    return cached && equal(cached, kept) ? cached : this.#parts.share(kept)
  }

  /** The event for our own write holds what its response did, which has been trimmed already. */
  #reuseIfAssumed(object: KubeObject, store: Store): KubeObject {
    const cached = store.get(keyOf(object.metadata))
    return cached?.metadata.resourceVersion === object.metadata.resourceVersion
      ? cached
      : this.#parts.share(this.#partToKeep(object, cached))
  }

  #partToKeep(object: KubeObject, cached: KubeObject | undefined): KubeObject {
    const wanted = this.#wanted
    trim(object)
    if (this.scope.transform) return this.scope.transform(object)
    if (wanted === 'all' || (cached && !isPartial(cached)) || wanted(object)) return object
    return new PartialObject(object)
  }
}
