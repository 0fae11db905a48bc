import { hasReason, mayHaveLanded } from '../../failure/api-error.js'
import type { DeleteOptions } from '../../kube/client-types.js'
import { isGone } from '../../kube/client.js'
import { objectId, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import { trim } from '../managed-fields/trim.js'
import type { Slot } from '../state/key-states.js'
import { read, readLive } from './reads.js'
import type { SeenBy } from './reconciled-object.js'
import type { ClientScope } from './scope.js'

export interface Target {
  kind: Kind
  address: Address
  /** Names the write in logs and metrics. Without one, a conflict goes to the caller, who chose the precondition. */
  operation?: string
}

/**
 * Every write of a reconcile starts here. It passes the fence, waits for earlier writes to the same object, and calls
 * `change` again after each conflict. `change` may write other objects, but this one only through its `attempt`.
 */
export async function write<T>(
  scope: ClientScope,
  target: Target,
  change: (attempt: Attempt) => Promise<T>,
): Promise<T> {
  const { kind, address, operation } = target
  scope.fence?.()
  const attempt = (number: number): Promise<T> => change(new Attempt(scope, target, number))
  const retried = (): Promise<T> => (operation ? scope.retryConflicts(operation, attempt) : attempt(0))
  // Objects with generated names have nothing to wait for.
  return address.name ? scope.turns.take(kind, address, retried) : retried()
}

/**
 * Whether a write made the version in its response. A write that changes nothing returns the stored version, which
 * may be someone else's change that we have not seen yet.
 */
export type MadeVersion = (response: KubeObject) => boolean

/** For a write with a resourceVersion precondition, any other version can only be its own. */
export const differsFrom =
  (before: Pick<KubeObject['metadata'], 'resourceVersion'>): MadeVersion =>
  (response) =>
    response.metadata.resourceVersion !== before.resourceVersion

/** The targets of writes that got no response, and so may or may not have been stored. */
export const uncertainWrites: Slot<Map<string, Target>> = {}

/** One try at a write. What it sends is shown to later reads, and its echo is recognised. */
export class Attempt {
  readonly scope: ClientScope
  readonly kind: Kind
  readonly address: Address
  /** Counts from 0. */
  readonly number: number

  constructor(scope: ClientScope, { kind, address }: Target, number: number) {
    this.scope = scope
    this.kind = kind
    this.address = address
    this.number = number
  }

  /** The target as we know it. After a conflict, that means asking the server. */
  read(): Promise<KubeObject | undefined> {
    return (this.number === 0 ? read : readLive)(this.scope, this.kind, this.address)
  }

  /** `seenBy` is `read` if the write has no precondition on the version, and changes neither spec nor status. */
  async send(
    request: Promise<KubeObject>,
    madeVersion: MadeVersion,
    seenBy: SeenBy = 'write',
  ): Promise<KubeObject> {
    const { kind, address } = this
    const { cache, reconciled, echoFilter, dryRun } = this.scope
    const response = trim(await this.#answerTo(request))
    if (dryRun) return response
    const author = madeVersion(response) ? echoFilter.wrote(reconciled.key, response) : undefined
    const gone = isGone(response)
    if (gone) cache.evict(kind, address, response.metadata.uid)
    else cache.assume(kind, response, author)
    if (reconciled.is(kind, address)) reconciled.update(gone ? undefined : response, seenBy)
    return response
  }

  /** Deletes exactly this object. Returns it if a finalizer or a grace period keeps it for now. */
  async delete(object: KubeObject, options: DeleteOptions = {}): Promise<KubeObject | undefined> {
    const { kind, address } = this
    const { client, cache, reconciled, echoFilter, dryRun } = this.scope
    const { uid, deletionTimestamp } = object.metadata
    if (deletionTimestamp && options.gracePeriodSeconds === undefined) return object
    const terminating = await this.#answerTo(client.delete(kind, address, { ...options, uid }))
    if (dryRun) return terminating
    if (terminating) cache.assume(kind, trim(terminating))
    else cache.evict(kind, address, uid)
    if (reconciled.is(kind, address)) reconciled.update(terminating, 'read')
    else echoFilter.deleted(reconciled.key, object)
    return terminating
  }

  /** Whether a write failed because `object` is gone. A 404 can mean other things, so this reads to be sure. */
  async failedAsGone(object: KubeObject, error: unknown): Promise<boolean> {
    if (!hasReason(error, 'NotFound')) return false
    return (await readLive(this.scope, this.kind, this.address))?.metadata.uid !== object.metadata.uid
  }

  #answerTo<T>(request: Promise<T>): Promise<T> {
    return request.catch((error: unknown) => {
      const { kind, address } = this
      const { states, reconciled } = this.scope
      // A create with a generated name leaves nothing to read.
      if (mayHaveLanded(error) && address.name) {
        const targets = states.ensure(reconciled.key, uncertainWrites, () => new Map())
        targets.set(objectId(kind, address), { kind, address })
      }
      throw error
    })
  }
}

/** Reads the targets of earlier writes that got no response, since the cache may not show those writes yet. */
export async function readUncertainWrites(scope: ClientScope, targets: Iterable<Target>): Promise<void> {
  for (const { kind, address } of targets)
    if (scope.watches.entriesFor(kind).length > 0) await readLive(scope, kind, address)
  scope.states.delete(scope.reconciled.key, uncertainWrites)
}

/** The address of a stored object, without the rest of its metadata. */
export const addressIn = ({ metadata: { namespace, name } }: KubeObject): Address => ({ namespace, name })
