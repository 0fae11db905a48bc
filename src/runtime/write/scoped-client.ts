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
import { refuseIfTooDeep } from '../../kube/too-deep.js'
import { dependOn, readLiveInTurn } from './reads.js'
import { scopeFor, type ClientScope } from './scope.js'
import { applyIfChanged, changedAny } from './apply.js'
import { deleteNamed } from './delete.js'
import { changesTo } from './patch.js'
import { differsFrom, write, type Attempt } from './write.js'

/** The call of the user's code that a client serves. */
export interface Caller {
  readonly signal: AbortSignal
  /** Keeps the call from ending before `work` has, or as a success if nothing catches its error. */
  track<T>(work: () => Promise<T>): Promise<T>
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

  get<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    options?: Api.CallOptions,
  ): Promise<T | undefined> {
    return this.#caller.track(async () => {
      const address = addressOf(kind, ref, this.namespace)
      dependOn(this.#scope, kind, address)
      const object = await readLiveInTurn(this.#scope, kind, address, options)
      refuseIfTooDeep(object)
      return object && decodeOrRaw(kind, object)
    })
  }

  list<T extends KubeObject>(kind: Kind<T>, options?: Api.ListOptions): Promise<T[]> {
    return this.#caller.track(() => this.#client.list(kind, options))
  }

  watch<T extends KubeObject>(kind: Kind<T>, options?: Api.WatchOptions): AsyncIterable<Api.WatchEvent<T>> {
    return this.#client.watch(kind, { signal: this.#caller.signal, ...options })
  }

  logs(pod: ObjectRef, options?: Api.LogOptions): Promise<string> {
    return this.#client.logs(addressOf(Pod, pod, this.namespace), options)
  }

  create<T extends KubeObject>(kind: Kind<T>, object: Manifest, options?: Api.CreateOptions): Promise<T> {
    return this.#write('create', kind, object, options, async (attempt) => {
      const { scope, address } = attempt
      if (scope.reconciled.is(kind, address)) scope.reconciled.require()
      const request = scope.client.create(kind, placed(object, address), this.#asController(options))
      return decodeOrRaw(kind, await attempt.send(request, () => true))
    })
  }

  update<T extends KubeObject>(kind: Kind<T>, object: T, options?: Api.UpdateOptions): Promise<T> {
    return this.#write('update', kind, object, options, async (attempt) => {
      const current = await this.#current(attempt)
      if (current && Object.keys(changesTo(current, copyOf(object))).length === 0)
        return decodeOrRaw(kind, current)
      const request = attempt.scope.client.update(
        kind,
        placed(object, attempt.address),
        this.#asController(options),
      )
      return decodeOrRaw(kind, await attempt.send(request, differsFrom(object.metadata)))
    })
  }

  patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    patch: MergePatch<T> | Api.JsonPatchStep[],
    options?: Api.PatchOptions,
  ): Promise<T> {
    return this.#write('patch', kind, ref, options, async (attempt) => {
      const current = await this.#current(attempt)
      const merging = current && !isList(patch) ? current : undefined
      if (merging && Object.keys(changesTo(merging, merge(copyOf(merging), clone(patch)))).length === 0)
        return decodeOrRaw(kind, merging)
      const request = attempt.scope.client.patch(kind, attempt.address, patch, this.#asController(options))
      const madeVersion = (after: KubeObject): boolean => !current || changedAny(current, after, patch)
      return decodeOrRaw(kind, await attempt.send(request, madeVersion))
    })
  }

  apply<T extends KubeObject>(kind: Kind<T>, manifest: Manifest, options: Api.ApplyOptions = {}): Promise<T> {
    const { reconciled } = this.#scope
    return this.#write('apply', kind, manifest, options, async (attempt) => {
      const current = await this.#current(attempt)
      // Without the uid, an apply would bring the reconciled object back after its deletion.
      const { uid } = reconciled.is(kind, attempt.address) ? reconciled.require().metadata : manifest.metadata
      const guard = { uid, resourceVersion: manifest.metadata.resourceVersion }
      return decodeOrRaw(kind, await applyIfChanged(attempt, { manifest, current, guard, options }))
    })
  }

  delete<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    options: Api.DeleteOptions = {},
  ): Promise<T | undefined> {
    return this.#write('delete', kind, ref, options, async (attempt) => {
      const terminating = await deleteNamed(attempt, { ...options, uid: options.uid ?? uidOf(ref) })
      return terminating && decodeOrRaw(kind, terminating)
    })
  }

  #write<T>(
    method: ClientMethod,
    kind: Kind,
    ref: ObjectRef | Manifest,
    options: { dryRun?: boolean } | undefined,
    change: (attempt: Attempt) => Promise<T>,
  ): Promise<T> {
    return this.#caller.track(() => {
      // The plain client checks them too, but never sees a write that is skipped.
      checkClientOptions(method, options)
      const named =
        typeof ref === 'object' && 'metadata' in ref
          ? { namespace: ref.metadata.namespace, name: ref.metadata.name ?? '' }
          : ref
      return write(
        scopeFor(this.#scope, options),
        { kind, address: addressOf(kind, named, this.namespace) },
        change,
      )
    })
  }

  /** A controller may be allowed to write a kind and not to read it. Then every write is sent. */
  async #current(attempt: Attempt): Promise<KubeObject | undefined> {
    dependOn(this.#scope, attempt.kind, attempt.address)
    const current = await attempt.read().catch((error: unknown) => {
      if (hasReason(error, 'Forbidden')) return undefined
      throw error
    })
    refuseIfTooDeep(current)
    return current
  }

  /** By default the server would drop a misspelt field, and only warn. */
  #asController(options?: Api.CreateOptions): Api.CreateOptions {
    return { fieldManager: this.#scope.fieldManager, fieldValidation: 'Strict', ...options }
  }
}

const placed = <M extends Manifest>(object: M, { namespace }: Address): M => ({
  ...object,
  metadata: { ...object.metadata, namespace },
})
