import type { Backoff } from '../../../failure/backoff.js'
import type { Client } from '../../../kube/client-types.js'
import { difference, type Fields } from '../../../kube/json.js'
import {
  keyOf,
  parseKey,
  resourceName,
  type Address,
  type Kind,
  type KubeObject,
} from '../../../kube/kind.js'
import { secondTime } from '../../../kube/time.js'
import type { Clock } from '../../../observe/clock.js'
import type { ApiServer } from '../api-server.js'
import type { ResourceType } from '../objects/types.js'
import { versionsOf } from '../served.js'
import { clientOf } from './client.js'
import type { Actor, ActorOptions } from './options.js'
import { WorkQueue, type Sync } from './work-queue.js'

/** A creation has no `before`, and a removal no `after`. `object` is the newer of the two. */
export interface Change<T extends KubeObject = KubeObject> {
  /** Such as `deployments.apps`. */
  resource: string
  type: ResourceType
  object: T
  before?: T
  after?: T
}

type Listener<T extends KubeObject = KubeObject> = (change: Change<T>) => void

/** What the actors share. They read the store, which is never behind, and write as any client does. */
export class ActorContext {
  readonly clock: Clock
  readonly #listeners = new Map<string, Listener[]>()
  readonly #listenersToAll: Listener[] = []
  readonly #queues: WorkQueue[] = []
  #client: Client | undefined

  constructor(
    readonly server: ApiServer,
    private readonly options: ActorOptions,
  ) {
    this.clock = options.clock
  }

  get client(): Client {
    return (this.#client ??= clientOf(this.server.send, this.options, 'kube-controller-manager'))
  }

  /** The present time, as objects hold it. */
  get timestamp(): string {
    return secondTime(this.clock.now())
  }

  get<T extends KubeObject>(kind: Kind<T>, { namespace, name }: Address): T | undefined {
    return this.server.store.get(resourceName(kind), namespace, name) as T | undefined
  }

  list<T extends KubeObject>(kind: Kind<T>, namespace?: string): T[] {
    return this.server.store.list(resourceName(kind), namespace) as KubeObject[] as T[]
  }

  /** A CRD may no longer serve the version in which an object is stored. */
  served(type: ResourceType): ResourceType {
    const versions = versionsOf(this.server.store, resourceName(type))
    return versions.find(({ version }) => version === type.version) ?? versions[0] ?? type
  }

  on<T extends KubeObject>(kind: Kind<T>, listener: Listener<T>): void {
    const resource = resourceName(kind)
    this.#listeners.set(resource, [...(this.#listeners.get(resource) ?? []), listener as Listener])
  }

  onAny(listener: Listener): void {
    this.#listenersToAll.push(listener)
  }

  queue(actor: Actor, sync: Sync, backoff?: Backoff): WorkQueue {
    const queue = new WorkQueue(this.clock, (work) => this.options.later(actor, work), sync, backoff)
    this.#queues.push(queue)
    return queue
  }

  /** A queue whose keys name objects of one kind. It skips those that are gone. */
  queueOf<T extends KubeObject>(
    actor: Actor,
    kind: Kind<T>,
    sync: (object: T) => Promise<number | void>,
    backoff?: Backoff,
  ): { add(object: Address): void } {
    const queue = this.queue(
      actor,
      (key) => {
        const object = this.get(kind, parseKey(key))
        return object ? sync(object) : Promise.resolve()
      },
      backoff,
    )
    return { add: (object) => queue.add(keyOf(object)) }
  }

  /** Replaces these fields of the metadata, unless the object has changed. */
  async setMetadata(kind: Kind, object: KubeObject, fields: Partial<KubeObject['metadata']>): Promise<void> {
    const { uid, resourceVersion } = object.metadata
    await this.client.patch(kind, object, { metadata: { ...fields, uid, resourceVersion } })
  }

  removeFinalizer(kind: Kind, object: KubeObject, finalizer: string): Promise<void> {
    const finalizers = object.metadata.finalizers?.filter((each) => each !== finalizer)
    return this.setMetadata(kind, object, { finalizers })
  }

  /** Writes the status, if it differs from the object's. */
  async setStatus<T extends KubeObject & { status?: object }>(
    kind: Kind<T>,
    object: T,
    status: NonNullable<T['status']>,
  ): Promise<void> {
    const changes = difference(object.status ?? {}, status)
    if (Object.keys(changes).length === 0) return
    const patch: Fields = { metadata: { uid: object.metadata.uid }, status: changes }
    await this.client.patch<KubeObject>(kind, object, patch, { subresource: 'status' })
  }

  /** Says that Kubernetes would do something here which the model does not. */
  notModelled(what: string): void {
    this.server.options.onUnknown?.(what)
  }

  /** Tells the listeners of the objects that exist, and then of each change. Returns a function that stops the actors. */
  start(): () => void {
    const { store } = this.server
    const unsubscribe = store.subscribe(({ resource, type, before, after }) =>
      this.#tell(resource, type, before, after),
    )
    for (const { type, object } of store.all()) this.#tell(resourceName(type), type, undefined, object)
    return () => {
      unsubscribe()
      for (const queue of this.#queues) queue.clear()
    }
  }

  #tell(resource: string, type: ResourceType, before?: KubeObject, after?: KubeObject): void {
    const object = after ?? before
    if (!object) return
    const change = { resource, type, object, before, after }
    for (const listener of this.#listenersToAll) listener(change)
    for (const listener of this.#listeners.get(resource) ?? []) listener(change)
  }
}

export const hasFinalizer = ({ metadata }: KubeObject, finalizer: string): boolean =>
  metadata.finalizers?.includes(finalizer) ?? false
