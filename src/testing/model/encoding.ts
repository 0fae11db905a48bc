// The text of a response, in the form that the request accepts.
import { stringifyJson } from '../../kube/json-text.js'
import type { Response } from '../../kube/send.js'
import type { Call } from './call.js'
import type { Stored } from './objects/types.js'
import { tableOf } from './table.js'

const texts = new WeakMap<Stored, string>()

export function jsonOf(object: Stored): string {
  let text = texts.get(object)
  if (text === undefined) texts.set(object, (text = stringifyJson(object)))
  return text
}

export const respond = (body: object, code = 200): Response => ({ code, body: stringifyJson(body) })

export function formOf({ request: { accept } }: Call): 'whole' | 'metadata' | 'table' {
  if (!accept) return 'whole'
  return accept.includes('as=Table')
    ? 'table'
    : accept.includes('as=PartialObjectMetadata')
      ? 'metadata'
      : 'whole'
}

export const metadataOf = ({ metadata }: { metadata: object }): object => ({
  kind: 'PartialObjectMetadata',
  apiVersion: 'meta.k8s.io/v1',
  metadata,
})

export function objectText(call: Call, object: Stored): string {
  const form = formOf(call)
  if (form === 'whole') return jsonOf(object)
  const { resourceVersion } = object.metadata
  return stringifyJson(form === 'table' ? tableOf(call, [object], { resourceVersion }) : metadataOf(object))
}

export const respondWith = (call: Call, object: Stored, code = 200): Response => ({
  code,
  body: objectText(call, object),
})

export interface ListMeta {
  resourceVersion: string
  continue?: string
  remainingItemCount?: number
}

export function respondWithList(call: Call, objects: Stored[], metadata: ListMeta): Response {
  const form = formOf(call)
  if (form === 'table') return respond(tableOf(call, objects, metadata))
  if (form === 'metadata') {
    const items = objects.length > 0 ? objects.map(metadataOf) : null
    return respond({ kind: 'PartialObjectMetadataList', apiVersion: 'meta.k8s.io/v1', metadata, items })
  }
  const { type } = call
  const builtIn = !type.custom
  // Only the items of a custom resource's list say what they are.
  const items = objects.map((object) =>
    builtIn ? stringifyJson({ ...object, kind: undefined, apiVersion: undefined }) : jsonOf(object),
  )
  const head = JSON.stringify({
    kind: `${type.kind}List`,
    apiVersion: type.apiVersion,
    metadata: builtIn ? metadata : { ...metadata, continue: metadata.continue ?? '' },
  })
  return { code: 200, body: `${head.slice(0, -1)},"items":[${items.join(',')}]}` }
}
