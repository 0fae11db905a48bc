/** Points from a child to the object that owns it. */
export interface OwnerReference {
  apiVersion: string
  kind: string
  name: string
  uid: string
  controller?: boolean
  blockOwnerDeletion?: boolean
}

/** The fields that one field manager owns in an object. */
export interface ManagedFieldsEntry {
  manager?: string
  operation?: string
  apiVersion?: string
  subresource?: string
  time?: string
  fieldsV1?: FieldSet
}

/** A tree of owned fields, with keys such as `f:data`, `k:{"name":"app"}` and `v:"text"`. */
export interface FieldSet {
  [step: string]: FieldSet
}

/** The metadata of a stored object. Times are RFC 3339 text. */
export interface ObjectMeta {
  name: string
  namespace?: string
  uid: string
  resourceVersion: string
  creationTimestamp: string
  generation?: number
  generateName?: string
  labels?: Record<string, string>
  annotations?: Record<string, string>
  finalizers?: string[]
  ownerReferences?: OwnerReference[]
  deletionTimestamp?: string
  deletionGracePeriodSeconds?: number
  managedFields?: ManagedFieldsEntry[]
}

/** What every stored object has. */
export interface KubeObject {
  apiVersion: string
  kind: string
  metadata: ObjectMeta
}

/** What every object that is about to be written has. */
export interface Manifest {
  apiVersion?: string
  kind?: string
  metadata: Partial<ObjectMeta>
}

/**
 * A kind of object: where the server keeps it, the type `T` that is read and the type `Input` that is
 * written. Get one from `evenkeel/kinds` or `defineResource`.
 */
export interface Kind<T extends KubeObject = KubeObject, Input extends Manifest = Manifest> {
  readonly group: string
  readonly version: string
  readonly apiVersion: string
  readonly kind: string
  readonly plural: string
  readonly namespaced: boolean
  /** Checks a stored object against the kind's schema, and fills in defaults. Built-in kinds have none. */
  readonly parse?: (object: KubeObject) => T
  /** For the type checker alone. It is never set. */
  readonly types?: { object: T; input: Input }
}

/** The type of a kind's objects. */
export type ObjectOf<K extends Kind> = NonNullable<K['types']>['object']

/** The type that a kind's objects are written as. */
export type ManifestOf<K extends Kind> = NonNullable<K['types']>['input']

/** A name, a name with its namespace, or the object itself. */
export type ObjectRef =
  string | { namespace?: string; name: string } | { metadata: { namespace?: string; name: string } }

/** Where an object lives. Cluster-scoped objects have no namespace. */
export interface Address {
  namespace?: string
  name: string
}

export function addressOf(kind: Kind, ref: ObjectRef, defaultNamespace?: string): Address {
  const { name, namespace } = typeof ref === 'string' ? { name: ref } : 'metadata' in ref ? ref.metadata : ref
  return { name, namespace: kind.namespaced ? namespace || defaultNamespace : undefined }
}

/** `namespace/name`, or the name alone. */
export const keyOf = ({ namespace, name }: Address): string => (namespace ? `${namespace}/${name}` : name)

export function parseKey(key: string): Address {
  const slash = key.indexOf('/')
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) }
}

/** Names one version of one object. */
export const versionOf = ({ metadata }: KubeObject): string => `${metadata.uid}@${metadata.resourceVersion}`

/** The name that kubectl and RBAC use, such as `deployments.apps`. */
export const resourceName = ({ plural, group }: Pick<Kind, 'plural' | 'group'>): string =>
  group ? `${plural}.${group}` : plural

/** Names one object among those of every kind. */
export const objectId = (kind: Kind, address: Address): string => `${resourceName(kind)} ${keyOf(address)}`

export const sameKind = (a: Kind, b: Kind): boolean => a.plural === b.plural && a.apiVersion === b.apiVersion

/** Whether an object is of a kind, in any of its versions. */
export const isOfKind = <T extends KubeObject>(kind: Kind<T>, object: KubeObject): object is T =>
  object.kind === kind.kind && groupOf(object.apiVersion) === kind.group

export const controllerOf = (object: KubeObject): OwnerReference | undefined =>
  object.metadata.ownerReferences?.find((owner) => owner.controller)

export const withoutManagedFields = <T extends Manifest>(object: T): T =>
  object.metadata.managedFields
    ? { ...object, metadata: { ...object.metadata, managedFields: undefined } }
    : object

export const groupOf = (apiVersion: string): string =>
  apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')))

/** The lower-case plural that Kubernetes would guess for a kind. */
export function pluralOf(kind: string): string {
  const lower = kind.toLowerCase()
  if (/[^aeiou]y$/.test(lower)) return `${lower.slice(0, -1)}ies`
  return /(s|x|z|ch|sh)$/.test(lower) ? `${lower}es` : `${lower}s`
}

export const oldestFirst = ({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number =>
  a.creationTimestamp < b.creationTimestamp ? -1 : Number(a.creationTimestamp > b.creationTimestamp)
