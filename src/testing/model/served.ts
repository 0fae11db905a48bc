// Which types the server has. Those of custom resources follow from the stored CRDs, so a fork needs nothing more.
import { resourceName } from '../../kube/kind.js'
import type { CustomResourceDefinition } from '../../kube/kinds.js'
import { builtInTypes, typesOfCrd } from './objects/resource-types.js'
import type { ResourceType, Stored } from './objects/types.js'
import type { Store } from './store.js'

export const crds = 'customresourcedefinitions.apiextensions.k8s.io'

export type Crd = Stored & CustomResourceDefinition

const builtIn = new Map(builtInTypes.map((type) => [resourceName(type), [type]]))

/** The type of a built-in resource, such as `deployments.apps`. */
export function builtInType(resource: string): ResourceType {
  const type = builtIn.get(resource)?.[0]
  if (!type) throw new Error(`${resource} is not built in`)
  return type
}

export const hasCondition = (crd: Crd, type: string): boolean =>
  crd.status?.conditions?.some((each) => each.type === type && each.status === 'True') ?? false

export const crdOf = (store: Store, resource: string): Crd | undefined =>
  store.get(crds, undefined, resource) as Crd | undefined

/** The versions in which a resource is served. */
export function versionsOf(store: Store, resource: string): readonly ResourceType[] {
  const known = builtIn.get(resource)
  if (known) return known
  const crd = crdOf(store, resource)
  return crd && hasCondition(crd, 'Established') ? typesOfCrd(crd).filter(({ custom }) => custom?.served) : []
}

export const servedTypes = (store: Store): ResourceType[] => [
  ...builtInTypes,
  ...store.list(crds).flatMap(({ metadata }) => versionsOf(store, metadata.name)),
]

/** The version in which a type's objects are written. Both APIs for Events share their objects. */
export const storageTypeOf = (type: ResourceType): ResourceType =>
  type.custom?.versions.find(({ custom }) => custom?.storage) ??
  (type.group === 'events.k8s.io' ? builtInType('events') : type)
