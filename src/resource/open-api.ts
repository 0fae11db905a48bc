import type { z } from 'zod'
import { UsageError } from '../base/usage-error.js'
import type { ValidationRule } from './annotations.js'

/** A node of a CRD's structural schema. */
export interface OpenApiSchema {
  type?: string
  description?: string
  properties?: Record<string, OpenApiSchema>
  required?: string[]
  additionalProperties?: OpenApiSchema
  items?: OpenApiSchema
  anyOf?: OpenApiSchema[]
  enum?: unknown[]
  default?: unknown
  nullable?: boolean
  minItems?: number
  maxItems?: number
  maxLength?: number
  maxProperties?: number
  'x-kubernetes-validations'?: ValidationRule[]
  [keyword: string]: unknown
}

/** A node, with its name for messages. */
export interface Field {
  node: OpenApiSchema
  path: string
}

export function childrenOf({ node: { items, additionalProperties, properties = {} }, path }: Field): Field[] {
  if (items) return [{ node: items, path: `${path}[]` }]
  if (additionalProperties) return [{ node: additionalProperties, path: `${path}.*` }]
  return Object.entries(properties).map(([name, node]) => ({ node, path: `${path}.${name}` }))
}

/** The node for what an object or a record holds under a name. */
export const childNamed = (node: OpenApiSchema | undefined, name: string): OpenApiSchema | undefined =>
  node?.properties && Object.hasOwn(node.properties, name)
    ? node.properties[name]
    : node?.additionalProperties

/** The node at a path of named fields, such as `.spec.replicas`. */
export const nodeAt = (root: OpenApiSchema, path: string): OpenApiSchema | undefined =>
  path
    .split('.')
    .slice(1)
    .reduce<OpenApiSchema | undefined>((node, name) => node?.properties?.[name], root)

export const maximumOf = (node: OpenApiSchema): number | undefined =>
  node.maxItems ?? node.maxProperties ?? node.maxLength

/** Where in a resource a schema is used. */
export interface Place {
  /** Names the field in messages. */
  path: string
  /** The schemas around it. */
  enclosing: readonly z.core.$ZodType[]
  /** A spec is stored as zod's input, and a status as its output. */
  stored: 'input' | 'output'
  /** A CEL rule can read it. */
  underRules: boolean
  /** It may hold a default that fails its checks. */
  unchecked?: boolean
  warn(message: string): void
}

export const within = (place: Place, step: string): Place => ({ ...place, path: place.path + step })

export const preserve = 'x-kubernetes-preserve-unknown-fields'
export const intOrString = 'x-kubernetes-int-or-string'
export const validations = 'x-kubernetes-validations'

/** Without `nullable`, the server would drop a null. */
export const anyValue: Readonly<OpenApiSchema> = { [preserve]: true, nullable: true }

export const isUntyped = (node: OpenApiSchema): boolean => node.type === undefined && node[preserve] === true

export const hasRules = (node?: OpenApiSchema): boolean =>
  node !== undefined &&
  (node[validations] !== undefined ||
    [node.items, node.additionalProperties, ...Object.values(node.properties ?? {})].some(hasRules))

export function refuseField(path: string, problem: string, fix: string): never {
  throw new UsageError(`${path}: Kubernetes cannot express ${problem}. ${fix}`)
}
