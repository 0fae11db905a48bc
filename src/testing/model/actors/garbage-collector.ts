import { groupOf, type Kind, type KubeObject, type OwnerReference } from '../../../kube/kind.js'
import { crds, servedTypes } from '../served.js'
import type { ResourceType } from '../objects/types.js'
import { hasFinalizer, type ActorContext, type Change } from './context.js'
import { Recorder } from './events.js'
import type { WorkQueue } from './work-queue.js'

interface Item {
  type: ResourceType
  object: KubeObject
}

/** `waiting` is an owner that waits for its dependents to go. An `unknown` one cannot be looked up. */
type OwnerState = 'present' | 'waiting' | 'absent' | 'unknown'

const isWaiting = (object: KubeObject): boolean =>
  object.metadata.deletionTimestamp !== undefined && hasFinalizer(object, 'foregroundDeletion')

const isOrphaning = (object: KubeObject): boolean =>
  object.metadata.deletionTimestamp !== undefined && hasFinalizer(object, 'orphan')

const ownersOf = (object?: KubeObject): OwnerReference[] => object?.metadata.ownerReferences ?? []

/** Deletes what has lost its owners, and carries out foreground and orphaning deletions. */
export class GarbageCollector {
  /** Every object, by uid. */
  readonly #items = new Map<string, Item>()
  /** The uids of each owner's dependents. */
  readonly #dependents = new Map<string, Set<string>>()
  /** Owners that were seen to go, and still have dependents. Their kind may have gone with them. */
  readonly #removed = new Set<string>()
  readonly #queue: WorkQueue
  readonly #events: Recorder

  constructor(private readonly context: ActorContext) {
    this.#queue = context.queue('garbage-collector', (uid) => this.#sync(uid))
    this.#events = new Recorder(context, 'garbage-collector-controller')
    context.onAny((change) => this.#observe(change))
  }

  #observe({ resource, type, object, before, after }: Change): void {
    // The real collector ignores Events.
    if (resource === 'events') return
    const { uid } = object.metadata
    if (after) this.#items.set(uid, { type, object })
    else this.#items.delete(uid)

    if (ownersOf(before).length + ownersOf(after).length > 0) this.#relink(uid, before, after)
    if (after && (isWaiting(after) || isOrphaning(after))) this.#queue.add(uid)
    if (!after && this.#dependents.has(uid)) this.#removed.add(uid)
    if (!after || (isWaiting(after) && !(before && isWaiting(before))))
      for (const dependent of this.#dependents.get(uid) ?? []) this.#queue.add(dependent)
    if (!after) this.#events.forget(object)
    // A new kind may be that of an owner which could not be looked up.
    if (after && resource === crds)
      for (const [owner, dependents] of this.#dependents)
        if (!this.#items.has(owner)) for (const dependent of dependents) this.#queue.add(dependent)
  }

  #relink(uid: string, before?: KubeObject, after?: KubeObject): void {
    for (const { uid: owner } of ownersOf(before)) {
      const item = this.#items.get(owner)
      if (item && isWaiting(item.object)) this.#queue.add(owner)
      if (ownersOf(after).some((each) => each.uid === owner)) continue
      const dependents = this.#dependents.get(owner)
      dependents?.delete(uid)
      if (dependents?.size) continue
      this.#dependents.delete(owner)
      this.#removed.delete(owner)
    }
    if (!after) return
    for (const reference of ownersOf(after)) {
      this.#dependents.set(reference.uid, (this.#dependents.get(reference.uid) ?? new Set<string>()).add(uid))
      if (this.#stateOf(reference, after) !== 'present') this.#queue.add(uid)
    }
  }

  #dependentsOf({ metadata }: KubeObject): Item[] {
    return [...(this.#dependents.get(metadata.uid) ?? [])].flatMap((uid) => this.#items.get(uid) ?? [])
  }

  /** An owner is looked for by its kind and name, in the dependent's namespace. */
  #stateOf(reference: OwnerReference, { metadata: { namespace } }: KubeObject): OwnerState {
    const item = this.#items.get(reference.uid)
    const isNamed = ({ apiVersion, kind }: ResourceType) =>
      kind === reference.kind && apiVersion === reference.apiVersion
    const type = item && isNamed(item.type) ? item.type : servedTypes(this.context.server.store).find(isNamed)
    if (type?.namespaced && !namespace) return 'unknown'
    if (!type) return this.#removed.has(reference.uid) ? 'absent' : 'unknown'
    const owner = item?.object
    const isThere =
      owner?.metadata.name === reference.name &&
      owner.kind === type.kind &&
      groupOf(owner.apiVersion) === type.group &&
      (!type.namespaced || owner.metadata.namespace === namespace)
    return !isThere ? 'absent' : isWaiting(owner) ? 'waiting' : 'present'
  }

  async #sync(uid: string): Promise<void> {
    const item = this.#items.get(uid)
    if (!item) return
    const { object } = item
    const kind = this.context.served(item.type)
    if (isOrphaning(object)) return this.#orphanDependents(kind, object)
    if (isWaiting(object)) return this.#stopWaiting(kind, object)
    if (!object.metadata.deletionTimestamp) return this.#collect(kind, object)
  }

  async #orphanDependents(kind: Kind, owner: KubeObject): Promise<void> {
    for (const { type, object } of this.#dependentsOf(owner)) {
      const ownerReferences = ownersOf(object).filter(({ uid }) => uid !== owner.metadata.uid)
      await this.context.setMetadata(this.context.served(type), object, { ownerReferences })
    }
    await this.context.removeFinalizer(kind, owner, 'orphan')
  }

  async #stopWaiting(kind: Kind, owner: KubeObject): Promise<void> {
    const isBlocked = this.#dependentsOf(owner).some(({ object }) =>
      ownersOf(object).some(
        ({ uid, blockOwnerDeletion }) => uid === owner.metadata.uid && blockOwnerDeletion,
      ),
    )
    if (!isBlocked) await this.context.removeFinalizer(kind, owner, 'foregroundDeletion')
  }

