import { ApiError } from '../../failure/api-error.js'
import type * as Api from '../../kube/client-types.js'
import { clone, type Fields } from '../../kube/json.js'
import {
  addressOf,
  isOfKind,
  keyOf,
  withoutManagedFields,
  type Kind,
  type KubeObject,
  type Manifest,
  type ObjectRef,
} from '../../kube/kind.js'
import { compileSelector } from '../../kube/selector.js'
import { afterApply, afterPatch, asStored, type Stored } from './stored.js'

/** One write of a controller. */
export interface PreviewWrite {
  verb: 'create' | 'apply' | 'update' | 'patch' | 'delete'
  subresource?: 'status'
  /** The object after the write, or for a deletion before it. */
  object: KubeObject & Fields
}

/** Holds objects in place of an API server. It has no defaults, validation or admission, and sends no events. */
export class MemoryClient implements Api.Client {
  readonly namespace: string
  readonly writes: PreviewWrite[] = []
  readonly #objects = new Set<Stored>()
  #version = 1

  constructor(namespace: string, objects: readonly KubeObject[]) {
    this.namespace = namespace
    for (const object of objects)
      this.#objects.add({ ...object, metadata: { ...object.metadata, resourceVersion: '1' } })
  }

  get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): Promise<T | undefined> {
    return Promise.resolve(clone(this.#find(kind, ref)))
  }

  list<T extends KubeObject>(kind: Kind<T>, { namespace, selector }: Api.ListOptions = {}): Promise<T[]> {
    const labels = compileSelector(selector)
    const listed = this.#all(kind).filter(
      ({ metadata }) =>
        (!namespace || !kind.namespaced || metadata.namespace === namespace) &&
        labels.matches(metadata.labels),
    )
    return Promise.resolve(clone(listed))
  }

  async *watch<T extends KubeObject>(
    kind: Kind<T>,
    options?: Api.WatchOptions,
  ): AsyncIterable<Api.WatchEvent<T>> {
    for (const object of await this.list(kind, options)) yield { type: 'LISTED', object }
    yield { type: 'SYNCED', resourceVersion: String(this.#version) }
  }

  create<T extends KubeObject>(kind: Kind<T>, manifest: Manifest, options?: Api.WriteOptions): Promise<T> {
    const { name = `${manifest.metadata.generateName}${this.#version}`, namespace } = manifest.metadata
    return this.#write('create', kind, { name, namespace }, options, (current) => {
      if (current)
        throw new ApiError({
          code: 409,
          reason: 'AlreadyExists',
          message: `${kind.plural} "${name}" already exists`,
        })
      return manifest
    })
  }

  update<T extends KubeObject>(kind: Kind<T>, object: T, options?: Api.UpdateOptions): Promise<T> {
    return this.#write('update', kind, object, options, (current) => current && object)
  }

  patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    patch: unknown,
    options?: Api.PatchOptions,
  ): Promise<T> {
    return this.#write('patch', kind, ref, options, (current) => current && afterPatch(current, patch))
  }

  apply<T extends KubeObject>(kind: Kind<T>, manifest: Manifest, options: Api.ApplyOptions = {}): Promise<T> {
    const { name = '', namespace } = manifest.metadata
    return this.#write('apply', kind, { name, namespace }, options, (current) =>
      afterApply(current, manifest, options),
    )
  }

  delete(kind: Kind, ref: ObjectRef, options?: Api.DeleteOptions): Promise<undefined> {
    const object = this.#find(kind, ref)
    if (object && !options?.dryRun) {
      this.#objects.delete(object)
      this.writes.push({ verb: 'delete', object: withoutManagedFields(object) })
    }
    return Promise.resolve(undefined)
  }

  logs(): Promise<string> {
    return Promise.resolve('')
  }

  readText(): Promise<string> {
    return Promise.resolve('ok')
  }

  close(): Promise<void> {
    return Promise.resolve()
  }

  #all<T extends KubeObject>(kind: Kind<T>): (T & Stored)[] {
    return [...this.#objects].filter((object): object is T & Stored => isOfKind(kind, object))
  }

  #find<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef): (T & Stored) | undefined {
    const key = keyOf(addressOf(kind, ref, this.namespace))
    return this.#all(kind).find(({ metadata }) => keyOf(metadata) === key)
  }

  async #write<T extends KubeObject>(
    verb: PreviewWrite['verb'],
    kind: Kind<T>,
    ref: ObjectRef,
    { dryRun, subresource }: Api.UpdateOptions = {},
    change: (current: Stored | undefined) => Manifest | undefined,
  ): Promise<T> {
    const address = addressOf(kind, ref, this.namespace)
    const current = this.#find(kind, address)
    const changed = await Promise.resolve(clone(change(current)))
    if (!changed)
      throw new ApiError({
        code: 404,
        reason: 'NotFound',
        message: `${kind.plural} "${address.name}" not found`,
      })
    const metadata = { ...changed.metadata, ...address, resourceVersion: String(++this.#version) }
    const next = asStored({ ...changed, apiVersion: kind.apiVersion, kind: kind.kind, metadata }, current)
    if (!isOfKind(kind, next)) throw new TypeError(`${kind.kind} has a group that its apiVersion lacks`)
    if (!dryRun) {
      if (current) this.#objects.delete(current)
      this.#objects.add(next)
      this.writes.push({
        verb,
        ...(subresource && { subresource }),
        object: clone(withoutManagedFields(next)),
      })
    }
    return clone(next)
  }
}
