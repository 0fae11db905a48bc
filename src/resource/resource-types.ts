import type { z } from 'zod'
import type { Kind, KubeObject, Manifest, ObjectMeta } from '../kube/kind.js'
import type { NamespacedObject } from '../kube/wire.js'
import type { ValidationRule } from './annotations.js'
import type { RuntimeStatus } from './conditions.js'

/** A column of `kubectl get`. */
export interface PrinterColumn {
  name: string
  /** Such as `.spec.size`. */
  jsonPath: string
  /** Default: `string`. */
  type?: 'string' | 'integer' | 'number' | 'boolean' | 'date'
  description?: string
  /** Above 0, it shows only with `-o wide`. Default: 0. */
  priority?: number
}

/** Where a resource has its numbers of replicas, as paths such as `.spec.replicas`. */
export interface ScalePaths {
  /** The wanted number, under `.spec`. */
  spec: string
  /** The present number, under `.status`. */
  status: string
  /** A label selector for its pods, as text. An autoscaler needs it. */
  selector?: string
}

/** Whether a resource's objects live in namespaces. */
export type Scope = 'Namespaced' | 'Cluster'

/** What a converter gets. During a server-side apply, `metadata` may be empty. */
export interface ConverterInput<Spec, Status> {
  metadata: Readonly<Partial<ObjectMeta>>
  spec: z.output<Spec>
  status: Partial<z.output<Status>> & RuntimeStatus
}

/** What a converter returns. A part that it leaves out is carried over as it is. */
export interface ConverterOutput<Spec, Status> {
  spec?: z.input<Spec>
  status?: Partial<z.output<Status>>
}

/** What a served version has beside its schemas. One with a schema of its own needs both converters. */
export interface VersionOptions<Spec, Status, StoredSpec, StoredStatus> {
  /** Converts from this version to the stored one. */
  up?(object: ConverterInput<Spec, Status>): ConverterOutput<StoredSpec, StoredStatus>
  /** Converts from the stored version to this one. */
  down?(object: ConverterInput<StoredSpec, StoredStatus>): ConverterOutput<Spec, Status>
  /** Warns those who use this version, with this text if it is one. Default: false. */
  deprecated?: boolean | string
  /** Default: the stored version's. */
  printerColumns?: PrinterColumn[]
  /** Default: the stored version's if the schemas are the same, and otherwise none. */
  scale?: ScalePaths
  /** Default: as for `scale`. */
  selectableFields?: string[]
  /** Default: as for `scale`. */
  rules?: ValidationRule[]
}

/** A version's own schema, or else the stored version's. */
export type SchemaOr<Own, Stored> = Own extends z.ZodType ? Own : Stored

/** The served versions, by name. `Specs` and `Statuses` are their schemas, which are inferred. */
export type Versions<Specs, Statuses, Spec, Status> = {
  [Name in keyof Specs]: { spec?: Specs[Name] } & NoInfer<
    VersionOptions<
      SchemaOr<Specs[Name], Spec>,
      SchemaOr<Statuses[Name & keyof Statuses], Status>,
      Spec,
      Status
    >
  >
} & { [Name in keyof Statuses]: { status?: Statuses[Name] } }

/** Options of `defineResource`. */
export interface ResourceOptions<
  Spec extends z.ZodType = z.ZodType,
  Status extends z.ZodObject = z.ZodObject,
  S extends Scope = Scope,
  External extends boolean = boolean,
  Specs = Record<string, z.ZodType>,
  Statuses = Record<string, z.ZodObject>,
> {
  /** A domain of yours, such as `example.com`. */
  group: string
  /** The version that is stored, and that controllers use. */
  version: string
  kind: string
  /** Default: an empty object. */
  spec?: Spec
  /** Its top-level fields are all optional, since status is written in parts. Default: none of your own. */
  status?: Status
  /** Default: `Namespaced`. */
  scope?: S
  /** Default: the English plural of the lower-case kind. */
  plural?: string
  /**
   * More versions to serve: a list of names that share the schema, or each name with its own.
   *
   * @example
   * versions: {
   *   v1alpha1: {
   *     spec: z.object({ size: z.int() }),
   *     up: ({ spec }) => ({ spec: { replicas: spec.size } }),
   *     down: ({ spec }) => ({ spec: { size: spec.replicas } }),
   *   },
   * }
   */
  versions?: string[] | Versions<Specs, Statuses, Spec, Status>
  shortNames?: string[]
  categories?: string[]
  description?: string
  /** Shown before the Ready, Reason and Age columns. */
  printerColumns?: PrinterColumn[]
  /**
   * Adds the scale subresource, for `kubectl scale` and autoscalers.
   *
   * @example
   * scale: { spec: '.spec.replicas', status: '.status.replicas', selector: '.status.selector' }
   */
  scale?: ScalePaths
  /** The fields that a field selector may name, as paths such as `.spec.colour`. */
  selectableFields?: string[]
  /** CEL rules for the whole object. A field's own go in its `.meta({ rules })`. */
  rules?: ValidationRule[]
  /** The resource is someone else's: no CRD is made, and no status is kept. Default: false. */
  external?: External
}

/** A kind made by `defineResource`. */
export interface Resource<T extends KubeObject = KubeObject, Input extends Manifest = Manifest> extends Kind<
  T,
  Input
> {
  readonly definition: ResourceOptions
}

/** The stored object of a resource. */
export type ResourceObject<Spec, Status, S extends Scope, External extends boolean> = (S extends 'Cluster'
  ? KubeObject
  : NamespacedObject) & {
  spec: Spec
  status?: External extends true
    ? Partial<Status>
    : Partial<Omit<Status, keyof RuntimeStatus>> & RuntimeStatus
}

/** A resource's object as it is written: fields with defaults may be left out. */
export type ResourceManifest<Spec> = Manifest &
  (Record<never, never> extends Spec ? { spec?: Spec } : { spec: Spec })