  async #collect(kind: Kind, object: KubeObject): Promise<void> {
    const references = ownersOf(object)
    const states = references.map((reference) => this.#stateOf(reference, object))
    const warnings = references.map((reference) => this.#warnOfNamespace(reference, object))
    const ownerReferences = references.filter((_, index) => states[index] === 'present')
    if (!states.includes('unknown') && ownerReferences.length < references.length) {
      if (ownerReferences.length > 0) await this.context.setMetadata(kind, object, { ownerReferences })
      else await this.#delete(kind, object, states.includes('waiting'))
    }
    await Promise.all(warnings)
  }

  async #delete(kind: Kind, object: KubeObject, isAwaited: boolean): Promise<void> {
    const dependents = this.#dependentsOf(object)
    const passesWaitOn = isAwaited && dependents.length > 0
    // Objects that own each other would otherwise wait for each other.
    const mayBeInCycle = passesWaitOn && dependents.some((each) => isWaiting(each.object))
    if (mayBeInCycle && ownersOf(object).some((each) => each.blockOwnerDeletion)) {
      const ownerReferences = ownersOf(object).map((each) =>
        each.blockOwnerDeletion ? { ...each, blockOwnerDeletion: false } : each,
      )
      return this.context.setMetadata(kind, object, { ownerReferences })
    }
    const propagation =
      passesWaitOn || hasFinalizer(object, 'foregroundDeletion')
        ? 'Foreground'
        : hasFinalizer(object, 'orphan')
          ? 'Orphan'
          : 'Background'
    const { resourceVersion } = object.metadata
    await this.context.client.delete(kind, object, { propagation, resourceVersion })
  }

  async #warnOfNamespace({ apiVersion, kind, name, uid }: OwnerReference, object: KubeObject): Promise<void> {
    const { namespace = '' } = object.metadata
    if ((this.#items.get(uid)?.object.metadata.namespace ?? namespace) === namespace) return
    const owner = `[${apiVersion}/${kind}, namespace: ${namespace}, name: ${name}, uid: ${uid}]`
    const message = `ownerRef ${owner} does not exist in namespace "${namespace}"`
    await this.#events.warn(object, 'OwnerRefInvalidNamespace', message)
  }
}
