import { equal } from '../../kube/json.js'
import { keyOf, type KubeObject } from '../../kube/kind.js'
import { isNewer } from '../../kube/resource-version.js'
import { isPartial } from './partial-object.js'

/** Something that the watch has reported. */
export interface Change {
  object: KubeObject
  previous?: KubeObject
  deleted: boolean
  /** Who made exactly this version, if it was one of our own reconciles. */
  author?: string
  /** Found by comparing lists, so it may stand for several changes. */
  relisted?: boolean
}

/** An object for which a response from the server is newer than the last watch event. */
interface AssumedObject {
  /** What the watch last said. */
  watched: KubeObject | undefined
  /** It stops being assumed when the watch reaches this version… */
  version?: string
  /** …or reports this deletion. */
  goneUid?: string
  authors: Map<string, string>
  /** A list has begun since the response, so that list is newer, whatever the versions say. */
  predatesList?: boolean
}

export type StoreObserver = (
  key: string,
  before: KubeObject | undefined,
  after: KubeObject | undefined,
) => void

/**
 * The objects of one watch, with the responses to our own requests laid over them. So a read never misses
 * our own write. Every watch event is still reported, even one that is older than such a response.
 */
export class Store {
  readonly #objects = new Map<string, KubeObject>()
  readonly #assumed = new Map<string, AssumedObject>()
  readonly #observer: StoreObserver | undefined
  #version: string | undefined

  constructor(observer?: StoreObserver) {
    this.#observer = observer
  }

  get synced(): boolean {
    return this.#version !== undefined
  }

  /** How far the watch has come. */
  get version(): string | undefined {
    return this.#version
  }

  get(key: string): KubeObject | undefined {
    return this.#objects.get(key)
  }

  values(): Iterable<KubeObject> {
    return this.#objects.values()
  }

  bookmark(version: string): void {
    this.#version = version
  }

  /** Takes an event from the watch. */
  observe(object: KubeObject, deleted: boolean): Change {
    const key = keyOf(object.metadata)
    const { uid, resourceVersion } = object.metadata
    const assumed = this.#assumed.get(key)
    const previous = assumed ? assumed.watched : this.#objects.get(key)
    const watched = deleted ? undefined : object
    this.#version = resourceVersion

    const stillAhead = assumed?.version
      ? isNewer(assumed.version, resourceVersion)
      : !(deleted && uid === assumed?.goneUid)
    if (assumed && stillAhead) assumed.watched = watched
    else this.#catchUp(key, watched)
    return { object, previous, deleted, author: deleted ? undefined : assumed?.authors.get(resourceVersion) }
  }

  /** Call it before a list is asked for. */
  expectList(): void {
    for (const assumed of this.#assumed.values()) assumed.predatesList = true
  }

  /** Takes a whole list, and works out what was missed. */
  replace(listed: ReadonlyMap<string, KubeObject>, version: string): Change[] {
    const changes: Change[] = []
    this.#version = version
    for (const key of new Set([...this.#objects.keys(), ...this.#assumed.keys(), ...listed.keys()])) {
      const assumed = this.#assumed.get(key)
      const shown = this.#objects.get(key)
      const now = listed.get(key)
      const stillAhead =
        !assumed?.predatesList &&
        (assumed?.version ? isNewer(assumed.version, version) : now && now.metadata.uid === assumed?.goneUid)
      const previous = assumed ? assumed.watched : shown

      const known = stillAhead ? [previous] : new Set([previous, shown])
      for (const object of known) {
        if (object && object.metadata.uid !== now?.metadata.uid)
          changes.push({ object, deleted: true, relisted: true })
      }
      // A restore of etcd can undo our own write, and can give one version to different contents.
      if (now && [...known].some((object) => !equal(object, now))) {
        changes.push({ object: now, previous, deleted: false, relisted: true })
      }
      if (assumed && stillAhead) assumed.watched = now
      else this.#catchUp(key, now)
    }
    return changes
  }

  /** Takes the server's response to a request. `inScope` is false when the object has left the watch's selector. */
  assume(object: KubeObject, inScope: boolean, author?: string): void {
    const key = keyOf(object.metadata)
    const { uid, resourceVersion } = object.metadata
    const known = this.#assumed.get(key)
    const shown = this.#objects.get(key)
    if (shown && isPartial(shown) && shown.metadata.resourceVersion === resourceVersion)
      this.#show(key, object)
    if (!this.#version || !isNewer(resourceVersion, this.#version) || known?.goneUid === uid) return
    if (!inScope && !known && !this.#objects.has(key)) return
    const assumed = this.#assumedFor(key)
    if (author) assumed.authors.set(resourceVersion, author)
    if (assumed.version && !isNewer(resourceVersion, assumed.version)) return
    // The watch sends no event for an object that it never had in its selector, so there is none to wait for.
    if (!inScope && !this.#objects.has(key)) return
    assumed.version = resourceVersion
    assumed.goneUid = undefined
    assumed.predatesList = false
    this.#show(key, inScope ? object : undefined)
  }

  /** Takes a response which shows that an object is gone. */
  evict(key: string, uid: string): void {
    if (this.#objects.get(key)?.metadata.uid !== uid) return
    const assumed = this.#assumedFor(key)
    assumed.version = undefined
    assumed.goneUid = uid
    assumed.predatesList = false
    this.#show(key, undefined)
  }

  #assumedFor(key: string): AssumedObject {
    const assumed = this.#assumed.get(key) ?? { watched: this.#objects.get(key), authors: new Map() }
    this.#assumed.set(key, assumed)
    return assumed
  }

  #catchUp(key: string, object: KubeObject | undefined): void {
    this.#assumed.delete(key)
    this.#show(key, object)
  }

  #show(key: string, object: KubeObject | undefined): void {
    const before = this.#objects.get(key)
    if (before === object) return
    this.#observer?.(key, before, object)
    if (object) this.#objects.set(key, object)
    else this.#objects.delete(key)
  }
}
