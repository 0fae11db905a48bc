// The last step of a write: the kind's own rules, and validation.
import { clone, equal, valueAt } from '../../../kube/json.js'
import { checkEnums } from './built-in/checks.js'
import { shapeOf } from './resource-types.js'
import { timestamp } from './built-in/decode.js'
import { decoded } from './change.js'
import { emptyPartsOf, withEmptyParts } from './empty-parts.js'
import { invalid, Problems } from './errors.js'
import { checkMetadata, checkMetadataUpdate, withDistinctOwners } from './metadata.js'
import { shared, withField, withValueAt } from './sharing.js'
import { hasStatus, keptInStatusWrite, strategyOf } from './strategies.js'
import type { ResourceType, Stored, WriteContext } from './types.js'

/** The object to store, with the resource version of `current`. It is `current` itself if nothing changes. */
export function prepared(
  type: ResourceType,
  current: Stored | undefined,
  given: Stored,
  subresource: string | undefined,
  context: WriteContext,
): Stored {
  const next = withDistinctOwners(given)
  const strategy = strategyOf(type)
  const written = current
    ? shared(forUpdate(type, current, next, subresource, context), current)
    : forCreate(type, next, context)
  // The server compares a custom resource before it drops the empty parts.
  const looksChanged = type.custom && (subresource ? next.status === null : emptyPartsOf(next).length > 0)
  const object = current && !looksChanged ? withOldTimes(written, current) : written
  if (context.unchecked) return object
  const problems = new Problems()
  if (!current || object.metadata !== current.metadata)
    checkMetadata(object.metadata, current?.metadata, type, strategy.nameRule, problems)
  if (current) checkMetadataUpdate(object.metadata, current.metadata, problems)
  if (current && subresource === 'status') strategy.checkStatus?.(object, problems, current)
  else strategy.check?.(object, problems, current, subresource)
  if (!type.custom) checkEnums(object, current, shapeOf(type), '', problems)
  if (problems.causes.length > 0)
    throw invalid(
      type.kind === 'Event' && !type.custom ? { ...type, group: '' } : type,
      object.metadata.name ?? '',
      problems.causes,
    )
  // The server compares with what it reads, which never has these parts. So to store them is always a change.
  if (type.custom?.storage && !subresource && emptyPartsOf(next).length > 0)
    return withEmptyParts({ ...object }, emptyPartsOf(next))
  const lacking = strategy.storedWithout?.(current ? object : next, !current) ?? []
  if (lacking.length === 0) return withEmptyParts(object, [])
  const read = decoded(type, object)
  return withEmptyParts(current ? withOldTimes(shared(read, current), current) : read, lacking)
}

/** A write that would change only the times of its entries changes nothing. */
function withOldTimes(next: Stored, current: Stored): Stored {
  const [now, before] = [next.metadata.managedFields, current.metadata.managedFields]
  if (now === before || now?.length !== before?.length) return next
  const managedFields = now?.map((entry, index) => ({ ...entry, time: before?.[index]?.time }))
  return equal({ ...next, metadata: { ...next.metadata, managedFields } }, current) ? current : next
}

const nameLetters = 'bcdfghjklmnpqrstvwxz2456789'

function generatedName(prefix: string, { random }: WriteContext): string {
  let name = prefix.slice(0, 58)
  for (let count = 0; count < 5; count++)
    name += nameLetters.charAt(Math.floor(random() * nameLetters.length))
  return name
}

function forCreate(type: ResourceType, next: Stored, context: WriteContext): Stored {
  const strategy = strategyOf(type)
  const metadata = { ...next.metadata, uid: context.id(), creationTimestamp: timestamp(context.now()) }
  if (!metadata.name && metadata.generateName) metadata.name = generatedName(metadata.generateName, context)
  if (strategy.generation) metadata.generation = 1
  let object: Stored = { ...next, metadata }
  if (hasStatus(type)) object = withField(object, 'status', clone(strategy.firstStatus?.(object, context)))
  return strategy.create ? clone(strategy.create(object, context)) : object
}

function forUpdate(
  type: ResourceType,
  current: Stored,
  next: Stored,
  subresource: string | undefined,
  context: WriteContext,
): Stored {
  const strategy = strategyOf(type)
  const {
    uid,
    resourceVersion,
    generation,
    creationTimestamp,
    deletionTimestamp,
    deletionGracePeriodSeconds,
  } = current.metadata
  const metadata = {
    ...next.metadata,
    uid: next.metadata.uid ?? uid,
    resourceVersion,
    generation,
    creationTimestamp,
    deletionTimestamp: deletionTimestamp ?? next.metadata.deletionTimestamp,
    deletionGracePeriodSeconds: next.metadata.deletionGracePeriodSeconds ?? deletionGracePeriodSeconds,
  }
  let object: Stored = { ...next, metadata }
  if (subresource === 'status') {
    if (type.custom)
      return {
        ...current,
        status: next.status === null && !current.status ? undefined : next.status,
        metadata: { ...current.metadata, managedFields: metadata.managedFields },
      }
    for (const path of keptInStatusWrite(type).map((text) => text.split('.')))
      object = withValueAt(object, path, valueAt(current, path))
    return strategy.updateStatus?.(object, current) ?? object
  }
  if (hasStatus(type)) object = withField(object, 'status', current.status)
  object = strategy.update?.(object, current, context, subresource) ?? object
  if (!strategy.generation || equal(strategy.generation(object), strategy.generation(current))) return object
  return { ...object, metadata: { ...object.metadata, generation: (generation ?? 0) + 1 } }
}
