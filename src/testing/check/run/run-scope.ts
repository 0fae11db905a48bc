import { controllerOf, versionOf, type Kind, type KubeObject } from '../../../kube/kind.js'
import { Namespace, Pod } from '../../../kube/kinds.js'
import type { RunEnvironment, Stored } from './environment.js'

export type Actor = 'controller' | 'scenario'

export const isNamespace = ({ kind }: Stored): boolean => kind.group === '' && kind.kind === Namespace.kind
export const versions = (objects: KubeObject[]): string => objects.map(versionOf).sort().join()

export const isRunNamespace = (name = ''): boolean => /^check-[\da-f]{10}$/.test(name)

/** The part of the cluster that belongs to one run. Nothing else is compared, and nothing else is ever deleted. */
export class RunScope {
  readonly namespace: string
  /**
   * Every object that the run has created, as it was at creation, by uid. An orphan's owner was gone by then: any
   * controller makes a child again if it hears of the child's deletion before the owner's.
   */
  readonly created = new Map<string, Stored & { actor: Actor; orphan: boolean }>()
  readonly usedNamespaces: Set<string>
  readonly usedKinds = new Map<string, Kind>([[Pod.kind, Pod]])
  /** Whether every write so far was in the run's own namespace. */
  confined = true
  readonly #environment: RunEnvironment
  readonly #preexisting: Set<string>
  readonly #deletedOutright = new Set<string | undefined>()

  constructor(environment: RunEnvironment) {
    this.namespace = environment.namespace
    this.usedNamespaces = new Set([this.namespace])
    this.#environment = environment
    this.#preexisting = new Set(environment.objects.all().map(({ object }) => object.metadata.uid))
  }

  recordWrite(kind: Kind, namespace: string): void {
    this.usedKinds.set(kind.kind + kind.group, kind)
    this.confined &&= namespace === this.namespace
    if (namespace) this.usedNamespaces.add(namespace)
  }

  async recordCreation(stored: Stored, actor: Actor): Promise<void> {
    const { uid, name } = stored.object.metadata
    const orphan = this.#deletedOutright.has(controllerOf(stored.object)?.uid)
    this.created.set(uid, { ...stored, actor, orphan })
    if (isNamespace(stored)) await this.#environment.onNamespace(name)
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
      (kind === Pod.kind && this.usedNamespaces.has(namespace) && !this.#preexisting.has(uid))
    )
  }

  objects(): Stored[] {
    return this.#environment.objects.all().filter(({ object }) => this.contains(object))
  }

  /** Changes whenever one of the objects does. */
  version(): string {
    return versions(this.objects().map(({ object }) => object))
  }
}
