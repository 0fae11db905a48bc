// From a request to the code that carries it out.
import { resourceName, withoutManagedFields } from '../../kube/kind.js'
import type { Request, Response } from '../../kube/send.js'
import type { Call, User } from './call.js'
import { converted } from './conversion.js'
import { remove, removeCollection } from './deletion.js'
import { byPriority, describeServer } from './discovery.js'
import { respondWith } from './encoding.js'
import { scaleOf } from './objects/scale.js'
import { NotModelled, type ResourceType } from './objects/types.js'
import type { ModelOptions } from './options.js'
import { bind, evict, readLog } from './pods.js'
import { accessOf, authorize, isPrivileged } from './rbac.js'
import { get, list, target } from './read.js'
import { review } from './reviews.js'
import { routeOf, type Route } from './route.js'
import { crdOf, storageTypeOf, versionsOf } from './served.js'
import { methodNotAllowed, notFound, unknownPath } from './statuses.js'
import { awaited, type Steps } from './steps.js'
import type { Store } from './store.js'
import { requestToken } from './token.js'
import { watch } from './watch.js'
import { write } from './write.js'

/** A real server has these too. */
const unmodelledVersions = ['autoscaling/v1', 'resource.k8s.io/v1']

export function* handle(store: Store, options: ModelOptions, user: User, request: Request): Steps<Response> {
  const route = routeOf(request)
  if (!isPrivileged(user)) authorize(store, user, accessOf(route))
  if (!route.resource) return describeServer(store, route)
  const type = typeOf(store, route)
  const call: Call = {
    store,
    options,
    request,
    route,
    user,
    type,
    resource: resourceName(storageTypeOf(type)),
  }
  if (type.custom) warnIfDeprecated(call)
  return yield* route.subresource ? onSubresource(call) : onResource(call)
}

function typeOf(store: Store, { group, version, resource, namespace, name, verb }: Route): ResourceType {
  const type = versionsOf(store, resourceName({ group, plural: resource })).find(
    (each) => each.version === version,
  )
  if (!type && unmodelledVersions.includes(`${group}/${version}`))
    throw new NotModelled(`the API ${group}/${version}`)
  if (!type || (namespace && !type.namespaced)) throw unknownPath()
  if (type.namespaced && !namespace && verb !== 'list' && verb !== 'watch')
    throw name ? unknownPath() : methodNotAllowed()
  return type
}

function warnIfDeprecated({ store, resource, type, request }: Call): void {
  const versions = crdOf(store, resource)?.spec.versions ?? []
  const version = versions.find(({ name }) => name === type.version)
  if (!version?.deprecated) return
  const [best] = versions
    .filter(({ name, served, deprecated }) => served && !deprecated && byPriority(name, type.version) < 0)
    .sort((a, b) => byPriority(a.name, b.name))
  const advice = best ? `; use ${type.group}/${best.name} ${type.kind}` : ''
  request.onWarning?.(version.deprecationWarning ?? `${type.apiVersion} ${type.kind} is deprecated${advice}`)
}

function* onResource(call: Call): Steps<Response> {
  const { verb, name } = call.route
  const { verbs } = call.type
  const isWrite = verb === 'create' || verb === 'update' || verb === 'patch' || verb === 'apply'
  if (
    !verbs.includes(verb === 'apply' ? 'patch' : verb) ||
    (isWrite && (verb === 'create') !== (name === ''))
  )
    throw methodNotAllowed()
  if (call.resource === 'bindings') return bind(call)
  if (!verbs.includes('get')) return review(call)
  if (isWrite) return yield* write(call, verb)
  if (verb === 'get') return yield* get(call)
  if (verb === 'list') return yield* list(call)
  if (verb === 'watch') return yield* awaited(watch(call))
  return yield* verb === 'delete' ? remove(call) : removeCollection(call)
}

function* onSubresource(call: Call): Steps<Response> {
  const { type, route } = call
  const { verb, subresource } = route
  if (!type.subresources.includes(subresource)) throw type.custom ? notFound(type, route.name) : unknownPath()
  switch (`${verb === 'patch' || verb === 'apply' ? 'update' : verb} ${subresource}`) {
    case 'get status':
      return yield* get(call)
    case 'get scale':
      return respondWith(
        call,
        withoutManagedFields(scaleOf(type, yield* converted(call, target(call), type))),
      )
    case 'update status':
    case 'update scale':
    case 'update finalize':
      return yield* write(call, verb === 'patch' || verb === 'apply' ? verb : 'update')
    case 'create binding':
      return bind(call)
    case 'create eviction':
      return yield* evict(call)
    case 'create token':
      return requestToken(call)
    case 'get log':
      return yield* readLog(call)
    default:
      if (['status', 'scale', 'finalize', 'binding', 'eviction', 'log'].includes(subresource))
        throw methodNotAllowed()
      throw new NotModelled(`the subresource ${type.plural}/${subresource}`)
  }
}
