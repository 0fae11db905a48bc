import { TransientError } from '../../failure/errors.js'
import { equal } from '../../kube/json.js'
import { parseKey, sameKind, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import { isNewer } from '../../kube/resource-version.js'

/** How a newer version became known: from the response to our own write, or by reading it. */
export type SeenBy = 'write' | 'read'

export interface StalenessRule {
  /** Whether a result that was based on `before` must be dropped, now that the same object is `after`. */
  invalidatesResult(before: KubeObject, after: KubeObject, seenBy: SeenBy): boolean
}

/** The newest known version of the object that one reconcile works on, and whether its result is still valid. */
export class ReconciledObject {
  readonly kind: Kind
  readonly key: string
  readonly address: Address
  readonly #rule: StalenessRule
  #current: KubeObject | undefined
  #loaded: KubeObject | undefined
  /** The version that was loaded, or that our last write made. */
  #basis: KubeObject | undefined
  #stale = false
  #edited = false

  constructor(kind: Kind, key: string, rule: StalenessRule) {
    this.kind = kind
    this.key = key
    this.address = parseKey(key)
    this.#rule = rule
  }

  /** It is `undefined` before `load`, and once the object is gone. */
  get current(): KubeObject | undefined {
    return this.#current
  }

  /** The object has changed since `load` in a way that matters, so the result must not be recorded. */
  get stale(): boolean {
    return this.#stale
  }

  /** The object as this reconcile found it. */
  get loaded(): KubeObject | undefined {
    return this.#loaded
  }

  /** Someone else has changed what the object asks for, in a way that need not show in its generation. */
  get edited(): boolean {
    const [basis, current] = [this.#basis, this.#current]
    return (
      this.#edited || (basis !== current && !equal(basis && requestIn(basis), current && requestIn(current)))
    )
  }

  load(cached: KubeObject | undefined): void {
    this.#current = this.#loaded = this.#basis = cached
  }

  markStale(): void {
    this.#stale = true
  }

  /** The object, for a write that makes no sense once it is gone. */
  require(): KubeObject {
    if (!this.#current) throw new TransientError(`${this.key} has been deleted`)
    return this.#current
  }

  is(kind: Kind, { namespace, name }: Address): boolean {
    return name === this.address.name && namespace === this.address.namespace && sameKind(kind, this.kind)
  }

  /** Whether `newer` is a later version of the object, for which this reconcile's result still holds. */
  canMoveTo(newer: KubeObject | undefined): newer is KubeObject {
    const before = this.#current
    return (
      before !== undefined &&
      newer?.metadata.uid === before.metadata.uid &&
      isNewer(newer.metadata.resourceVersion, before.metadata.resourceVersion) &&
      !this.#rule.invalidatesResult(before, newer, 'read')
    )
  }

  /** Takes what the server now holds under the object's name. */
  update(newer: KubeObject | undefined, seenBy: SeenBy): void {
    const before = this.#current
    if (!before) return
    if (seenBy === 'write') this.#edited = this.edited
    this.#current = newer?.metadata.uid === before.metadata.uid ? newer : undefined
    if (seenBy === 'write') this.#basis = this.#current
    this.#stale ||= !this.#current || this.#rule.invalidatesResult(before, this.#current, seenBy)
  }
}

/** All of an object from which a controller may work out its children. Kinds such as ConfigMap have no generation. */
function requestIn(object: KubeObject): unknown {
  const { generation, labels, annotations, deletionTimestamp } = object.metadata
  const content = generation ?? { ...object, metadata: undefined, status: undefined }
  return [content, labels, annotations, deletionTimestamp]
}
