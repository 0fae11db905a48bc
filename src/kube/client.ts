import { refuseUnknownOptions } from '../base/options.js'
import { ApiError, hasReason } from '../failure/api-error.js'
import type { Clock, Random } from '../observe/clock.js'
import { createLogger, withSizeLimit, type Logger } from '../observe/logger.js'
import { Warnings } from '../observe/warnings.js'
import { toMs, type Duration } from '../base/duration.js'
import { UsageError } from '../base/usage-error.js'
import { checkClientOptions } from './client-options.js'
import type * as Api from './client-types.js'
import { dryRun } from './dry-run.js'
import { parseJson } from './json-text.js'
import { fieldOf, isFields, isList, type MergePatch } from './json.js'
import {
  addressOf,
  withoutManagedFields,
  type Kind,
  type KubeObject,
  type Manifest,
  type ObjectRef,
} from './kind.js'
import { Pod } from './kinds.js'
import {
  clusterConfigIn,
  findClusterConfig,
  type ClusterConfig,
  type AccessOptions,
} from './auth/kubeconfig.js'
import { pagesOf, type Collection } from './listing.js'
import { collectionPath, objectPath, withQuery, type Query } from './paths.js'
import { connect } from './real-world.js'
import { unknownPath } from './response-error.js'
import { compileSelector } from './selector.js'
import { traced } from './traced.js'
import { Transport, type Call } from './transport/transport.js'
import { Watch } from './watch.js'

/** Options of {@link createClient}. */
export interface ClientOptions extends AccessOptions {
  /**
   * A kubeconfig itself, as a Secret holds one for another cluster. It may name no file and no program.
   *
   * @example
   * const remote = createClient({ kubeconfigText: Buffer.from(secret.data.value, 'base64').toString() })
   */
  kubeconfigText?: string
  /** The namespace for a name that comes without one. Default: that of the context, or of the pod. */
  namespace?: string
  /** Default: `evenkeel`. */
  fieldManager?: string
  /** The deadline of each request. Default: 60 s. */
  timeout?: Duration
  /** Takes the API server's warnings, and the client's own. Default: `createLogger()`. */
  log?: Logger
  clock?: Clock
  random?: Random
}

/** A client with connections of its own. Idle ones do not keep the process alive. */
export interface ConnectedClient extends Api.Client {
  /**
   * The lines of a pod's log from its start, and then each new one until its container ends. It throws if nothing
   * comes for its `timeout`, which by default is an hour.
   */
  followLogs(
    pod: ObjectRef,
    options?: Pick<Api.LogOptions, 'container' | 'signal' | 'timeout'>,
  ): AsyncIterable<string>
  /** Ends every request and watch. */
  close(): Promise<void>
}

/**
 * Makes a client from a kubeconfig, or from the pod's own credentials.
 *
 * @example
 * const client = createClient()
 * const pods = await client.list(Pod, { namespace: 'shop', selector: { tier: 'web' } })
 */
export function createClient(options: ClientOptions = {}): ConnectedClient {
  const { kubeconfig, kubeconfigText, context } = options
  // A misspelt option must not lead to the default cluster. A test cluster, which has other fields, may be passed whole.
  if (!kubeconfig) refuseUnknownOptions('createClient', options, clientOptionNames)
  if (!('kubeconfigText' in options)) return new HttpClient(findClusterConfig(options), options)
  if (kubeconfig) throw new UsageError('createClient takes kubeconfig or kubeconfigText. Give only one.')
  // Text that turns out to be missing must not lead to our own cluster.
  return new HttpClient(clusterConfigIn(kubeconfigText ?? '', context), options)
}

const clientOptionNames = [
  'kubeconfig',
  'kubeconfigText',
  'context',
  'namespace',
  'fieldManager',
  'timeout',
  'log',
  'clock',
  'random',
]

type Target = Pick<Call, 'method' | 'path' | 'kind' | 'body' | 'contentType' | 'urgent'>
type Defaults = Pick<ClientOptions, 'namespace' | 'fieldManager' | 'timeout'>

/** The client, over any `Send`. */
export class ApiClient implements ConnectedClient {
  readonly namespace: string
  readonly #transport: Transport
  readonly #dryRunTransport: Transport
  readonly #defaults: Defaults
  readonly #timeoutMs: number

  constructor(transport: Transport, defaults: Defaults = {}) {
    this.namespace = defaults.namespace ?? transport.server.namespace
    this.#transport = transport
    this.#dryRunTransport = transport.through(dryRun)
    this.#defaults = defaults
    this.#timeoutMs = toMs(defaults.timeout ?? 60_000, 'timeout')
  }

