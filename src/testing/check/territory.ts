import { randomBytes } from 'node:crypto'
import { buffer } from 'node:stream/consumers'
import { setTimeout as delay } from 'node:timers/promises'
import { hasReason } from '../../failure/api-error.js'
import type { Kind, KubeObject } from '../../kube/kind.js'
import { Namespace, Pod, ServiceAccount } from '../../kube/kinds.js'
import { objectPath } from '../../kube/paths.js'
import { UsageError } from '../../observe/index.js'
import { versionOf } from '../../runtime/turn.js'
import type { Stored } from './mirror.js'
import type { Site } from './site.js'

export type Maker = 'controller' | 'scenario'

const isNamespace = ({ kind }: Stored): boolean => kind.group === '' && kind.kind === Namespace.kind
const versions = (objects: KubeObject[]): string => objects.map(versionOf).sort().join()

/** The part of the cluster that belongs to one run. Nothing else is compared, and nothing else is ever deleted. */
export class Territory {
  readonly namespace = `check-${randomBytes(5).toString('hex')}`
  /** Every object that the run has created, as it was then, by uid. */
  readonly created = new Map<string, Stored & { maker: Maker }>()
  /** Whether every write has kept to the run's own namespace. */
  confined = true
  readonly #site: Site
  readonly #ownNamespaces = new Set([this.namespace])
  readonly #usedNamespaces = new Set([this.namespace])
  readonly #kinds = new Map<string, Kind>([[Pod.kind, Pod]])
  readonly #older: Set<string>

  constructor(site: Site) {
    this.#site = site
    this.#older = new Set(site.mirror.all().map(({ object }) => object.metadata.uid))
  }

  async open(): Promise<void> {
    await this.#site.admin.create(Namespace, { metadata: { name: this.namespace } })
    await this.#admitPods(this.namespace)
  }

  noteWrite(kind: Kind, namespace: string): void {
    this.#kinds.set(kind.kind + kind.group, kind)
    this.confined &&= namespace === this.namespace
    if (namespace) this.#usedNamespaces.add(namespace)
  }

  async noteCreation(stored: Stored, maker: Maker): Promise<void> {
    const { uid, name } = stored.object.metadata
    this.created.set(uid, { ...stored, maker })
    if (!isNamespace(stored)) return
    this.#ownNamespaces.add(name)
    await this.#admitPods(name)
  }

  /** Besides what the run has created, that is the pods that Kubernetes makes for it. */
  holds({ kind, metadata: { uid, namespace = '' } }: KubeObject): boolean {
    return (
      this.created.has(uid) ||
      (kind === Pod.kind && this.#usedNamespaces.has(namespace) && !this.#older.has(uid))
    )
  }

  objects(): Stored[] {
    return this.#site.mirror.all().filter(({ object }) => this.holds(object))
  }

  /** Changes whenever one of the objects does. */
  version(): string {
    return versions(this.objects().map(({ object }) => object))
  }

  /** Asks the server whether the mirror has caught up. */
  async isCurrent(): Promise<boolean> {
    const lists = [...this.#kinds.values()].flatMap((kind) =>
      (kind.namespaced ? [...this.#usedNamespaces] : [undefined]).map((namespace) =>
        this.#site.admin.list(kind, { namespace }),
      ),
    )
    const stored = (await Promise.all(lists)).flat()
    return versions(stored.filter((object) => this.holds(object))) === this.version()
  }

  /**
   * Does now what Kubernetes would do after 5 to 30 s: collects objects whose owners are gone, and empties
   * namespaces that are being deleted. Resolves to whether there was any such work.
   */
  async hasten(): Promise<boolean> {
    const objects = this.objects()
    const present = new Set(objects.map(({ object }) => object.metadata.uid))
    const ending = objects.filter((stored) => isNamespace(stored) && stored.object.metadata.deletionTimestamp)
    const isIn = (home: Stored, { object }: Stored) => object.metadata.namespace === home.object.metadata.name
    const doomed = objects.filter((stored) => {
      const { ownerReferences = [], deletionTimestamp } = stored.object.metadata
      const isOrphan =
        ownerReferences.length > 0 &&
        ownerReferences.every(({ uid }) => this.created.has(uid) && !present.has(uid))
      return !deletionTimestamp && (isOrphan || ending.some((home) => isIn(home, stored)))
    })
    const emptied = ending.filter(
      (home) => !home.object.metadata.finalizers?.length && !objects.some((each) => isIn(home, each)),
    )
    // An owner may only seem to be gone, because the mirror has not heard of it yet.
    if (doomed.length + emptied.length === 0) return false
    if (!(await this.isCurrent()) || versions(objects.map(({ object }) => object)) !== this.version())
      return true
    await Promise.all([
      ...doomed.map(({ kind, object }) => this.#site.admin.delete(kind, object)),
      ...emptied.map(({ object }) => this.#finalize(object.metadata.name)),
    ])
    return true
  }

  /** Removes all that the run has made, whatever holds it, so that the next can use the same names. */
  async clear(): Promise<void> {
    const { admin } = this.#site
    const deadline = performance.now() + 60_000
    const isOurs = ({ object: { metadata } }: Stored) =>
      this.created.has(metadata.uid) || this.#ownNamespaces.has(metadata.namespace ?? '')
    for (;;) {
      const left = this.objects().filter(isOurs)
      if (left.length === 0 && (this.confined || (await this.isCurrent()))) break
      if (performance.now() > deadline)
        throw new UsageError(
          `Cannot remove ${left[0]?.kind.kind} ${left[0]?.object.metadata.name} after a run. Stop whatever holds it in the "stop" of your fakes.`,
        )
      await Promise.all(left.map((stored) => this.#remove(stored)))
      await delay(20)
    }
    await admin.delete(Namespace, this.namespace)
    await this.#finalize(this.namespace)
  }

  async #remove(stored: Stored): Promise<void> {
    const { kind, object } = stored
    const held = await this.#site.admin.delete(kind, object, { gracePeriodSeconds: 0 })
    if (held?.metadata.finalizers?.length)
      await this.#site.admin.patch(kind, object, { metadata: { finalizers: null } }).catch(unless('NotFound'))
    if (held && isNamespace(stored)) await this.#finalize(object.metadata.name)
  }

  /** The namespace controller would wait 5 s, and then ask after each of some 60 kinds. */
  async #finalize(name: string): Promise<void> {
    const current = await this.#site.admin.get(Namespace, name)
    if (!current?.metadata.deletionTimestamp) return
    const body = Buffer.from(JSON.stringify({ ...current, spec: { finalizers: [] } }))
    const path = objectPath(Namespace, undefined, name, 'finalize')
    await buffer(await this.#site.upstream.send('PUT', path, { 'content-type': 'application/json' }, body))
  }

  /** A new namespace refuses pods until it has this account, which would be a fault that no plan ordered. */
  async #admitPods(namespace: string): Promise<void> {
    await this.#site.admin
      .create(ServiceAccount, { metadata: { namespace, name: 'default' } })
      .catch(unless('AlreadyExists'))
  }
}

const unless = (reason: string) => (error: unknown) => {
  if (!hasReason(error, reason)) throw error
}
