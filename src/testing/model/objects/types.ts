import type { Fields } from '../../../kube/json.js'
import type { Kind, KubeObject } from '../../../kube/kind.js'
import type { Random } from '../../../observe/clock.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'

/** An object as the server holds it. It never changes, so objects share their parts. */
export type Stored = KubeObject & Fields

/** One served version of a built-in kind or of a CRD. */
export interface ResourceType extends Kind {
  readonly singular: string
  readonly shortNames: readonly string[]
  readonly categories: readonly string[]
  readonly verbs: readonly string[]
  readonly subresources: readonly string[]
  /** The paths that a CRD offers to field selectors, such as `spec.colour`. */
  readonly selectableFields: readonly string[]
  /** Only a custom resource has these. */
  readonly custom?: CustomType
}

export interface CustomType {
  readonly schema: OpenApiSchema
  readonly served: boolean
  readonly storage: boolean
  readonly scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string }
  /** Every version of the CRD, this one included. */
  readonly versions: readonly ResourceType[]
  readonly convertsByWebhook: boolean
}

/** A request to write one object. */
export interface Change {
  verb: 'create' | 'update' | 'patch' | 'apply'
  /** Tells the three kinds of patch apart. */
  contentType?: string
  /** It is neither changed nor kept. */
  body: unknown
  /** From the request's path. The body must agree with them. */
  namespace?: string
  name?: string
  subresource?: string
  fieldManager: string
  force?: boolean
  /** `Ignore`, `Warn` or `Strict`. Default: `Warn`. */
  fieldValidation?: string
}

/** What a write needs from the server around it. */
export interface WriteContext {
  now(): number
  id(): string
  random: Random
  warn(text: string): void
  /** Leaves validation out. */
  unchecked?: boolean
  /** The stored objects of a resource. Services take addresses and ports that no other has. */
  list?(resource: string): Iterable<Stored>
  /** A custom resource in another version, by its CRD's webhook. Each manager's fields are in its own version. */
  convert?(object: Stored, apiVersion: string): Stored
}

/** The model does not know what a real server would do. The message says with what. */
export class NotModelled extends Error {
  override readonly name = 'NotModelled'
}