  /** The same client, except that the server stores none of its writes. */
  asDryRun(): ApiClient {
    return new ApiClient(this.#dryRunTransport, this.#defaults)
  }

  async get<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    options: Api.CallOptions = {},
  ): Promise<T | undefined> {
    checkClientOptions('get', options)
    return this.#json<T>({ method: 'GET', path: this.#pathOf(kind, ref), kind }, options).catch(
      absentIfMissing,
    )
  }

  async list<T extends KubeObject>(kind: Kind<T>, options: Api.ListOptions = {}): Promise<T[]> {
    checkClientOptions('list', options)
    const items: T[] = []
    for await (const page of pagesOf<T>(
      this.#transport,
      collectionOf(kind, options),
      this.#limits(options),
    )) {
      if (page.startsOver) items.length = 0
      items.push(...page.items)
    }
    return items
  }

  watch<T extends KubeObject>(
    kind: Kind<T>,
    options: Api.WatchOptions = {},
  ): AsyncIterable<Api.WatchEvent<T>> {
    checkClientOptions('watch', options)
    const { connectionClock: clock, random } = this.#transport.world
    return new Watch<T>({
      transport: this.#transport,
      collection: collectionOf(kind, options),
      idleMs: toMs(options.timeout ?? 90_000, 'timeout'),
      signal: AbortSignal.any([this.#transport.closed, ...(options.signal ? [options.signal] : [])]),
      clock,
      random,
    })
  }

  async create<T extends KubeObject>(
    kind: Kind<T>,
    object: Manifest,
    options: Api.CreateOptions = {},
  ): Promise<T> {
    checkClientOptions('create', options)
    const path = collectionPath(kind, object.metadata.namespace || this.namespace)
    return this.#write({ method: 'POST', path, kind, body: identified(kind, object) }, options)
  }

  async update<T extends KubeObject>(kind: Kind<T>, object: T, options: Api.UpdateOptions = {}): Promise<T> {
    checkClientOptions('update', options)
    const path = this.#pathOf(kind, object, options.subresource)
    return this.#write({ method: 'PUT', path, kind, body: identified(kind, object) }, options)
  }

  async patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    body: MergePatch<T> | Api.JsonPatchStep[],
    options: Api.PatchOptions = {},
  ): Promise<T> {
    checkClientOptions('patch', options)
    const type = isList(body) ? 'json' : options.strategic ? 'strategic-merge' : 'merge'
    const path = this.#pathOf(kind, ref, options.subresource)
    return this.#write(
      { method: 'PATCH', path, kind, body, contentType: `application/${type}-patch+json` },
      options,
    )
  }

  async apply<T extends KubeObject>(
    kind: Kind<T>,
    object: Manifest,
    options: Api.ApplyOptions = {},
  ): Promise<T> {
    checkClientOptions('apply', options)
    const { name, namespace } = object.metadata
    const path = objectPath(kind, namespace || this.namespace, name, options.subresource)
    const body = identified(kind, withoutManagedFields(object))
    const contentType = 'application/apply-patch+yaml'
    return this.#write({ method: 'PATCH', path, kind, body, contentType }, options, {
      force: options.force,
      // An apply with an unknown field is refused in any case, and by default the server would parse it twice.
      fieldValidation: 'Ignore',
    })
  }

  async delete<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    options: Api.DeleteOptions = {},
  ): Promise<T | undefined> {
    checkClientOptions('delete', options)
    const { uid = uidOf(ref), resourceVersion, propagation = 'Background', gracePeriodSeconds } = options
    const body = {
      propagationPolicy: propagation,
      gracePeriodSeconds,
      preconditions: { uid, resourceVersion },
    }
    try {
      const path = this.#pathOf(kind, ref)
      const response = await this.#json<T>({ method: 'DELETE', path, kind, body }, options)
      return response.kind === kind.kind && response.metadata.deletionTimestamp && !isGone(response)
        ? response
        : undefined
    } catch (error) {
      // The name has passed to another object, so ours is gone.
      if (hasReason(error, 'Conflict') && /UID in (the )?precondition/.test(error.message)) return undefined
      return absentIfMissing(error)
    }
  }

  async logs(pod: ObjectRef, options: Api.LogOptions = {}): Promise<string> {
    checkClientOptions('logs', options)
    const { container, tailLines, previous, timestamps, limitBytes = 64 * 2 ** 20 } = options
    const path = withQuery(this.#pathOf(Pod, pod, 'log'), {
      container,
      tailLines,
      previous,
      timestamps,
      limitBytes,
    })
    return this.#text({ method: 'GET', path }, options)
  }

  followLogs(pod: ObjectRef, options: Api.LogOptions = {}): AsyncIterable<string> {
    checkClientOptions('followLogs', options)
    const { container, signal, timeout = '1h' } = options
    const path = withQuery(this.#pathOf(Pod, pod, 'log'), { container, follow: true })
    return this.#transport.lines(
      { method: 'GET', path, accept: '*/*', ...this.#limits({ signal, timeout }) },
      { isText: true },
    )
  }

  /** Reads a path that belongs to no kind, such as `/version`. It never waits behind other requests. */
  read<T>(path: string, options: Api.CallOptions = {}): Promise<T> {
    return this.#json({ method: 'GET', path, urgent: true }, options)
  }

  /** As {@link read}, for a response that is not JSON. */
  readText(path: string, options: Api.CallOptions = {}): Promise<string> {
    return this.#text({ method: 'GET', path, urgent: true }, options)
  }

  close(): Promise<void> {
    this.#transport.close()
    return Promise.resolve()
  }

  #pathOf(kind: Kind, ref: ObjectRef, subresource?: string): string {
    const { namespace, name } = addressOf(kind, ref, this.namespace)
    return objectPath(kind, namespace, name, subresource)
  }

  #limits({ signal, timeout }: Api.CallOptions): Pick<Call, 'signal' | 'timeoutMs'> {
    return { signal, timeoutMs: timeout === undefined ? this.#timeoutMs : toMs(timeout, 'timeout') }
  }

  #write<T>(
    { method, path, kind, body, contentType }: Target,
    options: Api.CreateOptions,
    more?: Query,
  ): Promise<T> {
    const fieldManager = options.fieldManager ?? this.#defaults.fieldManager ?? 'evenkeel'
    const query = { fieldManager, fieldValidation: options.fieldValidation, ...more }
    return this.#json({ method, path: withQuery(path, query), kind, body, contentType }, options)
  }

  async #text(call: Target, options: Api.CallOptions): Promise<string> {
    return (await this.#transport.send({ ...call, accept: '*/*', ...this.#limits(options) })).body
  }

  async #json<T>(
    { method, path, kind, body, contentType, urgent }: Target,
    options: Api.WriteOptions,
  ): Promise<T> {
    const { signal, timeoutMs } = this.#limits(options)
    const transport = options.dryRun ? this.#dryRunTransport : this.#transport
    const response = await transport.sendInBatch({
      method,
      path,
      kind,
      body,
      contentType,
      urgent,
      signal,
      timeoutMs,
    })
    try {
      return parseJson(response.body) as T
    } catch {
      const { origin, host } = transport.server.url
      const message = `${origin} did not respond in JSON. Check that it is an API server.`
      throw Object.assign(new ApiError({ reason: 'Unreachable', message }), { host })
    }
  }
}

