import { keyOf } from '../../kube/kind.js'
import type { Response } from '../../kube/send.js'
import type { Call } from './call.js'
import { converted, convertedAll } from './conversion.js'
import { respondWith, respondWithList } from './encoding.js'
import { Problems } from './objects/errors.js'
import type { Stored } from './objects/types.js'
import { selectionOf } from './selection.js'
import { badRequest, notFound, refusal, refuseOptions } from './statuses.js'
import type { Steps } from './steps.js'

/** The object that a call names, as it is stored. */
export function target({ store, resource, type, route }: Call): Stored {
  const object = store.get(resource, route.namespace, route.name)
  if (!object) throw notFound(type, route.name)
  return object
}

export function* get(call: Call): Steps<Response> {
  requestedRevision(call)
  return respondWith(call, yield* converted(call, target(call), call.type))
}

/** It is 0 if any will do. */
export function parseRevision(text = ''): number {
  if (/^\d*$/.test(text)) return Number(text)
  throw badRequest(`invalid resource version: ${text}`)
}

export function requestedRevision({ route, store }: Call): number {
  const revision = parseRevision(route.query.resourceVersion)
  if (revision <= store.revision) return revision
  const causes = [{ reason: 'ResourceVersionTooLarge', message: 'Too large resource version' }]
  throw refusal({
    code: 504,
    message: `Timeout: Too large resource version: ${revision}, current: ${store.revision}`,
    details: { causes, retryAfterSeconds: 1 },
  })
}

export function forbidListOption(field: string, why: string): void {
  const problems = new Problems()
  problems.forbidden(field, why)
  refuseOptions('ListOptions', problems)
}

/** Where a page starts. */
interface Position {
  revision: number
  /** The key of the last object on the page before. */
  after: string
}

export function* list(call: Call): Steps<Response> {
  const { store, route } = call
  const { labelSelector, fieldSelector, resourceVersion } = route.query
  const isSelected = selectionOf(call)
  // The watch cache, which answers for version 0, has no pages.
  const limit = (resourceVersion !== '0' && Number(route.query.limit)) || Infinity
  const { revision, after } = positionOf(call, limit)
  const rest = store
    .listAt(revision, call.resource, route.namespace)
    .filter((object) => isSelected(object) && (!after || keyOf(object.metadata) > after))
  const page = rest.slice(0, limit)
  const last = rest.length > limit ? page.at(-1) : undefined
  return respondWithList(call, yield* convertedAll(call, page, call.type), {
    resourceVersion: String(revision),
    continue: last && Buffer.from(`${revision} ${keyOf(last.metadata)}`).toString('base64url'),
    remainingItemCount: last && !labelSelector && !fieldSelector ? rest.length - limit : undefined,
  })
}

function positionOf(call: Call, limit: number): Position {
  const { store, route } = call
  const { continue: token, resourceVersion, resourceVersionMatch: match, sendInitialEvents } = route.query
  if (sendInitialEvents) forbidListOption('sendInitialEvents', 'sendInitialEvents is forbidden for list')
  if (match && !resourceVersion) {
    const why = 'resourceVersionMatch is forbidden unless resourceVersion is provided'
    forbidListOption('resourceVersionMatch', why)
  }
  const requested = requestedRevision(call)
  if (!token) {
    const isExact = requested > 0 && (match ? match === 'Exact' : limit < Infinity)
    if (isExact && requested < store.oldestRevision)
      throw refusal({ code: 410, message: 'The resourceVersion for the provided list is too old.' })
    return { revision: isExact ? requested : store.revision, after: '' }
  }
  if (requested > 0) throw badRequest('specifying resource version is not allowed when using continue')
  const [, revision, after] = /^(\d+) (.+)$/s.exec(Buffer.from(token, 'base64url').toString()) ?? []
  if (after === undefined) throw badRequest('invalid continue token: continue key is not valid')
  if (Number(revision) >= store.oldestRevision) return { revision: Number(revision), after }
  throw refusal({
    code: 410,
    message:
      'The provided continue parameter is too old to display a consistent list result. You can start a new list without the continue parameter.',
  })
}
