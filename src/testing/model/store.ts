import { keyOf, resourceName } from '../../kube/kind.js'
import type { ResourceType, Stored } from './objects/types.js'

/** One change. It has no `before` for a creation, and no `after` for a removal. */
export interface StoreEvent {
  /** Such as `deployments.apps`. */
  resource: string
  /** The version in which the object is stored. */
  type: ResourceType
  revision: number
  before?: Stored
  after?: Stored
}

/** The objects of one resource. Forks share a table until one of them writes to it. */
interface Table {
  type: ResourceType
  /** By namespace, and then by name. */
  objects: Map<string, Map<string, Stored>>
}

/** The log keeps between this many changes and twice as many. */
const keptChanges = 5000

/** The model's etcd: the objects, and one ordered log of their changes. */
export class Store {
  #revision = 1
  #tables = new Map<string, Table>()
  /** The tables that no fork shares. */
  readonly #owned = new Set<Table>()
  #log: StoreEvent[] = []
  readonly #listeners = new Set<(event: StoreEvent) => void>()
  readonly #unannounced: StoreEvent[] = []

  get revision(): number {
    return this.#revision
  }

  /** The oldest revision that can still be listed, or watched from. */
  get oldestRevision(): number {
    return this.#revision - this.#log.length
  }

  get(resource: string, namespace: string | undefined, name: string): Stored | undefined {
    return this.#tables
      .get(resource)
      ?.objects.get(namespace ?? '')
      ?.get(name)
  }

  /** In the order of their keys, as a real server lists them. */
  list(resource: string, namespace?: string): Stored[] {
    const objects = this.#tables.get(resource)?.objects
    if (!objects) return []
    if (namespace) return [...(objects.get(namespace)?.values() ?? [])].sort(byName)
    const namespaces = [...objects.keys()].sort((a, b) => (`${a}/` < `${b}/` ? -1 : 1))
    return namespaces.flatMap((each) => [...(objects.get(each)?.values() ?? [])].sort(byName))
  }

  *all(): Iterable<{ type: ResourceType; object: Stored }> {
    for (const { type, objects } of this.#tables.values())
      for (const named of objects.values()) for (const object of named.values()) yield { type, object }
  }

  /** As {@link list}, at a revision that the log still reaches. */
  listAt(revision: number, resource: string, namespace?: string): Stored[] {
    const now = this.list(resource, namespace)
    const undone = this.since(revision).filter((event) => event.resource === resource)
    if (undone.length === 0) return now
    const objects = new Map(now.map((object) => [keyOf(object.metadata), object]))
    for (const { before, after } of undone.reverse()) {
      if (after) objects.delete(keyOf(after.metadata))
      if (before && (!namespace || before.metadata.namespace === namespace))
        objects.set(keyOf(before.metadata), before)
    }
    return [...objects].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, object]) => object)
  }

  /** The changes after a revision that the log still reaches. */
  since(revision: number): StoreEvent[] {
    return this.#log.slice(revision - this.oldestRevision)
  }

  /** The listener hears of each change at once, and in order, even if another listener writes. */
  subscribe(listener: (event: StoreEvent) => void): () => void {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }

  /** Stores an object, unchecked, under the next revision. */
  put(type: ResourceType, object: Stored): Stored {
    const { namespace = '', name } = object.metadata
    const resource = resourceName(type)
    const revision = ++this.#revision
    const after = withVersion(object, revision)
    const { objects } = this.#writable(resource, type)
    const named = objects.get(namespace) ?? new Map<string, Stored>()
    const before = named.get(name)
    objects.set(namespace, named.set(name, after))
    this.#record({ resource, type, revision, before, after })
    return after
  }

  remove(type: ResourceType, { metadata: { namespace = '', name } }: Stored): void {
    const resource = resourceName(type)
    const { objects } = this.#writable(resource, type)
    const named = objects.get(namespace)
    const before = named?.get(name)
    if (!named?.delete(name)) return
    if (named.size === 0) objects.delete(namespace)
    this.#record({ resource, type, revision: ++this.#revision, before, after: undefined })
  }

  /** Forgets the log, so that every older revision has expired. */
  compact(): void {
    this.#log = []
  }

  /** Another store with the same objects and revision, and with no log and no listeners. */
  fork(): Store {
    const fork = new Store()
    fork.#revision = this.#revision
    fork.#tables = new Map(this.#tables)
    this.#owned.clear()
    return fork
  }

  #writable(resource: string, type: ResourceType): Table {
    let table = this.#tables.get(resource)
    if (!table || !this.#owned.has(table)) {
      const shared = table?.objects ?? []
      table = { type, objects: new Map() }
      for (const [namespace, named] of shared) table.objects.set(namespace, new Map(named))
      this.#tables.set(resource, table)
      this.#owned.add(table)
    }
    table.type = type
    return table
  }

  #record(event: StoreEvent): void {
    if (this.#log.push(event) >= 2 * keptChanges) this.#log = this.#log.slice(keptChanges)
    if (this.#unannounced.push(event) > 1) return
    try {
      for (const next of this.#unannounced) for (const listener of this.#listeners) listener(next)
    } finally {
      this.#unannounced.length = 0
    }
  }
}

const byName = (a: Stored, b: Stored): number => (a.metadata.name < b.metadata.name ? -1 : 1)

export function withVersion(object: Stored, revision: number): Stored {
  const resourceVersion = String(revision)
  if (object.metadata.resourceVersion === resourceVersion) return object
  return { ...object, metadata: { ...object.metadata, resourceVersion } }
}