/** A client with connections of its own. */
export class HttpClient extends ApiClient {
  readonly #disconnect: () => Promise<void>

  constructor(config: ClusterConfig, options: ClientOptions = {}) {
    const { log, clock, random } = options
    const { world, server } = connect(config, { connectionClock: clock, random })
    const warnings = new Warnings(log ? withSizeLimit(log) : createLogger())
    super(new Transport({ ...world, send: traced(world.send, server.url) }, server, { warnings }), options)
    this.#disconnect = server.close
  }

  override async close(): Promise<void> {
    await super.close()
    await this.#disconnect()
  }
}

// A spread that adds fields gives each result a shape of its own in V8, which slows all that reads it.
const identified = ({ apiVersion, kind }: Kind, object: Manifest): Manifest =>
  Object.assign({}, object, { apiVersion, kind })

function collectionOf(
  kind: Kind,
  { namespace, selector, fieldSelector, metadataOnly }: Api.WatchOptions,
): Collection {
  const query = { labelSelector: compileSelector(selector).text, fieldSelector }
  return { kind, path: collectionPath(kind, namespace), query, metadataOnly }
}

export function uidOf(ref: ObjectRef): string | undefined {
  const uid = typeof ref === 'string' ? undefined : fieldOf('metadata' in ref ? ref.metadata : ref, 'uid')
  return typeof uid === 'string' ? uid : undefined
}

/** Whether a 404 is about the kind, which the server does not serve, and not about one object. */
export const isUnserved = (error: unknown): boolean =>
  hasReason(error, 'NotFound') && unknownPath.test(error.message)

function absentIfMissing(error: unknown): undefined {
  if (hasReason(error, 'NotFound') && !isUnserved(error)) return undefined
  throw error
}

/** Whether the response to a write shows an object that the write itself removed. */
export function isGone(object: KubeObject): boolean {
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers } = object.metadata
  if (!deletionTimestamp || deletionGracePeriodSeconds || finalizers?.length) return false
  // A namespace keeps finalizers in its spec too.
  const spec = fieldOf(object, 'spec')
  return !(
    object.kind === 'Namespace' &&
    isFields(spec) &&
    isList(spec.finalizers) &&
    spec.finalizers.length > 0
  )
}
