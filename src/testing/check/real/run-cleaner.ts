import { setTimeout as delay } from 'node:timers/promises'
import type { Client } from '../../../kube/client-types.js'
import type { Kind, KubeObject, ObjectRef } from '../../../kube/kind.js'
import { Namespace } from '../../../kube/kinds.js'
import { UsageError } from '../../../observe/index.js'
import type { ClusterObjects, Stored } from '../run/environment.js'
import { isNamespace, isRunNamespace, versions, type RunScope } from '../run/run-scope.js'
import { ignoreReasons } from '../run/touch.js'
import { hasOurFinalizer, removeOurFinalizer } from './namespaces.js'

/** Removes a run's objects from a real cluster, which all runs share. */
export class RunCleaner {
  /** @param ownNamespaces those that the run has created */
  constructor(
    private readonly admin: Client,
    private readonly cache: ClusterObjects,
    private readonly scope: RunScope,
    private readonly ownNamespaces: ReadonlySet<string>,
  ) {}

  /** Asks the server whether the cache has caught up. */
  async isCurrent(): Promise<boolean> {
    const lists = [...this.scope.usedKinds.values()].flatMap((kind) =>
      (kind.namespaced ? [...this.scope.usedNamespaces] : [undefined]).map((namespace) =>
        this.#list(kind, namespace),
      ),
    )
    const stored = (await Promise.all(lists)).flat()
    return versions(stored.filter((object) => this.scope.contains(object))) === this.scope.version()
  }

  /**
   * Does at once what Kubernetes would do after 5 to 30 s: deletes objects whose owners are gone, and empties
   * terminating namespaces. Resolves to whether there was any such work.
   */
  async collectGarbage(): Promise<boolean> {
    const objects = this.scope.objects()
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
        ownerReferences.every(({ uid }) => this.scope.created.has(uid) && !present.has(uid))
      return !deletionTimestamp && (isOrphan || terminating.some((parent) => isIn(parent, stored)))
    })
    const emptied = terminating.filter(
      (parent) => hasOurFinalizer(parent.object) && !objects.some((each) => isIn(parent, each)),
    )
    if (garbage.length + emptied.length === 0) return false
    // An owner may only seem to be gone, because the cache has not seen it yet.
    if (!(await this.isCurrent()) || versions(objects.map(({ object }) => object)) !== this.scope.version())
      return true
    await Promise.all([
      ...garbage.map(({ kind, object }) => this.admin.delete(kind, object)),
      ...emptied.map(({ object }) => removeOurFinalizer(this.admin, object)),
    ])
    return true
  }

  /**
   * Removes everything that the run created, overriding finalizers, so that the next run can reuse the names.
   */
  async clear(): Promise<void> {
    const deadline = performance.now() + 60_000
    const isOurs = ({ object: { metadata } }: Stored) =>
      this.scope.created.has(metadata.uid) || this.ownNamespaces.has(metadata.namespace ?? '')
    for (;;) {
      const left = this.scope.objects().filter(isOurs)
      if (left.length === 0 && (this.scope.confined || (await this.isCurrent()))) break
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
    if (isRunNamespace(this.scope.namespace)) await this.#remove(Namespace, this.scope.namespace)
  }

  /** The run may have removed the kind's CRD, and may have put it back. */
  async #list(kind: Kind, namespace: string | undefined): Promise<KubeObject[]> {
    const objects = await this.admin.list(kind, { namespace }).catch(ignoreReasons('NotFound'))
    if (objects) await this.cache.watch({ ...kind, resource: kind.plural })
    return objects ?? []
  }

  async #remove(kind: Kind, ref: ObjectRef): Promise<void> {
    const { admin } = this
    const remaining = await admin.delete(kind, ref, { gracePeriodSeconds: 0 })
    if (remaining)
      await admin.patch(kind, ref, { metadata: { finalizers: null } }).catch(ignoreReasons('NotFound'))
  }
}
