// The subresources through which a request can change or delete an object.
import { resourceName, type Kind } from '../../kube/kind.js'
import { rootSchema } from '../../resource/crd.js'
import type { Resource } from '../../resource/resource-types.js'
import { isOwnResource } from '../../resource/resource.js'
import { hasConverters, versionsOf } from '../../resource/versions.js'
import type { Admission, Operation } from './admission-types.js'

export const isBuiltIn = ({ group }: Kind): boolean => !group.includes('.') || group.endsWith('.k8s.io')

export const operationsOf = ({ handlers }: Admission): readonly Operation[] =>
  handlers.operations ?? ['CREATE', 'UPDATE']

const isPod = (kind: Kind): boolean => resourceName(kind) === 'pods'

/** Each changes a part of the spec, and its request holds the whole object. */
export const specSubresources = (kind: Kind): string[] =>
  isPod(kind) ? ['ephemeralcontainers', 'resize'] : []

const otherStatuses: Record<string, string[]> = {
  namespaces: ['finalize'],
  'certificatesigningrequests.certificates.k8s.io': ['approval'],
}

/** Each is for the status, but can change labels and annotations too. That of a custom resource cannot. */
export const statusSubresources = (kind: Kind): string[] =>
  isBuiltIn(kind) && !isOwnResource(kind) ? ['status', ...(otherStatuses[resourceName(kind)] ?? [])] : []

const scalable = ['deployments.apps', 'replicasets.apps', 'statefulsets.apps', 'replicationcontrollers']

/** Only its CRD says whether someone else's custom resource can be scaled. */
export const isForeignResource = (kind: Kind): boolean => !isOwnResource(kind) && !isBuiltIn(kind)

export const mayScale = (kind: Kind): boolean =>
  isOwnResource(kind)
    ? versionsOf(kind.definition).some(({ scale }) => scale)
    : isForeignResource(kind) || scalable.includes(resourceName(kind))

/** The request of each holds only a Scale, an Eviction or a Binding, so the object itself has to be read. */
export const indirectSubresources = (
  kind: Kind,
  operations: readonly Operation[],
): ('scale' | 'eviction' | 'binding')[] => [
  ...(operations.includes('UPDATE') && mayScale(kind) ? (['scale'] as const) : []),
  ...(operations.includes('UPDATE') && isPod(kind) ? (['binding'] as const) : []),
  ...(operations.includes('DELETE') && isPod(kind) ? (['eviction'] as const) : []),
]

/** Which writes through another version would pass CEL rules of the stored one by. */
export function skippedRules(resource: Resource): { spec: boolean; status: boolean } {
  if (!hasConverters(resource.definition)) return { spec: false, status: false }
  const [stored] = versionsOf(resource.definition)
  const { properties } = rootSchema(resource, stored)
  const hasRules = (part: string): boolean =>
    Boolean(stored.rules?.length) || JSON.stringify(properties?.[part]).includes('"x-kubernetes-validations"')
  return { spec: hasRules('spec'), status: hasRules('status') }
}
