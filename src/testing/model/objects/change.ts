// The first step of a write: what the request asks the object to be, and who then owns its fields.
import { ApiError } from '../../../failure/api-error.js'
import { clone, isFields, merge, valueAt, type Fields } from '../../../kube/json.js'
import { Decoder } from './built-in/decode.js'
import { Pruner } from './custom/prune.js'
import { emptyPartsOf, withEmptyParts } from './empty-parts.js'
import { badRequest, DecodingError, invalid, Problems, quoted, serverError } from './errors.js'
import { jsonPatched } from './json-patch.js'
import { rewritten, type Entry } from './managed-fields/entries.js'
import { FieldManager, RemovedVersionError } from './managed-fields/field-manager.js'
import { withDistinctOwners } from './metadata.js'
import { shapeOf } from './resource-types.js'
import { shared, withField, withValueAt } from './sharing.js'
import { strategicallyMerged } from './strategic-merge.js'
import { ignoredFields } from './strategies.js'
import { NotModelled, type Change, type ResourceType, type Stored, type WriteContext } from './types.js'

interface Decoded {
  object: Stored
  /** The paths of its empty parts. */
  empty: string[]
}

/** Decodes the body, or applies it as a patch. `current` is in `type`'s version. The result is not validated yet. */
export function changed(
  type: ResourceType,
  current: Stored | undefined,
  change: Change,
  context: WriteContext,
): Stored {
  const subresource = change.subresource || undefined
  const manager = new FieldManager(type, subresource, ignoredFields(type, subresource), context)
  const write = change.verb === 'apply' ? applied : updated
  const { object, empty } = write(type, current, change, manager, context)
  return withEmptyParts(current ? shared(object, current) : object, empty)
}

function updated(
  type: ResourceType,
  current: Stored | undefined,
  change: Change,
  manager: FieldManager,
  context: WriteContext,
): Decoded {
  const body = clone(change.body)
  const given = change.verb === 'patch' && current ? patched(type, current, body, change.contentType) : body
  const { object, empty } = decodedRequest(type, given, current, change, context)
  const inPlace = placed(type, change.verb === 'patch' ? object : withDistinctOwners(object), change)
  // In an update that creates, the uid is a precondition.
  const uid = change.verb === 'update' ? inPlace.metadata.uid : undefined
  const next = current ? shared(inPlace, current) : withoutSystemFields(inPlace, uid)
  const stored = current?.metadata.managedFields
  const { managedFields } = next.metadata
  // An empty list clears the entries, but that of a custom resource is dropped before it is seen.
  const isCleared = !type.custom && empty.includes('metadata.managedFields')
  const own = isCleared
    ? []
    : managedFields && managedFields !== stored
      ? rewritten(managedFields)
      : undefined
  const entries = (change.subresource ? undefined : own) ?? stored ?? []
  // An object that has lost its entries gets none until it is applied.
  if (current && entries.length === 0) return { object: withEntries(next, []), empty }
  try {
    const owners = manager.update(
      current ?? emptyObject(type),
      withEmptyLists(next, empty),
      entries,
      change.fieldManager,
    )
    return { object: withEntries(next, owners), empty }
  } catch (error) {
    if (error instanceof DecodingError || error instanceof RemovedVersionError)
      return { object: withEntries(next, []), empty }
    throw error
  }
}

/** An empty list that is stored as null is still another value for the one who wrote it. */
function withEmptyLists(object: Stored, empty: string[]): Stored {
  const paths = empty.map((path) => path.split('.')).filter((path) => valueAt(object, path) === null)
  return paths.reduce((result, path) => withValueAt(result, path, []), object)
}

/** Refuses a patch of a sort that the type does not take. */
export function checkPatchType({ custom }: ResourceType, contentType = ''): void {
  const sorts = [
    'json-patch+json',
    'merge-patch+json',
    ...(custom ? [] : ['strategic-merge-patch+json']),
    'apply-patch+yaml',
  ]
  const accepted = sorts.map((sort) => `application/${sort}`)
  if (accepted.some((each) => contentType.startsWith(each))) return
  const message = `the body of the request was in an unknown format - accepted media types include: ${accepted.join(', ')}`
  throw new ApiError({ code: 415, message })
}

