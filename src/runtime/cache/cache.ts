import { sameKind, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import { compileSelector, type Selector } from '../../kube/selector.js'
import { Informer, type Wanted } from './informer.js'

/** Narrows what is watched. */
export interface SourceOptions {
  /** Default: every object. */
  selector?: Selector
  /** Default: the manager's namespaces. */
  namespace?: string
  /** Caches metadata alone. `ctx.get` and `ctx.list` then read from the server. Default: false. */
  metadataOnly?: boolean
}

/** Every informer of a manager. Controllers that ask for the same objects share one watch and one copy. */
export class Cache {
  readonly #informers = new Map<string, Informer>()
  readonly #namespaces: readonly string[] | undefined

  constructor(namespaces?: readonly string[]) {
    this.#namespaces = namespaces?.length ? namespaces : undefined
  }

  informer(
    kind: Kind,
    { selector, namespace, metadataOnly = false }: SourceOptions = {},
    wanted: Wanted = 'all',
  ): Informer {
    const namespaces = kind.namespaced ? (namespace ? [namespace] : this.#namespaces) : undefined
    const scope = { kind, selector: compileSelector(selector), namespaces, metadataOnly }
    const id = JSON.stringify([kind.apiVersion, kind.plural, scope.selector.text, namespaces, metadataOnly])
    const shared = this.#informers.get(id)
    shared?.want(wanted)
    const informer = shared ?? new Informer(scope, wanted)
    this.#informers.set(id, informer)
    return informer
  }

  /** Whether it watches objects of this kind in more than one namespace. */
  spansNamespaces(kind: Kind): boolean {
    return kind.namespaced && this.#namespaces?.length !== 1
  }

  assume(kind: Kind, object: KubeObject, author?: string): void {
    for (const informer of this.#informers.values())
      if (sameKind(informer.scope.kind, kind)) informer.assume(object, author)
  }

  evict(kind: Kind, address: Address, uid: string): void {
    for (const informer of this.#informers.values())
      if (sameKind(informer.scope.kind, kind)) informer.evict(address, uid)
  }
}
