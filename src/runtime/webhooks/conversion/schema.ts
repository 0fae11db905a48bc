import { isFields, isList, own, put, type Fields } from '../../../kube/json.js'
import { canonicalJson } from '../../../kube/json-text.js'
import { preserve, type OpenApiSchema } from '../../../resource/open-api.js'

export const fieldSchema = (schema: OpenApiSchema | undefined, name: string): OpenApiSchema | undefined =>
  schema?.properties && Object.hasOwn(schema.properties, name)
    ? schema.properties[name]
    : schema?.additionalProperties

export function listMapKeys(schema: OpenApiSchema | undefined): string[] | undefined {
  const keys = schema?.['x-kubernetes-list-map-keys']
  return isList(keys) ? keys.map(String) : undefined
}

/** A list's items by their `listMapKeys`, in order, if it is such a list and the keys tell its items apart. */
export function itemsByKey(
  list: unknown,
  schema: OpenApiSchema | undefined,
): Map<string, Fields> | undefined {
  const keys = listMapKeys(schema)
  if (!keys || !isList(list) || !list.every(isFields)) return undefined
  const items = new Map(list.map((item) => [canonicalJson(keys.map((key) => own(item, key))), item]))
  return items.size === list.length ? items : undefined
}

/** A copy without what the API server would drop: unknown fields, and `null` where it is not allowed. */
export function prune(value: unknown, schema: OpenApiSchema | undefined): unknown {
  if (!schema) return value
  if (isList(value)) return value.map((item) => prune(item, schema.items))
  if (!isFields(value)) return value
  const kept: Fields = {}
  for (const [name, field] of Object.entries(value)) {
    const inner = fieldSchema(schema, name)
    const isEmbedded =
      schema['x-kubernetes-embedded-resource'] && ['apiVersion', 'kind', 'metadata'].includes(name)
    if (isEmbedded) put(kept, name, field)
    else if (inner ? field !== null || inner.nullable : schema[preserve]) put(kept, name, prune(field, inner))
  }
  return kept
}