function patched(type: ResourceType, current: Stored, patch: unknown, contentType = ''): unknown {
  if (contentType.startsWith('application/json-patch')) return jsonPatched(current, patch)
  if (!isFields(patch))
    throw badRequest(
      'error decoding patch: json: cannot unmarshal array into Go value of type map[string]interface {}',
    )
  return contentType.includes('strategic')
    ? strategicallyMerged(current, patch, shapeOf(type))
    : merge(current, patch)
}

function applied(
  type: ResourceType,
  current: Stored | undefined,
  change: Change,
  manager: FieldManager,
): Decoded {
  const body = clone(change.body)
  if (!isFields(body)) throw badRequest('error decoding YAML: the body is not an object')
  if (body.apiVersion !== type.apiVersion || body.kind !== type.kind) {
    const [version, group = ''] = (typeof body.apiVersion === 'string' ? body.apiVersion : '')
      .split('/')
      .reverse()
    throw badRequest(
      `invalid object type: ${group}/${version}, Kind=${typeof body.kind === 'string' ? body.kind : ''}`,
    )
  }
  if (valueAt(body, ['metadata', 'managedFields'])) throw badRequest('metadata.managedFields must be nil')
  if (
    change.fieldManager === 'kubectl' &&
    current?.metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration']
  )
    throw new NotModelled('a server-side apply by kubectl after a client-side one')
  const { object, entries } = mergedByApply(type, current, body, change, manager)
  try {
    const result = decode(type, object, current, true)
    const next = placed(type, result.object, change)
    return {
      object: withEntries(current ? next : withoutSystemFields(next, next.metadata.uid), entries),
      // Only an apply stores the metadata of a custom resource as it was given.
      empty: type.custom
        ? Object.entries(object.metadata)
            .filter(([name, value]) => !(name in result.object.metadata) || holdsNull(value))
            .map(([name]) => name)
            .sort()
        : result.empty,
    }
  } catch (error) {
    if (!(error instanceof DecodingError)) throw error
    const subject = `${change.namespace ?? ''}/${change.name}; ${type.group}/${type.version}, Kind=${type.kind}`
    throw serverError(
      `failed to convert new object (${subject}) to proper version: unable to convert unstructured object to ${type.group}/${type.version}, Kind=${type.kind}: ${error.message}`,
    )
  }
}

function mergedByApply(
  type: ResourceType,
  current: Stored | undefined,
  body: Fields,
  { fieldManager, force = false }: Change,
  manager: FieldManager,
): ReturnType<FieldManager['apply']> {
  try {
    const owners = current ? (current.metadata.managedFields ?? firstOwners(type, current, manager)) : []
    return manager.apply(current ?? emptyObject(type), body, owners, fieldManager, force)
  } catch (error) {
    throw error instanceof RemovedVersionError || error instanceof DecodingError
      ? serverError(error.message)
      : error
  }
}

/** The fields of an object that has no entries belong to a manager of the server's own. */
function firstOwners(type: ResourceType, current: Stored, manager: FieldManager): Entry[] {
  try {
    return manager.update(emptyObject(type), current, [], 'before-first-apply')
  } catch (error) {
    if (!(error instanceof DecodingError)) throw error
    throw serverError(
      `failed to create manager for existing fields: failed to convert new object to smd typed: ${error.message}`,
    )
  }
}

const holdsNull = (value: unknown): boolean => isFields(value) && Object.values(value).includes(null)

function decode(
  type: ResourceType,
  value: Fields,
  known?: Stored,
  keepsNulls = false,
): Decoded & { unknown: string[] } {
  const { apiVersion, kind, custom } = type
  const whole = { apiVersion, kind, ...value, metadata: value.metadata ?? {} }
  whole.apiVersion = apiVersion
  whole.kind = kind
  if (!isFields(whole.metadata))
    throw new DecodingError('json: cannot unmarshal a scalar into Go value of type v1.ObjectMeta')
  if (custom) {
    const pruner = new Pruner(keepsNulls)
    return {
      object: pruner.object(whole, custom.schema, known, true) as Stored,
      unknown: pruner.unknown,
      empty: [],
    }
  }
  const decoder = new Decoder()
  return {
    object: decoder.struct(whole, shapeOf(type), known) as Stored,
    unknown: decoder.unknown,
    empty: decoder.empty,
  }
}

