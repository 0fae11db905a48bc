import { hasReason } from '../../../failure/api-error.js'
import type { HttpClient } from '../../../kube/client.js'
import { kindsIn } from '../../../kube/discovery.js'
import { resourceName, type Kind, type KubeObject } from '../../../kube/kind.js'
import { CustomResourceDefinition } from '../../../kube/kinds.js'
import type { ProxiedRequest } from '../../proxy/request.js'
import type { ClusterObjects, Stored } from '../run/environment.js'

/**
 * Caches the objects of each kind that a run has written, so that runs can poll without loading the API
 * server. It does not use the runtime's informer, which drops other managers' `managedFields`: a snapshot
 * needs them to tell who wrote a status.
 */
export class ObjectCache implements ClusterObjects {
  readonly #kinds = new Map<string, Promise<Kind | undefined>>()
  readonly #synced = new Map<string, Kind>()
  readonly #objects = new Map<string, Stored>()
  readonly #listeners = new Set<(changed: Stored) => unknown>()

  /** The watches run until `client` is closed. */
  constructor(private readonly client: HttpClient) {}

  kindOf(resource: string): Kind | undefined {
    return this.#synced.get(resource)
  }

  all(): Stored[] {
    return [...this.#objects.values()]
  }

  /** Tells of each object that is added, changed or deleted, until the function that it returns is called. */
  onChange(listener: (changed: Stored) => unknown): () => void {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  async watch({
    group,
    version,
    resource,
  }: Pick<ProxiedRequest, 'group' | 'version' | 'resource'>): Promise<Kind | undefined> {
    const id = `${resource}.${group}`
    const watching = this.#kinds.get(id) ?? this.#start(group, version, resource)
    this.#kinds.set(id, watching)
    const kind = await watching
    // Do not cache a miss, because the CRD may be installed later.
    if (!kind) this.#kinds.delete(id)
    return kind
  }

  async #start(group: string, asked: string, plural: string): Promise<Kind | undefined> {
    // A simulation compares objects as they are stored.
    const crd = group.includes('.')
      ? await this.client.get(CustomResourceDefinition, `${plural}.${group}`)
      : undefined
    const version = crd?.spec.versions.find(({ storage, served }) => storage && served)?.name ?? asked
    const apiVersion = group ? `${group}/${version}` : version
    const kind = (await kindsIn(this.client, apiVersion)).find((served) => served.plural === plural)
    if (!kind?.verbs.includes('watch')) return undefined
    await new Promise<void>((resolve, reject) => void this.#watch(kind, resolve, reject).catch(reject))
    this.#synced.set(resourceName(kind), kind)
    return kind
  }

  async #watch(kind: Kind, onSynced: () => void, onError: (error: unknown) => void): Promise<void> {
    let listed: KubeObject[] = []
    for await (const event of this.client.watch(kind)) {
      if ('object' in event && event.type !== 'LISTED')
        for (const listener of this.#listeners) listener({ kind, object: event.object })
      // Its CRD has gone. If that comes back, so does the watch, with no wait for a retry.
      if (event.type === 'ERROR' && hasReason(event.error, 'NotFound')) {
        this.#forget(kind)
        this.#kinds.delete(`${kind.plural}.${kind.group}`)
        return onSynced()
      }
      if (event.type === 'ERROR') onError(event.error)
      else if (event.type === 'LISTING') listed = []
      else if (event.type === 'LISTED') listed.push(event.object)
      else if (event.type === 'DELETED') this.#objects.delete(event.object.metadata.uid)
      else if ('object' in event) this.#objects.set(event.object.metadata.uid, { kind, object: event.object })
      else if (event.type === 'SYNCED') {
        this.#forget(kind)
        for (const object of listed.splice(0)) this.#objects.set(object.metadata.uid, { kind, object })
        onSynced()
      }
    }
  }

  #forget(kind: Kind): void {
    for (const [uid, stored] of this.#objects) if (stored.kind === kind) this.#objects.delete(uid)
  }
}
