import { dryRun, isDryRun } from '../../kube/dry-run.js'
import { parseJson } from '../../kube/json-text.js'
import { clone, difference, fieldOf, isFields, isList, merge } from '../../kube/json.js'
import { keyOf, resourceName, type Address, type KubeObject } from '../../kube/kind.js'
import { responseError } from '../../kube/response-error.js'
import type { Request, Response, Send } from '../../kube/send.js'
import { Lines } from '../../kube/transport/lines.js'
import { responseTo } from '../../testing/model/api-server.js'
import { respond } from '../../testing/model/encoding.js'
import { routeOf, type Route } from '../../testing/model/route.js'
import { notFound } from '../../testing/model/statuses.js'
import { PartialCluster } from '../../testing/preview/partial-cluster.js'

/** One object that the writes would leave different. It has no `before` if it is new, and no `after` if it is deleted. */
export interface Outcome {
  before: KubeObject | undefined
  after: KubeObject | undefined
}

/**
 * A wrapper that sends each write as a dry run and keeps the result, so that the controller sees the cluster as it
 * would be. The server knows nothing of an object that only an earlier write would make, so writes to that go to the model.
 */
export class PlannedWrites {
  /** Every request to the server goes through this, so nothing can be stored. */
  readonly #server: Send
  readonly #watched = new Map<string, KubeObject>()
  readonly #outcomes = new Map<string, Outcome & { isInModel: boolean }>()
  readonly #model = new PartialCluster()
  // Above any real one, so that the cache prefers our results.
  #version = 10n ** 18n

  constructor(send: Send) {
    this.#server = dryRun(send)
  }

  get outcomes(): Outcome[] {
    return [...this.#outcomes.values()]
  }

  readonly send: Send = async (request) => {
    const route = routeOf(request)
    if (route.verb === 'watch') return this.#watch(route, request)
    if (route.verb === 'delete') return this.#delete(route, request)
    if (request.method !== 'GET') return this.#write(route, request)
    const outcome = route.subresource ? undefined : this.#outcomes.get(idOf(route))
    if (!outcome) return this.#server(request)
    return outcome.after
      ? respond(outcome.after)
      : responseTo(notFound({ group: route.group, plural: route.resource }, route.name))
  }

  /** Keeps what the watch shows, which saves a read before each write. */
  async #watch(route: Route, request: Request): Promise<Response> {
    if (request.accept?.includes('PartialObjectMetadata')) return this.#server(request)
    const lines = new Lines(() => {})
    const keep = async (): Promise<void> => {
      for await (const line of lines) {
        const { type, object } = parseJson(line) as { type: string; object: KubeObject }
        if (type === 'ADDED' || type === 'MODIFIED') this.#watched.set(idOf(route, object.metadata), object)
      }
    }
    // The client reads the same lines, and reports one that is damaged.
    keep().catch(() => {})
    const onChunk: Request['onChunk'] = (chunk) => (void lines.write(chunk), request.onChunk?.(chunk))
    return this.#server({ ...request, onChunk }).finally(() => lines.end())
  }

  async #delete(route: Route, request: Request): Promise<Response> {
    const earlier = this.#outcomes.get(idOf(route))
    const before = earlier ? earlier.before : await this.#read(route, request)
    const send = earlier?.isInModel ? this.#model.send : this.#server
    const response = await send({ ...request, body: withVersion(request.body, 'preconditions', undefined) })
    if (response.code >= 300) return response
    if (!isDryRun(request)) {
      this.#outcomes.set(idOf(route), { before, after: undefined, isInModel: true })
      // A plan takes it that finalizers let go.
      this.#model.forget(route)
    }
    return respond({ kind: 'Status', status: 'Success' })
  }

  async #write(route: Route, request: Request): Promise<Response> {
    const earlier = this.#outcomes.get(idOf(route, { ...route, name: route.name || nameIn(request.body) }))
    const isInNewNamespace = this.#outcomes.get(`namespaces ${route.namespace}`)?.isInModel
    const isInModel = Boolean(earlier?.isInModel || isInNewNamespace)
    const send = isInModel ? this.#model.send : this.#server
    // An update must name a version, so it gets the newest.
    const stored = route.verb === 'update' ? await this.#read(route, request, send) : undefined
    const body = isList(request.body)
      ? request.body.filter((step) => !testsOurView(step))
      : withVersion(request.body, 'metadata', stored?.metadata.resourceVersion)
    const response = await send({ ...request, body })
    if (response.code >= 300 || isDryRun(request)) return response

    const result = objectIn(response)
    const before = isInModel ? earlier?.before : await this.#storedBefore(route, request, result)
    // Each dry run starts from what is stored, so the earlier ones' changes are added here.
    const after = clone(
      !isInModel && earlier && before
        ? (merge(earlier.after, difference(before, result)) as KubeObject)
        : result,
    )
    after.metadata.resourceVersion = String(++this.#version)
    this.#outcomes.set(idOf(route, result.metadata), { before, after, isInModel: isInModel || !before })
    if (!isInModel && !before) this.#keepInModel(route, after)
    return respond(after)
  }

  #keepInModel({ group, version, resource: plural, namespace }: Route, object: KubeObject): void {
    const { apiVersion, kind } = object
    const type = this.#model.serve({ group, version, apiVersion, kind, plural, namespaced: namespace !== '' })
    if (type) this.#model.seed(type, object)
  }

  /** The response to a dry run has the resourceVersion of the object that it started from, if there is one. */
  async #storedBefore(
    route: Route,
    request: Request,
    { metadata }: KubeObject,
  ): Promise<KubeObject | undefined> {
    if (!metadata.resourceVersion || route.verb === 'create') return undefined
    const known = this.#outcomes.get(idOf(route))?.before ?? this.#watched.get(idOf(route))
    return known?.metadata.resourceVersion === metadata.resourceVersion ? known : this.#read(route, request)
  }

  /** The stored object that a write is aimed at. */
  async #read(
    route: Route,
    { timeoutMs, signal }: Request,
    send = this.#server,
  ): Promise<KubeObject | undefined> {
    const path = route.subresource ? route.path.slice(0, route.path.lastIndexOf('/')) : route.path
    const response = await send({ method: 'GET', path, timeoutMs, signal })
    if (response.code === 404) return undefined
    if (response.code >= 300) throw responseError(response, { path }, Date.now())
    return objectIn(response)
  }
}

const idOf = (route: Route, address: Address = route): string =>
  `${resourceName({ group: route.group, plural: route.resource })} ${keyOf(address)}`

const objectIn = ({ body }: Response): KubeObject => parseJson(body) as KubeObject

function nameIn(body: object = {}): string {
  const metadata = fieldOf(body, 'metadata')
  return isFields(metadata) && typeof metadata.name === 'string' ? metadata.name : ''
}

/** Our versions mean nothing to the server, and the deployed controller's writes must not fail a plan. */
function withVersion(
  body: object | undefined,
  part: 'metadata' | 'preconditions',
  resourceVersion: string | undefined,
): object | undefined {
  const fields = body && fieldOf(body, part)
  return isFields(fields) ? { ...body, [part]: { ...fields, resourceVersion } } : body
}

/** The finalizers that an earlier dry run added were not stored either. */
const testsOurView = (step: unknown): boolean =>
  isFields(step) &&
  (step.path === '/metadata/resourceVersion' || (step.op === 'test' && step.path === '/metadata/finalizers'))
