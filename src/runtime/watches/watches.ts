import { TerminalError } from '../../failure/errors.js'
import { keyOf, parseKey, sameKind, type Kind, type KubeObject } from '../../kube/kind.js'
import type { Cache } from '../cache/cache.js'
import type { ObjectIndex } from '../cache/object-index.js'
import type { Informer, Wanted } from '../cache/informer.js'
import type { KindOptions, Owned, Watched } from '../define/controller-types.js'
import type { ControllerConfig } from '../define/define-controller.js'
import { copyOf, decode } from '../cache/decode.js'
import { groupKind, isUnrecorded } from '../ownership/marks.js'
import { keyAmong, ownerOf, type Owner } from '../ownership/record.js'

/** An index files under this value each object that fails its schema, since it could belong under any. */
export const invalidObjects = '\0invalid'

/** One kind that a controller watches, why it does, and the informer that serves it. */
export interface WatchEntry extends Owned, Watched {
  role: 'primary' | 'owned' | 'watched'
  informer: Informer
  named: Map<string, ObjectIndex>
}

export interface Child {
  kind: Kind
  object: KubeObject
  owner: Owner
}

/** Some of the cached children, by the key of their owner. */
export interface ChildIndex {
  of(ownerKey: string): Child[]
  ownerKeys(): string[]
}

/** The informers of one controller: for its own kind, and for those in `owns` and `watches`. */
export class Watches {
  readonly primary: Informer
  readonly #entries: WatchEntry[]
  readonly #kind: Kind
  readonly #cache: Cache

  constructor(config: ControllerConfig, cache: Cache) {
    const { kind, options, owns, watches } = config
    const primary = connect('primary', { kind, selector: options.selector, indexes: options.indexes }, cache)
    this.#kind = kind
    this.#cache = cache
    this.primary = primary.informer
    this.#entries = [
      primary,
      ...owns.map((entry) => connect('owned', entry, cache, wantedOf(config, entry))),
      ...watches.map((entry) => connect('watched', entry, cache)),
    ]
  }

  get entries(): readonly WatchEntry[] {
    return this.#entries
  }

  get owned(): WatchEntry[] {
    return this.#entries.filter(({ role }) => role === 'owned')
  }

  /** Watches one more kind. Call it before the manager starts. */
  add(entry: Watched): void {
    this.#entries.push(connect('watched', entry, this.#cache))
  }

  object(key: string): KubeObject | undefined {
    return this.primary.get(parseKey(key))
  }

  /** The key of each object of the controller's own kind. */
  keys(): string[] {
    return this.primary.all().map(({ metadata }) => keyOf(metadata))
  }

  entriesFor(kind: Kind): WatchEntry[] {
    return this.entries.filter((entry) => sameKind(entry.kind, kind))
  }

  /**
   * The key of the object that a change to this child concerns. A tenant can write any record on its own objects, so
   * a record reaches out of its namespace only for a kind that is owned by label.
   */
  ownerKeyOf(entry: WatchEntry, child: KubeObject, owner = ownerOf(child)): string | undefined {
    const key = keyAmong(this.#kind, owner)
    if (!owner || !key) return undefined
    const namespace = this.#kind.namespaced ? owner.namespace : undefined
    // An object in any namespace may have a cluster-scoped owner, and these two cannot show it by a reference.
    const standsIn = owner.link === 'cleanup' || (owner.link === 'none' && isUnrecorded(child))
    const counts =
      owner.link === 'reference' ||
      entry.byLabel ||
      namespace === child.metadata.namespace ||
      (!namespace && standsIn)
    return counts && this.primary.covers(namespace) ? key : undefined
  }

  /** Indexes those children of some entries that pass a test. Any other child costs no memory. */
  indexChildren(
    entries: readonly WatchEntry[],
    test: (child: KubeObject, owner: Owner) => boolean,
  ): ChildIndex {
    const indexes = entries.map((entry) => ({
      entry,
      index: entry.informer.addIndex((child) => {
        const owner = ownerOf(child)
        const key = owner && test(child, owner) ? this.ownerKeyOf(entry, child, owner) : undefined
        return key ? [key] : []
      }),
    }))
    return {
      of(ownerKey) {
        const children: Child[] = []
        for (const { entry, index } of indexes) {
          for (const object of entry.informer.lookUp(index, ownerKey)) {
            const owner = ownerOf(object)
            if (owner) children.push({ kind: entry.kind, object, owner })
          }
        }
        return children
      },
      ownerKeys: () => indexes.flatMap(({ index }) => [...index.values()]),
    }
  }

  index(kind: Kind, name: string): { informer: Informer; index: ObjectIndex } {
    for (const { informer, named } of this.entriesFor(kind)) {
      const index = named.get(name)
      if (index) return { informer, index }
    }
    throw new TerminalError(
      `${kind.kind} has no index "${name}". Declare it in the controller's indexes for that kind.`,
    )
  }
}

/** What user code gets for a watched object. Metadata alone would fail any schema. */
export const decodeWatched = (
  { kind, metadataOnly }: KindOptions<KubeObject>,
  object: KubeObject,
): KubeObject => (metadataOnly ? copyOf(object) : decode(kind, object))

/** The objects of an owned kind whose content is worth its memory. A tenant can store any number of others. */
function wantedOf({ kind, watches }: ControllerConfig, entry: Owned): Wanted {
  if (entry.indexes || entry.when || watches.some((each) => sameKind(each.kind, entry.kind))) return 'all'
  // A trimmed object has only the entries of this runtime's controllers.
  return (object) =>
    Boolean(object.metadata.managedFields?.length) || ownerOf(object)?.groupKind === groupKind(kind)
}

function connect(
  role: WatchEntry['role'],
  entry: Owned & Watched,
  cache: Cache,
  wanted?: Wanted,
): WatchEntry {
  const informer = cache.informer(entry.kind, entry, wanted)
  const named = Object.entries(entry.indexes ?? {}).map(([name, valuesOf]) => {
    const index = informer.addIndex((object) => {
      let decoded: KubeObject | undefined
      try {
        decoded = decodeWatched(entry, object)
        return [valuesOf(decoded) ?? []].flat()
      } catch {
        // An object that the function cannot read is found under no value, and stops no others.
        return decoded ? [] : [invalidObjects]
      }
    })
    return [name, index] as const
  })
  return { ...entry, role, informer, named: new Map(named) }
}
