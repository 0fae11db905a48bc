// The `scale` subresource: a small view of an object, whose `spec.replicas` has the owners of the object's own field.
import { equal, isFields, merge, valueAt } from '../../../kube/json.js'
import { compileSelector } from '../../../kube/selector.js'
import { changed } from './change.js'
import { invalid, Problems, serverError } from './errors.js'
import { distinct, isSameManager, sorted, type Entry } from './managed-fields/entries.js'
import { intersection, minus, pathsOf, type Paths } from './managed-fields/field-set.js'
import { scaleType } from './resource-types.js'
import { shared, withValueAt } from './sharing.js'
import type { Change, ResourceType, Stored, WriteContext } from './types.js'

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
  return isFields(selector) && compileSelector(selector).text
}

/** An object's Scale. It has `managedFields` for the sake of a write, and a response leaves them out. */
export function scaleOf(type: ResourceType, object: Stored): Stored {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = object.metadata
  const owners = distinct(object.metadata.managedFields ?? [])
    .filter((entry) => intersection(entry.fieldsV1, replicasFor(type, entry)))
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
      managedFields: owners.length > 0 ? owners : undefined,
    },
    spec: { replicas: valueAt(object, stepsOf(replicasPath(type))) || undefined },
    status: {
      replicas: valueAt(object, stepsOf(type.custom?.scale?.statusReplicasPath ?? '.status.replicas')) ?? 0,
      selector: selectorOf(type, object) || undefined,
    },
  }
  return shared(scale, { metadata: {}, spec: {}, status: {} })
}

/** As `changed`, for the Scale of an object of this type. */
export function changedScale(
  type: ResourceType,
  scale: Stored,
  change: Change,
  context: WriteContext,
): Stored {
  if (!type.custom) return changed(scaleType, scale, change, context)
  if (change.verb !== 'apply') return changed(scaleType, scale, change, context)
  // For a custom resource the server fails wherever an apply makes it build a new Scale.
  const failure = (step: string) =>
    serverError(
      `failed to ${step} to proper version: request to convert CR to an invalid group/version: autoscaling/v1`,
    )
  if (!scale.metadata.managedFields)
    throw failure(
      'create manager for existing fields: failed to convert live object (/; autoscaling/v1, Kind=Scale)',
    )
  const next = changed(scaleType, scale, change, context)
  if (equal(merge(scale, change.body), scale) && next.spec === scale.spec) return next
  throw failure(`convert new object (/${scale.metadata.name}; autoscaling/v1, Kind=Scale)`)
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
  const before = current.metadata.managedFields ?? []
  const entries: Entry[] = []
  for (const entry of distinct(before)) {
    const replicas = replicasFor(type, entry)
    const owner =
      intersection(entry.fieldsV1, replicas) && [...owners].find((each) => isSameManager(each, entry))
    const fieldsV1 = owner ? entry.fieldsV1 : minus(entry.fieldsV1, replicas)
    if (owner) owners.delete(owner)
    if (fieldsV1) entries.push({ ...entry, fieldsV1 })
  }
  // An update of a Scale counts as one in another version, so it gets an entry of its own, and with no time.
  for (const owner of owners) {
    const { time } = before.find((entry) => isSameManager(entry, owner)) ?? {}
    entries.push({ ...owner, apiVersion: type.apiVersion, time, fieldsV1: replicasFor(type, type) })
  }
  const metadata = {
    ...current.metadata,
    resourceVersion: scale.metadata.resourceVersion,
    managedFields: entries.length > 0 ? sorted(entries) : undefined,
  }
  return withValueAt({ ...current, metadata }, stepsOf(replicasPath(type)), replicas)
}
