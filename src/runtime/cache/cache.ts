import { sameKind, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import { compileSelector, type Selector } from '../../kube/selector.js'
import { Source } from './source.js'

/** Narrows what is watched. */
export interface SourceOptions {
  /** Default: every object. */
  selector?: Selector
  /** Default: the manager's namespaces. */
  namespace?: string
  /** Caches metadata alone. `ctx.get` and `ctx.list` then read from the server. Default: false. */
  metadataOnly?: boolean
}

/** Every source of a manager. Controllers that ask for the same objects share one watch and one copy. */
export class Cache {
  readonly #sources = new Map<string, Source>()
  readonly #namespaces: readonly string[] | undefined

  constructor(namespaces?: readonly string[]) {
    this.#namespaces = namespaces?.length ? namespaces : undefined
  }

  source(kind: Kind, { selector, namespace, metadataOnly = false }: SourceOptions = {}): Source {
    const namespaces = kind.namespaced ? (namespace ? [namespace] : this.#namespaces) : undefined
    const scope = { kind, selector: compileSelector(selector), namespaces, metadataOnly }
    const id = JSON.stringify([kind.apiVersion, kind.plural, scope.selector.text, namespaces, metadataOnly])
    const source = this.#sources.get(id) ?? new Source(scope)
    this.#sources.set(id, source)
    return source
  }

  absorb(kind: Kind, object: KubeObject, author?: string): void {
    for (const source of this.#sources.values())
      if (sameKind(source.scope.kind, kind)) source.absorb(object, author)
  }

  evict(kind: Kind, address: Address, uid: string): void {
    for (const source of this.#sources.values())
      if (sameKind(source.scope.kind, kind)) source.evict(address, uid)
  }
}
