import { messageOf } from '../../base/usage-error.js'
import type { ApiStatus } from '../../failure/api-error.js'
import { canonicalJson } from '../../kube/json-text.js'
import type { Call } from './call.js'
import { convertEvent } from './objects/events.js'
import type { ResourceType, Stored, WriteContext } from './objects/types.js'
import { decoded } from './objects/write.js'
import { crdOf } from './served.js'
import { storageError } from './statuses.js'
import type { Steps } from './steps.js'
import { askWebhook } from './webhook-call.js'

const views = new WeakMap<ResourceType, WeakMap<Stored, Stored>>()

function viewsIn(type: ResourceType): WeakMap<Stored, Stored> {
  let known = views.get(type)
  if (!known) views.set(type, (known = new WeakMap()))
  return known
}

/** Saves the pruning and defaulting of an object that a write in this version has just made. */
export function noteDecoded(type: ResourceType, object: Stored): void {
  if (type.custom) viewsIn(type).set(object, object)
}

const needsWebhook = (object: Stored, type: ResourceType): boolean =>
  object.apiVersion !== type.apiVersion && type.custom?.convertsByWebhook === true

/** A stored object as a client of this version sees it. */
export function* converted(call: Call, object: Stored, type: ResourceType): Steps<Stored> {
  if (!needsWebhook(object, type)) return relabelled(object, type)
  const [result = object] = yield* convertedAll(call, [object], type)
  return result
}

export function* convertedAll(call: Call, objects: Stored[], type: ResourceType): Steps<Stored[]> {
  const foreign = objects.filter((object) => needsWebhook(object, type)).map((each) => asRead(each, type))
  const results = (foreign.length > 0 ? yield* byWebhook(call, foreign, type) : []).reverse()
  return objects.map((object) => relabelled((needsWebhook(object, type) && results.pop()) || object, type))
}

/** The CRD may have changed since the object was written, so it is pruned and defaulted again. */
function asRead(object: Stored, { custom }: ResourceType): Stored {
  const own = custom?.versions.find(({ apiVersion }) => apiVersion === object.apiVersion)
  return own ? decoded(own, object) : object
}

/** A stored object as a client of this version sees it, if that takes no webhook. */
export function relabelled(object: Stored, type: ResourceType): Stored {
  const { apiVersion, custom } = type
  const isSame = object.apiVersion === apiVersion
  if (isSame && !custom) return object
  const known = viewsIn(type)
  let view = known.get(object)
  if (!view) {
    if (!custom) view = convertEvent(object, apiVersion)
    else view = decoded(type, isSame ? object : { ...asRead(object, type), apiVersion })
    known.set(object, view)
  }
  return view
}

interface ConversionResponse {
  uid?: string
  result?: ApiStatus & { status?: string }
  convertedObjects?: Stored[]
}

function* byWebhook(call: Call, objects: Stored[], { apiVersion, kind }: ResourceType): Steps<Stored[]> {
  const { clientConfig = {} } = crdOf(call.store, call.resource)?.spec.conversion?.webhook ?? {}
  const request = { desiredAPIVersion: apiVersion, objects }
  try {
    const review = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', request }
    const response = yield* askWebhook<ConversionResponse>(call.options, { clientConfig }, review)
    const { result, convertedObjects = [] } = response
    if (result?.status !== 'Success')
      throw new Error(result?.message ?? 'response.result.status was not Success')
    return objects.map(({ metadata }, index) => {
      const next = convertedObjects[index]
      if (next?.apiVersion !== apiVersion || next.metadata.uid !== metadata.uid)
        throw new Error(`the converted object at index ${index} has another version or identity`)
      // A webhook may change no other metadata.
      const { labels, annotations } = next.metadata
      return { ...next, metadata: { ...metadata, labels, annotations } }
    })
  } catch (error) {
    throw storageError(
      `conversion webhook for ${objects[0]?.apiVersion}, Kind=${kind} failed: ${messageOf(error)}`,
    )
  }
}

class ConversionNeeded extends Error {
  constructor(
    readonly object: Stored,
    readonly type: ResourceType,
  ) {
    super('A webhook must convert this object')
  }
}

/**
 * Runs a pure function that may need objects in other versions. It cannot wait for a webhook, so it is interrupted,
 * and runs again once the answer is known.
 */
export function* withConversions<T>(call: Call, work: (convert: WriteContext['convert']) => T): Steps<T> {
  const { custom } = call.type
  if (!custom?.convertsByWebhook) return work(undefined)
  const answers = new Map<string, Stored>()
  const keyOf = (object: Stored, apiVersion: string): string => apiVersion + canonicalJson(object)
  const convert = (object: Stored, apiVersion: string): Stored => {
    const type = custom.versions.find((each) => each.apiVersion === apiVersion)
    if (!type || object.apiVersion === apiVersion) return object
    const answer = answers.get(keyOf(object, apiVersion))
    if (!answer) throw new ConversionNeeded(object, type)
    return answer
  }
  for (;;) {
    try {
      return work(convert)
    } catch (error) {
      if (!(error instanceof ConversionNeeded)) throw error
      const [answer = error.object] = yield* byWebhook(call, [error.object], error.type)
      answers.set(keyOf(error.object, error.type.apiVersion), answer)
    }
  }
}
