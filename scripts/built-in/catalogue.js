// Reads the built-in kinds from a real API server. src/testing/model/objects/shapes.ts explains the notation.
import { load } from '../load.js'
import { probeZeroValues } from './zero-values.js'

/**
 * @typedef {{ $ref?: string, allOf?: Schema[], type?: string, format?: string, items?: Schema, enum?: string[], default?: unknown,
 *   properties?: Record<string, Schema>, additionalProperties?: Schema } & Record<`x-${string}`, string | string[] | undefined>} Schema
 * @typedef {{ name: string, singularName: string, kind: string, namespaced: boolean, verbs: string[], shortNames?: string[], categories?: string[] }} Resource
 * @typedef {{ apiVersion: string, kind: string, plural: string, namespaced: boolean, definition: string, verbs?: string[],
 *   shortNames?: string[], categories?: string[], subresources?: string[] }} Entry
 * @typedef {Record<string, Record<string, string>>} Definitions
 * @typedef {(method: 'GET' | 'POST' | 'DELETE', path: string, body?: object) => Promise<string>} Call
 */

const apiVersions =
  `v1 admissionregistration.k8s.io/v1 apiextensions.k8s.io/v1 apiregistration.k8s.io/v1 apps/v1
  authentication.k8s.io/v1 authorization.k8s.io/v1 autoscaling/v2 batch/v1 certificates.k8s.io/v1 coordination.k8s.io/v1
  discovery.k8s.io/v1 events.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1 networking.k8s.io/v1 node.k8s.io/v1 policy/v1
  rbac.authorization.k8s.io/v1 scheduling.k8s.io/v1 storage.k8s.io/v1`.split(/\s+/)

const usualVerbs = 'create,delete,deletecollection,get,list,patch,update,watch'

/** These have a JSON form of their own. @type {Record<string, string>} */
const scalars = {
  Quantity: 'quantity',
  IntOrString: 'intOrString',
  Time: 'time',
  MicroTime: 'microTime',
  RawExtension: 'raw',
  FieldsV1: 'raw',
  JSON: 'any',
  JSONSchemaProps: 'any',
  CustomResourceSubresourceStatus: 'any',
}

