import { stringifyJson } from '../../kube/json-text.js'
import { isDryRun } from '../../kube/dry-run.js'
import { clone, fieldOf, isFields, type Fields } from '../../kube/json.js'
import { groupOf, keyOf, resourceName, withoutManagedFields, type KubeObject } from '../../kube/kind.js'
import { compileSelector } from '../../kube/selector.js'
import type { Request, Response, Send } from '../../kube/send.js'
import { parseRequest, resourceOf, type ProxiedRequest } from '../proxy/request.js'
import { afterApply, afterPatch, asManifest, asStored, type Stored } from './stored.js'

/** One write of a controller. */
export interface PreviewWrite {
  verb: 'create' | 'apply' | 'update' | 'patch' | 'delete'
  subresource?: 'status'
  /** The object after the write, or for a deletion before it. */
  object: KubeObject & Fields
}

/** What a request's method and path ask for. */
export const routeOf = ({ method, path, contentType }: Request): ProxiedRequest =>
  parseRequest(method, path, contentType)

export const success = (body: object = { kind: 'Status', status: 'Success' }): Response => ({
  code: 200,
  body: stringifyJson(body),
})

const failure = (code: number, reason: string, message: string): Response => ({
  code,
  body: JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason, message }),
})

export const notFound = ({ resource, name }: ProxiedRequest): Response =>
  failure(404, 'NotFound', `${resource} "${name}" not found`)

type Listener = (type: string, object: Stored) => void

/**
 * Holds objects in place of an API server. It has no defaults, validation, admission or garbage collection, permits
 * everything, and checks no precondition but those of a delete.
 */
export class MemoryServer {
  readonly writes: PreviewWrite[] = []
  /** For each resource, its objects by key. */
  readonly #objects = new Map<string, Map<string, Stored>>()
  readonly #watches = new Map<Listener, ProxiedRequest>()
  #version = 1

  /** Adds an object that was there from the start. */
  seed(plural: string, object: KubeObject): this {
    const stored = { ...object, metadata: { ...object.metadata, resourceVersion: '1' } }
    this.#objectsOf(resourceName({ plural, group: groupOf(object.apiVersion) })).set(
      keyOf(object.metadata),
      stored,
    )
    return this
  }

  readonly send: Send = async (request) => {
    const route = routeOf(request)
    const { verb, resource, subresource } = route
    if (!resource && request.path.startsWith('/apis/')) return success({ resources: [] })
    if (!resource || subresource === 'log') return { code: 200, body: '' }
    if (resource === 'selfsubjectaccessreviews') return success({ status: { allowed: true } })
    if (verb === 'watch') return this.#watch(route, request)
    if (verb === 'list')
      return success({ items: this.#list(route), metadata: { resourceVersion: `${this.#version}` } })
    if (verb === 'delete' || verb === 'deletecollection') return this.#delete(route, request)
    if (verb !== 'get') return this.#write(verb, route, request)
    const object = this.#find(route)
    return object ? success(object) : notFound(route)
  }

  #objectsOf(resource: string): Map<string, Stored> {
    const objects = this.#objects.get(resource) ?? new Map<string, Stored>()
    this.#objects.set(resource, objects)
    return objects
  }

  #find(route: ProxiedRequest): Stored | undefined {
    return this.#objectsOf(resourceOf(route)).get(keyOf(route))
  }

  #list(route: ProxiedRequest): Stored[] {
    return [...this.#objectsOf(resourceOf(route)).values()].filter((object) => selects(route, object))
  }

  /** Always starts with a streaming list, and ends only when the signal aborts. */
  async #watch(route: ProxiedRequest, { onChunk, signal }: Request): Promise<Response> {
    const emit = (type: string, object: object): void =>
      void onChunk?.(Buffer.from(`${stringifyJson({ type, object })}\n`))
    for (const object of this.#list(route)) emit('ADDED', object)
    const annotations = { 'k8s.io/initial-events-end': 'true' }
    emit('BOOKMARK', { metadata: { resourceVersion: `${this.#version}`, annotations } })
    this.#watches.set(emit, route)
    await new Promise((resolve) => signal?.addEventListener('abort', resolve))
    this.#watches.delete(emit)
    throw signal?.reason
  }

  #write(verb: Exclude<PreviewWrite['verb'], 'delete'>, given: ProxiedRequest, request: Request): Response {
    const body = clone(request.body)
    const manifest = asManifest(body)
    const name = given.name || (manifest.metadata.name ?? `${manifest.metadata.generateName}${this.#version}`)
    const route = { ...given, name }
    const current = this.#find(route)
    const subresource = route.subresource === 'status' ? 'status' : undefined
    if (verb === 'create' && current)
      return failure(409, 'AlreadyExists', `${route.resource} "${name}" already exists`)
    if ((verb === 'update' || verb === 'patch') && !current) return notFound(route)

    const changed =
      verb === 'apply'
        ? afterApply(current, manifest, { fieldManager: route.query.fieldManager, subresource })
        : verb === 'patch' && current
          ? afterPatch(current, body)
          : manifest
    const { apiVersion = '', kind = '' } = current ?? manifest
    const namespace = route.namespace || undefined
    const metadata = { ...changed.metadata, name, namespace, resourceVersion: `${++this.#version}` }
    const next = clone(asStored({ ...changed, apiVersion, kind, metadata }, current))
    if (isDryRun(request)) return success(next)
    this.#objectsOf(resourceOf(route)).set(keyOf(route), next)
    this.writes.push({ verb, ...(subresource && { subresource }), object: clone(withoutManagedFields(next)) })
    this.#announce(route, current, next)
    return success(next)
  }

  #delete(route: ProxiedRequest, request: Request): Response {
    const object = this.#find(route)
    if (!object) return notFound(route)
    const preconditions = fieldOf(request.body ?? {}, 'preconditions')
    const { uid, resourceVersion } = isFields(preconditions) ? preconditions : {}
    if (uid && uid !== object.metadata.uid)
      return failure(409, 'Conflict', 'The UID in the precondition has passed')
    if (resourceVersion && resourceVersion !== object.metadata.resourceVersion)
      return failure(409, 'Conflict', 'The ResourceVersion in the precondition has passed')
    if (isDryRun(request)) return success()
    this.#objectsOf(resourceOf(route)).delete(keyOf(route))
    this.writes.push({ verb: 'delete', object: withoutManagedFields(object) })
    this.#announce(route, {
      ...object,
      metadata: { ...object.metadata, resourceVersion: `${++this.#version}` },
    })
    return success()
  }

  #announce(route: ProxiedRequest, before: Stored | undefined, after?: Stored): void {
    for (const [emit, watch] of this.#watches) {
      if (resourceOf(watch) !== resourceOf(route)) continue
      const wasSelected = before && selects(watch, before)
      if (after && selects(watch, after)) emit(wasSelected ? 'MODIFIED' : 'ADDED', after)
      else if (wasSelected) emit('DELETED', after ?? before)
    }
  }
}

const selects = ({ namespace, query }: ProxiedRequest, { metadata }: Stored): boolean =>
  (!namespace || metadata.namespace === namespace) &&
  compileSelector(query.labelSelector).matches(metadata.labels)
