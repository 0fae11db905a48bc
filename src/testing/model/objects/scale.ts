// The `scale` subresource: a small view of an object, whose `spec.replicas` has the owners of the object's own field.
import { isFields, valueAt } from '../../../kube/json.js'
import { compileSelector, type LabelSelector } from '../../../kube/selector.js'
import { invalid, Problems } from './errors.js'
import { isSameManager, sorted, type Entry } from './managed-fields/entries.js'
import { intersection, minus, pathsOf, union, type Paths } from './managed-fields/field-set.js'
import { scaleType } from './resource-types.js'
import { shared, withValueAt } from './sharing.js'
import type { ResourceType, Stored } from './types.js'

export { scaleType }

const stepsOf = (path: string): string[] => path.split('.').slice(1)
const replicasPath = (type: ResourceType): string => type.custom?.scale?.specReplicasPath ?? '.spec.replicas'
const inScale = pathsOf('spec.replicas')

/** The replicas, as an entry of some version names them. */
function replicasFor(type: ResourceType, { apiVersion }: Entry): Paths {
  return pathsOf(
    replicasPath(type.custom?.versions.find((each) => each.apiVersion === apiVersion) ?? type).slice(1),
  )
}

function selectorOf({ custom }: ResourceType, object: Stored): unknown {
  if (custom)
    return custom.scale?.labelSelectorPath && valueAt(object, stepsOf(custom.scale.labelSelectorPath))
  const selector = valueAt(object, ['spec', 'selector'])
  return isFields(selector) && compileSelector(selector as LabelSelector).text
}

/** An object's Scale. It has `managedFields` for the sake of a write, and a response leaves them out. */
export function scaleOf(type: ResourceType, object: Stored): Stored {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = object.metadata
  const owners = object.metadata.managedFields
    ?.filter((entry) => intersection(entry.fieldsV1, replicasFor(type, entry)))
    .map((entry) => ({ ...entry, apiVersion: scaleType.apiVersion, fieldsV1: inScale }))
  const scale = {
    apiVersion: scaleType.apiVersion,
    kind: scaleType.kind,
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion,
      creationTimestamp,
      managedFields: owners?.length ? owners : undefined,
    },
    spec: { replicas: valueAt(object, stepsOf(replicasPath(type))) || undefined },
    status: {
      replicas: valueAt(object, stepsOf(type.custom?.scale?.statusReplicasPath ?? '.status.replicas')) ?? 0,
      selector: selectorOf(type, object) || undefined,
    },
  }
  return shared(scale, { metadata: {}, spec: {}, status: {} })
}

/** An object with the replicas of a Scale that was written, and with their owners. */
export function withScale(type: ResourceType, current: Stored, scale: Stored): Stored {
  const replicas = Number(valueAt(scale, ['spec', 'replicas']) ?? 0)
  if (replicas < 0 && !type.custom) {
    const problems = new Problems()
    problems.invalid('spec.replicas', replicas, 'must be greater than or equal to 0')
    throw invalid(scaleType, scale.metadata.name, problems.causes)
  }
  const owners = new Set(
    scale.metadata.managedFields?.filter((entry) => intersection(entry.fieldsV1, inScale)),
  )
  const entries: Entry[] = []
  for (const entry of current.metadata.managedFields ?? []) {
    const owner = [...owners].find((each) => isSameManager(each, { ...entry, apiVersion: each.apiVersion }))
    const fieldsV1 = (owner ? union : minus)(entry.fieldsV1, replicasFor(type, entry))
    if (owner) owners.delete(owner)
    if (fieldsV1) entries.push({ ...entry, fieldsV1 })
  }
  for (const owner of owners) {
    // The server loses the time of an update here.
    const time = owner.operation === 'Apply' ? owner.time : undefined
    const entry = { ...owner, apiVersion: type.apiVersion, time, fieldsV1: replicasFor(type, type) }
    const index = entries.findIndex((each) => isSameManager(each, entry))
    entries.splice(index, index < 0 ? 0 : 1, entry)
  }
  const metadata = {
    ...current.metadata,
    resourceVersion: scale.metadata.resourceVersion,
    managedFields: entries.length > 0 ? sorted(entries) : undefined,
  }
  return withValueAt({ ...current, metadata }, stepsOf(replicasPath(type)), replicas)
}
