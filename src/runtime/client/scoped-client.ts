import { hasReason } from '../../failure/api-error.js'
import { checkClientOptions, type ClientMethod } from '../../kube/client-options.js'
import type * as Api from '../../kube/client-types.js'
import { uidOf } from '../../kube/client.js'
import { clone, isList, merge, type MergePatch } from '../../kube/json.js'
import {
  addressOf,
  type Address,
  type Kind,
  type KubeObject,
  type Manifest,
  type ObjectRef,
} from '../../kube/kind.js'
import { Pod } from '../../kube/kinds.js'
import { copyOf, decodeOrRaw } from '../cache/decode.js'
import { dependOn, read, readLive, readLiveInTurn } from './reads.js'
import type { ClientScope } from './scope.js'
import { applyIfChanged, changedAny } from './apply.js'
import { changesTo } from './patch.js'
import { differsFrom, remove, track } from './track.js'

/** The call of the user's code that a client serves. */
export interface Caller {
  readonly signal: AbortSignal
  /** Starts a write, unless the call has ended. */
  write<T>(start: () => Promise<T>): Promise<T>
}

/** `ctx.client`: the plain client's calls, with no-op writes skipped and the other writes made known to the cache. */
export class ScopedClient implements Api.Client {
  readonly namespace: string
  readonly #scope: ClientScope
  readonly #caller: Caller
  readonly #client: Api.Client

  constructor(scope: ClientScope, caller: Caller) {
    this.#scope = scope
    this.#caller = caller
    this.#client = scope.client
    this.namespace = scope.reconciled.address.namespace ?? this.#client.namespace
  }

  async get<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    options?: Api.CallOptions,
  ): Promise<T | undefined> {
    const address = addressOf(kind, ref, this.namespace)
    dependOn(this.#scope, kind, address)
    const object = await readLiveInTurn(this.#scope, kind, address, options)
    return object && decodeOrRaw(kind, object)
  }

  list<T extends KubeObject>(kind: Kind<T>, options?: Api.ListOptions): Promise<T[]> {
    return this.#client.list(kind, options)
  }

  watch<T extends KubeObject>(kind: Kind<T>, options?: Api.WatchOptions): AsyncIterable<Api.WatchEvent<T>> {
    return this.#client.watch(kind, { signal: this.#caller.signal, ...options })
  }

  logs(pod: ObjectRef, options?: Api.LogOptions): Promise<string> {
    return this.#client.logs(addressOf(Pod, pod, this.namespace), options)
  }

  async create<T extends KubeObject>(
    kind: Kind<T>,
    object: Manifest,
    options?: Api.CreateOptions,
  ): Promise<T> {
    const address = this.#target(kind, object)
    if (this.#scope.reconciled.is(kind, address)) this.#scope.reconciled.require()
    return this.#caller.write(() => {
      const request = this.#client.create(kind, placed(object, address), this.#asController(options))
      return this.#finish(kind, address, request, () => true, options)
    })
  }

  async update<T extends KubeObject>(kind: Kind<T>, object: T, options?: Api.UpdateOptions): Promise<T> {
    this.#checkOptions('update', options)
    return this.#inTurn(kind, object, async (address) => {
      const current = await this.#current(kind, address)
      if (current && Object.keys(changesTo(current, copyOf(object))).length === 0)
        return decodeOrRaw(kind, current)
      const request = this.#client.update(kind, placed(object, address), this.#asController(options))
      return this.#finish(kind, address, request, differsFrom(object.metadata), options)
    })
  }

  async patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    patch: MergePatch<T> | Api.JsonPatchStep[],
    options?: Api.PatchOptions,
  ): Promise<T> {
    this.#checkOptions('patch', options)
    return this.#inTurn(kind, ref, async (address) => {
      const current = await this.#current(kind, address)
      const merging = current && !isList(patch) ? current : undefined
      if (merging && Object.keys(changesTo(merging, merge(copyOf(merging), clone(patch)))).length === 0) {
        return decodeOrRaw(kind, merging)
      }
      const request = this.#client.patch(kind, address, patch, this.#asController(options))
      const madeVersion = (after: KubeObject): boolean => !current || changedAny(current, after, patch)
      return this.#finish(kind, address, request, madeVersion, options)
    })
  }

  async apply<T extends KubeObject>(
    kind: Kind<T>,
    manifest: Manifest,
    options: Api.ApplyOptions = {},
  ): Promise<T> {
    const { reconciled } = this.#scope
    this.#checkOptions('apply', options)
    return this.#inTurn(kind, manifest, async (address) => {
      if (options.dryRun)
        return this.#client.apply(kind, placed(manifest, address), this.#asController(options))
      const current = await this.#current(kind, address)
      // Without the uid, an apply would bring the reconciled object back after its deletion.
      const { uid } = reconciled.is(kind, address) ? reconciled.require().metadata : manifest.metadata
      const guard = { uid, resourceVersion: manifest.metadata.resourceVersion }
      return decodeOrRaw(
        kind,
        await applyIfChanged(this.#scope, { kind, address, manifest, current, guard, options }),
      )
    })
  }

  async delete<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    options: Api.DeleteOptions = {},
  ): Promise<T | undefined> {
    this.#checkOptions('delete', options)
    return this.#inTurn(kind, ref, async (address) => {
      const { uid = uidOf(ref) } = options
      const known = await read(this.#scope, kind, address)
      // The cache may not have seen the object yet, and a cleanup that missed it would leak it.
      const current =
        known && (!uid || known.metadata.uid === uid) ? known : await readLive(this.#scope, kind, address)
      if (!current || (uid && current.metadata.uid !== uid)) return undefined
      const terminating = await remove(this.#scope, kind, current, options)
      return terminating && decodeOrRaw(kind, terminating)
    })
  }

  /** The plain client checks them too, but never sees a write that is skipped. */
  #checkOptions(method: ClientMethod, options: object | undefined): void {
    checkClientOptions(method, options)
  }

  #inTurn<T>(kind: Kind, ref: ObjectRef | Manifest, write: (address: Address) => Promise<T>): Promise<T> {
    const address = this.#target(kind, ref)
    return this.#caller.write(() => this.#scope.turns.take(kind, address, () => write(address)))
  }

  #target(kind: Kind, ref: ObjectRef | Manifest): Address {
    const named =
      typeof ref === 'object' && 'metadata' in ref
        ? { namespace: ref.metadata.namespace, name: ref.metadata.name ?? '' }
        : ref
    return addressOf(kind, named, this.namespace)
  }

  /** A controller may be allowed to write a kind and not to read it. Then every write is sent. */
  async #current(kind: Kind, address: Address): Promise<KubeObject | undefined> {
    dependOn(this.#scope, kind, address)
    return read(this.#scope, kind, address).catch((error: unknown) => {
      if (hasReason(error, 'Forbidden')) return undefined
      throw error
    })
  }

  #asController<Options extends Api.WriteOptions>(options?: Options): Api.WriteOptions {
    return { fieldManager: this.#scope.fieldManager, ...options }
  }

  async #finish<T extends KubeObject>(
    kind: Kind<T>,
    address: Address,
    request: Promise<T>,
    madeVersion: (response: KubeObject) => boolean,
    options?: Api.WriteOptions,
  ): Promise<T> {
    return options?.dryRun
      ? request
      : decodeOrRaw(kind, await track(this.#scope, { kind, address, request, madeVersion }))
  }
}

const placed = <M extends Manifest>(object: M, { namespace }: Address): M => ({
  ...object,
  metadata: { ...object.metadata, namespace },
})