/** @param {string} apiVersion */
const pathOf = (apiVersion) => (apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`)

/** @param {string} kubeconfig */
export async function catalogueOf(kubeconfig) {
  /** @type {typeof import('../../src/kube/real-world.js')} */
  const { connect } = await load('src/kube/real-world.ts')
  /** @type {typeof import('../../src/kube/auth/kubeconfig.js')} */
  const { findClusterConfig } = await load('src/kube/auth/kubeconfig.ts')
  const { world, server } = connect(findClusterConfig({ kubeconfig }))
  /** @type {Call} */
  const call = async (method, path, body) =>
    (await world.send({ method, path, body, timeoutMs: 60_000 })).body
  try {
    /** @type {Record<string, Schema>} */
    const schemas = {}
    for (const each of apiVersions)
      Object.assign(schemas, JSON.parse(await call('GET', `/openapi/v3${pathOf(each)}`)).components.schemas)
    const writer = new DefinitionWriter(schemas)
    /** @type {Entry[]} */
    const kinds = []
    for (const apiVersion of apiVersions) {
      /** @type {Resource[]} */
      const resources = JSON.parse(await call('GET', pathOf(apiVersion))).resources
      for (const resource of resources)
        if (!resource.name.includes('/')) kinds.push(entryOf(apiVersion, resource, resources, writer))
    }
    writer.ofKind('autoscaling/v1', 'Scale')
    await probeZeroValues(call, kinds, writer.definitions)
    return { kinds, definitions: writer.definitions }
  } finally {
    await server.close()
  }
}

/**
 * @param {string} apiVersion
 * @param {Resource} resource
 * @param {Resource[]} all
 * @param {DefinitionWriter} writer
 * @returns {Entry}
 */
function entryOf(apiVersion, { name, kind, namespaced, verbs, shortNames, categories }, all, writer) {
  const subresources = all.flatMap((each) =>
    each.name.startsWith(`${name}/`) ? each.name.slice(name.length + 1) : [],
  )
  return {
    apiVersion,
    kind,
    plural: name,
    namespaced,
    definition: writer.ofKind(apiVersion, kind),
    verbs: [...verbs].sort().join() === usualVerbs ? undefined : [...verbs].sort(),
    shortNames,
    categories,
    subresources: subresources.length > 0 ? subresources : undefined,
  }
}

class DefinitionWriter {
  /** @type {Definitions} */
  definitions = {}
  /** @type {Map<string, string>} */
  #names = new Map()

  /** @param {Record<string, Schema>} schemas */
  constructor(schemas) {
    this.schemas = schemas
  }

  /** @param {string} apiVersion @param {string} kind */
  ofKind(apiVersion, kind) {
    const [version, group = ''] = apiVersion.split('/').reverse()
    const wanted = JSON.stringify([{ group, kind, version }])
    const found = Object.entries(this.schemas).find(
      ([, schema]) => JSON.stringify(schema['x-kubernetes-group-version-kind']) === wanted,
    )
    if (!found) throw new Error(`The server's OpenAPI has no ${kind} of ${apiVersion}.`)
    return this.#named(found[0])
  }

  /** A definition goes by the last part of its name, and by its package too if another came first. @param {string} full */
  #named(full) {
    const [short = '', , group] = full.split('.').reverse()
    const known = scalars[short] ?? this.#names.get(full)
    if (known) return known
    const name = short in this.definitions ? `${group}.${short}` : short
    this.#names.set(full, name)
    const schema = this.schemas[full] ?? {}
    /** @type {Record<string, string>} */
    const fields = schema['x-kubernetes-map-type'] === 'atomic' ? { '': 'atomic' } : {}
    this.definitions[name] = fields
    for (const [field, inner] of Object.entries(schema.properties ?? {})) fields[field] = this.#field(inner)
    return name
  }

  /** @param {Schema} schema @returns {string} */
  #type(schema) {
    const reference = schema.$ref ?? schema.allOf?.[0]?.$ref
    if (reference) return this.#named(reference.replace(/.*\//, ''))
    if (schema.items) return `[]${this.#type(schema.items)}`
    if (schema.additionalProperties) return `{}${this.#type(schema.additionalProperties)}`
    if (schema.type === 'integer') return schema.format ?? 'int64'
    return schema.format === 'byte' ? 'bytes' : (schema.type ?? 'any')
  }

  /** @param {Schema} schema */
  #field(schema) {
    const mergeKey = schema['x-kubernetes-patch-merge-key']
    const merges = schema['x-kubernetes-patch-strategy']?.includes('merge')
    // The server falls back on the patch strategy where a list has no type.
    const listType = schema['x-kubernetes-list-type'] ?? (merges && (mergeKey ? 'map' : 'set'))
    const values = (schema.items ?? schema).enum
    return [
      this.#type(schema),
      listType === 'map' && `keys=${schema['x-kubernetes-list-map-keys'] ?? mergeKey}`,
      listType === 'set' && 'keys=',
      schema['x-kubernetes-map-type'] === 'atomic' && 'atomic',
      merges && `merge=${mergeKey ?? ''}`,
      schema['x-kubernetes-patch-strategy'] === 'replace' && 'replace',
      values && `enum=${values}`,
      schema.default !== undefined && `default=${JSON.stringify(schema.default)}`,
    ]
      .filter(Boolean)
      .join(' ')
  }
}

/** @param {{ kinds: Entry[], definitions: Definitions }} catalogue */
export function sourceOf({ kinds, definitions }) {
  const lines = Object.entries(definitions).map(([name, fields]) => `"${name}":${JSON.stringify(fields)},`)
  return `// Written by scripts/built-in-kinds.js from the OpenAPI, discovery and answers of a Kubernetes API server.
// The names and types are Kubernetes': Copyright The Kubernetes Authors, under the Apache License, Version 2.0.

export interface CatalogueEntry {
  apiVersion: string
  kind: string
  plural: string
  namespaced: boolean
  definition: string
  verbs?: string[]
  shortNames?: string[]
  categories?: string[]
  subresources?: string[]
}

// prettier-ignore
export const kinds: CatalogueEntry[] = [
${kinds.map((kind) => `${JSON.stringify(kind)},`).join('\n')}
]

// prettier-ignore
export const definitions: Record<string, Record<string, string>> = {
${lines.join('\n')}
}
`
}
