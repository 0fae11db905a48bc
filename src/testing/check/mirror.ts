import type { HttpClient } from '../../kube/client.js'
import { kindsIn } from '../../kube/discovery.js'
import type { Kind, KubeObject } from '../../kube/kind.js'
import type { ProxiedRequest } from '../proxy/request.js'

/** An object with its kind. */
export interface Stored {
  kind: Kind
  object: KubeObject
}

/** A live copy of each kind that some run has written, so that runs can look often at no cost to the server. */
export class Mirror {
  readonly #kinds = new Map<string, Promise<Kind | undefined>>()
  readonly #objects = new Map<string, Stored>()

  /** It follows until `client` is closed. */
  constructor(private readonly client: HttpClient) {}

  all(): Stored[] {
    return [...this.#objects.values()]
  }

  /** Resolves once the resource's objects are here, or with `undefined` if the server stores none. */
  async follow({
    group,
    version,
    resource,
  }: Pick<ProxiedRequest, 'group' | 'version' | 'resource'>): Promise<Kind | undefined> {
    const id = `${resource}.${group}`
    const following = this.#kinds.get(id) ?? this.#start(group ? `${group}/${version}` : version, resource)
    this.#kinds.set(id, following)
    const kind = await following
    // Its CRD may come later.
    if (!kind) this.#kinds.delete(id)
    return kind
  }

  async #start(apiVersion: string, plural: string): Promise<Kind | undefined> {
    const kind = (await kindsIn(this.client, apiVersion)).find((served) => served.plural === plural)
    if (!kind?.verbs.includes('watch')) return undefined
    await new Promise<void>((resolve, reject) => void this.#watch(kind, resolve, reject).catch(reject))
    return kind
  }

  async #watch(kind: Kind, onSynced: () => void, onError: (error: unknown) => void): Promise<void> {
    let listed: KubeObject[] = []
    for await (const event of this.client.watch(kind)) {
      if (event.type === 'ERROR') onError(event.error)
      else if (event.type === 'LISTING') listed = []
      else if (event.type === 'LISTED') listed.push(event.object)
      else if (event.type === 'DELETED') this.#objects.delete(event.object.metadata.uid)
      else if ('object' in event) this.#objects.set(event.object.metadata.uid, { kind, object: event.object })
      else if (event.type === 'SYNCED') {
        for (const [uid, stored] of this.#objects) if (stored.kind === kind) this.#objects.delete(uid)
        for (const object of listed.splice(0)) this.#objects.set(object.metadata.uid, { kind, object })
        onSynced()
      }
    }
  }
}
