import { randomBytes } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { controllerOf, versionOf, type Kind, type KubeObject, type ObjectRef } from '../../../kube/kind.js'
import { Namespace, Pod } from '../../../kube/kinds.js'
import { UsageError } from '../../../observe/index.js'
import { programNamespace } from '../process/program.js'
import type { Stored } from './object-cache.js'
import { hasOurFinalizer, removeOurFinalizer, takeOverNamespace, ignoreReasons } from './namespaces.js'
import type { CheckEnvironment } from './environment.js'

export type Actor = 'controller' | 'scenario'

const isNamespace = ({ kind }: Stored): boolean => kind.group === '' && kind.kind === Namespace.kind
const versions = (objects: KubeObject[]): string => objects.map(versionOf).sort().join()

export const isRunNamespace = (name = ''): boolean => /^check-[\da-f]{10}$/.test(name)

/** The part of the cluster that belongs to one run. Nothing else is compared, and nothing else is ever deleted. */
export class RunScope {
  readonly namespace: string
  /**
   * Every object that the run has created, as it was at creation, by uid. An orphan's owner was gone by then: any
   * controller makes a child again if it hears of the child's deletion before the owner's.
   */
  readonly created = new Map<string, Stored & { actor: Actor; orphan: boolean }>()
  /** Whether every write so far was in the run's own namespace. */
  confined = true
  readonly #environment: CheckEnvironment
  readonly #ownNamespaces = new Set<string>()
  readonly #usedNamespaces: Set<string>
  readonly #kinds = new Map<string, Kind>([[Pod.kind, Pod]])
  readonly #preexisting: Set<string>
  readonly #deletedOutright = new Set<string | undefined>()

  constructor(environment: CheckEnvironment) {
    this.namespace = environment.program ? programNamespace : `check-${randomBytes(5).toString('hex')}`
    this.#usedNamespaces = new Set([this.namespace])
    this.#environment = environment
    this.#preexisting = new Set(environment.cache.all().map(({ object }) => object.metadata.uid))
  }

  async open(): Promise<void> {
    if (!isRunNamespace(this.namespace)) return
    this.#ownNamespaces.add(this.namespace)
    await this.#environment.admin.create(Namespace, { metadata: { name: this.namespace } })
    await takeOverNamespace(this.#environment, this.namespace)
  }

  recordWrite(kind: Kind, namespace: string): void {
    this.#kinds.set(kind.kind + kind.group, kind)
    this.confined &&= namespace === this.namespace
    if (namespace) this.#usedNamespaces.add(namespace)
  }

  async recordCreation(stored: Stored, actor: Actor): Promise<void> {
    const { uid, name } = stored.object.metadata
    const orphan = this.#deletedOutright.has(controllerOf(stored.object)?.uid)
    this.created.set(uid, { ...stored, actor, orphan })
    if (!isNamespace(stored)) return
    this.#ownNamespaces.add(name)
    await takeOverNamespace(this.#environment, name)
  }

  /** Call it before these objects are deleted. */
  recordDeletion(deleted: Stored[]): void {
    const uids = new Set(deleted.map(({ object }) => object.metadata.uid))
    for (const { object } of this.objects()) {
      const { uid, finalizers = [] } = object.metadata
      if (uids.has(uid) && finalizers.length === 0) this.#deletedOutright.add(uid)
    }
  }

  /** Whether the run created this object, or it is a pod that Kubernetes created for the run. */
  contains({ kind, metadata: { uid, namespace = '' } }: KubeObject): boolean {
    return (
      this.created.has(uid) ||
      (kind === Pod.kind && this.#usedNamespaces.has(namespace) && !this.#preexisting.has(uid))
    )
  }

  objects(): Stored[] {
    return this.#environment.cache.all().filter(({ object }) => this.contains(object))
  }

  /** Changes whenever one of the objects does. */
  version(): string {
    return versions(this.objects().map(({ object }) => object))
  }

  /** Asks the server whether the cache has caught up. */
  async isCurrent(): Promise<boolean> {
    const lists = [...this.#kinds.values()].flatMap((kind) =>
      (kind.namespaced ? [...this.#usedNamespaces] : [undefined]).map((namespace) =>
        this.#environment.admin.list(kind, { namespace }),
      ),
    )
    const stored = (await Promise.all(lists)).flat()
    return versions(stored.filter((object) => this.contains(object))) === this.version()
  }

  /**
   * Does at once what Kubernetes would do after 5 to 30 s: deletes objects whose owners are gone, and empties
   * terminating namespaces. Resolves to whether there was any such work.
   */
  async collectGarbage(): Promise<boolean> {
    const objects = this.objects()
    const present = new Set(objects.map(({ object }) => object.metadata.uid))
    const terminating = objects.filter(
      (stored) => isNamespace(stored) && stored.object.metadata.deletionTimestamp,
    )
    const isIn = (parent: Stored, { object }: Stored) =>
      object.metadata.namespace === parent.object.metadata.name
    const garbage = objects.filter((stored) => {
      const { ownerReferences = [], deletionTimestamp } = stored.object.metadata
      const isOrphan =
        ownerReferences.length > 0 &&
        ownerReferences.every(({ uid }) => this.created.has(uid) && !present.has(uid))
      return !deletionTimestamp && (isOrphan || terminating.some((parent) => isIn(parent, stored)))
    })
    const emptied = terminating.filter(
      (parent) => hasOurFinalizer(parent.object) && !objects.some((each) => isIn(parent, each)),
    )
    if (garbage.length + emptied.length === 0) return false
    // An owner may only seem to be gone, because the cache has not seen it yet.
    if (!(await this.isCurrent()) || versions(objects.map(({ object }) => object)) !== this.version())
      return true
    await Promise.all([
      ...garbage.map(({ kind, object }) => this.#environment.admin.delete(kind, object)),
      ...emptied.map(({ object }) => removeOurFinalizer(this.#environment, object)),
    ])
    return true
  }

  /**
   * Removes everything that the run created, overriding finalizers, so that the next run can reuse the names.
   */
  async clear(): Promise<void> {
    const deadline = performance.now() + 60_000
    const isOurs = ({ object: { metadata } }: Stored) =>
      this.created.has(metadata.uid) || this.#ownNamespaces.has(metadata.namespace ?? '')
    for (;;) {
      const left = this.objects().filter(isOurs)
      if (left.length === 0 && (this.confined || (await this.isCurrent()))) break
      if (performance.now() > deadline)
        throw new UsageError(
          `Cannot remove ${left[0]?.kind.kind} ${left[0]?.object.metadata.name} after a run. Stop whatever keeps it in the "stop" of your fakes.`,
        )
      // Once a namespace has gone, the finalizers of what was in it can no longer be removed.
      const contents = left.filter((stored) => !isNamespace(stored))
      await Promise.all(
        (contents.length > 0 ? contents : left).map(({ kind, object }) => this.#remove(kind, object)),
      )
      await delay(20)
    }
    if (isRunNamespace(this.namespace)) await this.#remove(Namespace, this.namespace)
  }

  async #remove(kind: Kind, ref: ObjectRef): Promise<void> {
    const { admin } = this.#environment
    const remaining = await admin.delete(kind, ref, { gracePeriodSeconds: 0 })
    if (remaining)
      await admin.patch(kind, ref, { metadata: { finalizers: null } }).catch(ignoreReasons('NotFound'))
  }
}