/** An object with its type's pruning and defaults, as after a webhook or on the way from storage. It is the same object if they change nothing. */
export function decoded(type: ResourceType, object: Fields): Stored {
  try {
    return withEmptyParts(shared(decode(type, object).object, object), emptyPartsOf(object))
  } catch (error) {
    throw error instanceof DecodingError ? serverError(`Internal error occurred: ${error.message}`) : error
  }
}

function decodedRequest(
  type: ResourceType,
  given: unknown,
  current: Stored | undefined,
  change: Change,
  context: WriteContext,
): Decoded {
  const refusal = (problem: string): ApiError => {
    if (change.verb !== 'patch')
      return badRequest(
        `${type.kind} in version "${type.version}" cannot be handled as a ${type.kind}: ${problem}`,
      )
    const problems = new Problems()
    problems.invalid('patch', quoted(given), problem)
    return invalid({ group: '', kind: '' }, '', problems.causes)
  }
  if (!isFields(given)) throw refusal('the body is not an object')
  if (type.custom && !given.kind) throw refusal(`Object 'Kind' is missing in '${quoted(given)}'`)
  if ((given.apiVersion || type.custom) && given.apiVersion !== type.apiVersion)
    throw badRequest(
      `the API version in the data (${String(given.apiVersion)}) does not match the expected API version (${type.apiVersion})`,
    )
  if (given.kind && given.kind !== type.kind) throw refusal(`its kind is ${quoted(given.kind)}`)
  try {
    const { object, unknown, empty } = decode(type, given, current)
    const texts = unknown.map((path) => `unknown field ${quoted(path)}`)
    if (texts.length > 0 && change.fieldValidation === 'Strict')
      throw refusal(`strict decoding error: ${texts.join(', ')}`)
    if (change.fieldValidation !== 'Ignore') for (const text of texts) context.warn(text)
    return { object, empty }
  } catch (error) {
    throw error instanceof DecodingError ? refusal(error.message) : error
  }
}

/** The object in the namespace of the request's path, whose name it must have too. */
function placed(type: ResourceType, object: Stored, { verb, namespace, name }: Change): Stored {
  const { metadata } = object
  const wanted = (type.namespaced && namespace) || undefined
  if (wanted && metadata.namespace && metadata.namespace !== wanted)
    throw badRequest('the namespace of the provided object does not match the namespace sent on the request')
  if (name && verb !== 'create' && metadata.name !== name) {
    const given = metadata.name
      ? `the name of the object (${metadata.name})`
      : `the name of the object (${name} based on URL) was undeterminable: name must be provided`
    throw badRequest(metadata.name ? `${given} does not match the name on the URL (${name})` : given)
  }
  return withField(object, 'metadata', withField(metadata, 'namespace', wanted))
}

function withoutSystemFields(object: Stored, uid?: string): Stored {
  let metadata = withField(object.metadata, 'uid', uid)
  for (const name of ['creationTimestamp', 'deletionTimestamp', 'deletionGracePeriodSeconds', 'selfLink'])
    metadata = withField(metadata, name, undefined)
  return withField(object, 'metadata', metadata)
}

const withEntries = (object: Stored, entries: Entry[]): Stored =>
  withField(
    object,
    'metadata',
    withField(object.metadata, 'managedFields', entries.length > 0 ? entries : undefined),
  )

const emptyObjects = new WeakMap<ResourceType, Stored>()

/** What a new object is compared with. That of a built-in kind has its structs already, so nobody comes to own them. */
function emptyObject(type: ResourceType): Stored {
  let empty = emptyObjects.get(type)
  if (!empty) {
    const identity = { apiVersion: type.apiVersion, kind: type.kind, metadata: {} }
    empty = (type.custom ? identity : new Decoder(false).struct(identity, shapeOf(type))) as Stored
    emptyObjects.set(type, empty)
  }
  return empty
}

/** What a mutating webhook made of an object. The server does not let it spoil the managed fields. */
export function admitted(type: ResourceType, before: Stored, after: unknown): Stored {
  if (!isFields(after)) throw serverError('Internal error occurred: the patched value is not an object')
  const object = shared(decoded(type, after), before)
  const entries = object.metadata.managedFields
  const isValid = !entries || entries === before.metadata.managedFields || rewritten(entries)?.length
  return isValid ? object : withEntries(object, before.metadata.managedFields ?? [])
}
