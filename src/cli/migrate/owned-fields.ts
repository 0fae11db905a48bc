import { stringifyJson } from '../../kube/json-text.js'
import { clone, isFields, isList, own } from '../../kube/json.js'
import type { FieldSet, KubeObject, ManagedFieldsEntry } from '../../kube/kind.js'
import type { OpenApiSchema } from '../../resource/open-api.js'
import type { Resource } from '../../resource/resource-types.js'
import { extract } from '../../runtime/managed-fields/extract.js'
import { converterFor } from '../../runtime/webhooks/conversion/convert.js'
import { fieldSchema, listMapKeys } from '../../runtime/webhooks/conversion/schema.js'
import { parts, runConverter, servedVersions } from '../../runtime/webhooks/conversion/served-version.js'

/** Gives entries of old versions the stored version's names for their fields, so that each writer keeps what it owns. */
export function fieldRenamer(resource: Resource): (object: KubeObject) => ManagedFieldsEntry[] {
  const versions = servedVersions(resource)
  const [stored] = versions
  const convert = converterFor(resource)
  return (object) =>
    (object.metadata.managedFields ?? []).map((entry) => {
      const { apiVersion = '', fieldsV1 = {} } = entry
      const version = versions.find(({ name }) => apiVersion === `${resource.group}/${name}`)
      if (!version?.up) return entry
      const old = convert(object, apiVersion)
      const renamed = { ...fieldsV1 }
      for (const part of parts) {
        const step = `f:${part}`
        const owned = fieldsV1[step]
        if (!owned || Object.keys(owned).length === 0) continue
        const converted = runConverter(
          version,
          stored,
          object.metadata,
          clone({ [part]: extract(old[part], owned) }),
        )
        renamed[step] = fieldSetOf(converted[part], fieldSchema(stored.schema, part))
      }
      return { ...entry, fieldsV1: renamed }
    })
}

function fieldSetOf(value: unknown, schema: OpenApiSchema | undefined): FieldSet {
  if (isFields(value) && schema?.['x-kubernetes-map-type'] !== 'atomic') {
    const fields = Object.entries(value).map(
      ([name, field]) => [`f:${name}`, fieldSetOf(field, fieldSchema(schema, name))] as const,
    )
    return Object.fromEntries(fields)
  }
  if (!isList(value)) return {}
  if (schema?.['x-kubernetes-list-type'] === 'set')
    return Object.fromEntries(value.map((item) => [`v:${stringifyJson(item)}`, {}]))
  const keys = listMapKeys(schema)?.sort()
  if (!keys) return {}
  const keyOf = (item: object): string =>
    stringifyJson(Object.fromEntries(keys.map((key) => [key, own(item, key)])))
  return Object.fromEntries(
    value
      .filter(isFields)
      .map((item) => [`k:${keyOf(item)}`, { '.': {}, ...fieldSetOf(item, schema?.items) }]),
  )
}
