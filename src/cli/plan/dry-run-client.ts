import type * as Api from '../../kube/client-types.js'
import { clone, difference, isFields, isList, merge, type MergePatch } from '../../kube/json.js'
import {
  addressOf,
  isOfKind,
  objectId,
  type Address,
  type Kind,
  type KubeObject,
  type Manifest,
  type ObjectRef,
} from '../../kube/kind.js'
import { Namespace } from '../../kube/kinds.js'
import { MemoryClient } from '../../testing/preview/memory-client.js'

/** One object that the writes would leave different. It has no `before` if it is new, and no `after` if it is deleted. */
export interface Outcome {
  kind: Kind
  before: KubeObject | undefined
  after: KubeObject | undefined
}

type Send<T> = (client: Api.Client, dryRun: boolean) => Promise<T>

/**
 * Sends each write as a dry run, and keeps the result, so that the controller sees the cluster as it would be. The
 * server knows nothing of an object that only an earlier write would make, so writes to that go to memory.
 */
export class DryRunClient implements Api.Client {
  readonly namespace: string
  readonly #server: Api.Client
  readonly #stored = new Map<string, KubeObject>()
  readonly #outcomes = new Map<string, Outcome & { memory?: MemoryClient }>()
  // Above any real one, so that the cache prefers our results.
  #version = 10n ** 18n

  constructor(server: Api.Client) {
    this.#server = server
    this.namespace = server.namespace
  }

  get outcomes(): Outcome[] {
    return [...this.#outcomes.values()]
  }

  async get<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    options?: Api.CallOptions,
  ): Promise<T | undefined> {
    const outcome = this.#outcomes.get(objectId(kind, addressOf(kind, ref, this.namespace)))
    return outcome ? copyAs(kind, outcome.after) : this.#server.get(kind, ref, options)
  }

  list<T extends KubeObject>(kind: Kind<T>, options?: Api.ListOptions): Promise<T[]> {
    return this.#server.list(kind, options)
  }

  async *watch<T extends KubeObject>(
    kind: Kind<T>,
    options?: Api.WatchOptions,
  ): AsyncIterable<Api.WatchEvent<T>> {
    for await (const event of this.#server.watch(kind, options)) {
      // This saves a read before each write.
      if ('object' in event && !options?.metadataOnly)
        this.#stored.set(objectId(kind, event.object.metadata), event.object)
      yield event
    }
  }

  logs(pod: ObjectRef, options?: Api.LogOptions): Promise<string> {
    return this.#server.logs(pod, options)
  }

  create<T extends KubeObject>(
    kind: Kind<T>,
    manifest: Manifest,
    options: Api.WriteOptions = {},
  ): Promise<T> {
    return this.#write(kind, manifest.metadata, options, (client, dryRun) =>
      client.create(kind, manifest, { ...options, dryRun }),
    )
  }

  update<T extends KubeObject>(kind: Kind<T>, object: T, options: Api.UpdateOptions = {}): Promise<T> {
    return this.#write(kind, object.metadata, options, async (client, dryRun) => {
      const { resourceVersion } = (await client.get(kind, object))?.metadata ?? {}
      return client.update(
        kind,
        { ...object, metadata: { ...object.metadata, resourceVersion } },
        { ...options, dryRun },
      )
    })
  }

  patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    patch: MergePatch<T> | Api.JsonPatchStep[],
    options: Api.PatchOptions = {},
  ): Promise<T> {
    const body = isList(patch) ? patch.filter((step) => !testsOurView(step)) : unconditional(patch)
    return this.#write(kind, addressOf(kind, ref), options, (client, dryRun) =>
      client.patch(kind, ref, body, { ...options, dryRun }),
    )
  }

  apply<T extends KubeObject>(kind: Kind<T>, manifest: Manifest, options: Api.ApplyOptions = {}): Promise<T> {
    return this.#write(kind, manifest.metadata, options, (client, dryRun) =>
      client.apply(kind, unconditional(manifest), { ...options, dryRun }),
    )
  }

  async delete(kind: Kind, ref: ObjectRef, options: Api.DeleteOptions = {}): Promise<undefined> {
    const id = objectId(kind, addressOf(kind, ref, this.namespace))
    const earlier = this.#outcomes.get(id)
    const before = earlier ? earlier.before : await this.#server.get(kind, ref)
    if (before) await this.#server.delete(kind, ref, { ...options, dryRun: true })
    if (!options.dryRun)
      this.#outcomes.set(id, { kind, before, after: undefined, memory: new MemoryClient(this.namespace, []) })
    return undefined
  }

  async #write<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, name = '' }: Partial<Address>,
    options: Api.WriteOptions,
    send: Send<T>,
  ): Promise<T> {
    const address = addressOf(kind, { namespace, name }, this.namespace)
    const earlier = this.#outcomes.get(objectId(kind, address))
    const isInNewNamespace = this.#outcomes.get(
      objectId(Namespace, { name: address.namespace ?? '' }),
    )?.memory
    const memory = earlier?.memory ?? (isInNewNamespace && new MemoryClient(this.namespace, []))
    const response = await (memory ? send(memory, options.dryRun ?? false) : send(this.#server, true))
    if (options.dryRun) return response

    const before = memory ? earlier?.before : await this.#storedBefore(kind, response)
    // Each dry run starts from what is stored, so the earlier ones' changes are added here.
    const after = clone(
      !memory && earlier && before ? (merge(earlier.after, difference(before, response)) as T) : response,
    )
    after.metadata.resourceVersion = String(++this.#version)
    this.#outcomes.set(objectId(kind, response.metadata), {
      ...{ kind, before, after },
      memory: memory ?? (before ? undefined : new MemoryClient(this.namespace, [after])),
    })
    return clone(after)
  }

  /** The response to a dry run has the resourceVersion of the object that it started from, if there is one. */
  async #storedBefore(kind: Kind, { metadata }: KubeObject): Promise<KubeObject | undefined> {
    const id = objectId(kind, metadata)
    const known = this.#outcomes.get(id)?.before ?? this.#stored.get(id)
    if (known?.metadata.resourceVersion === metadata.resourceVersion) return known
    return metadata.resourceVersion ? this.#server.get(kind, metadata) : undefined
  }
}

const copyAs = <T extends KubeObject>(kind: Kind<T>, object: KubeObject | undefined): T | undefined =>
  object && isOfKind(kind, object) ? clone(object) : undefined

/** Our versions mean nothing to the server, and the deployed controller's writes must not fail a plan. */
const unconditional = <Body>(body: Body): Body =>
  isFields(body) && isFields(body.metadata)
    ? { ...body, metadata: { ...body.metadata, resourceVersion: undefined } }
    : body

/** The finalizers that an earlier dry run added were not stored either. */
const testsOurView = (step: unknown): boolean =>
  isFields(step) &&
  (step.path === '/metadata/resourceVersion' || (step.op === 'test' && step.path === '/metadata/finalizers'))
