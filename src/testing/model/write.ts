// Creates, updates and patches: what the server does around the making of the object.
import type { ApiError } from '../../failure/api-error.js'
import { equal, fieldOf, isFields } from '../../kube/json.js'
import { keyOf, resourceName, withoutManagedFields } from '../../kube/kind.js'
import type { Response } from '../../kube/send.js'
import { mutated, validate } from './admission/chain.js'
import { isDryRun, type Call } from './call.js'
import { converted, noteDecoded, withConversions } from './conversion.js'
import { isReleased } from './deletion.js'
import { jsonOf, respondWith } from './encoding.js'
import { emptyPartsOf } from './objects/empty-parts.js'
import { withValueAt } from './objects/sharing.js'
import { invalid, Problems } from './objects/errors.js'
import { changedScale, scaleOf, withScale } from './objects/scale.js'
import { NotModelled, type Change, type Stored, type WriteContext } from './objects/types.js'
import { changed, checkPatchType, prepared } from './objects/write.js'
import { accessOf, authorize } from './rbac.js'
import { isOn } from './route.js'
import { storageTypeOf } from './served.js'
import { conflict, detailsOf, notFound, refusal, refuseOptions, storageError } from './statuses.js'
import type { Steps } from './steps.js'
import { withVersion } from './store.js'

/** What etcd takes in one request. */
const mostStoredBytes = 1.5 * 2 ** 20
const generateNameTries = 8
const fieldValidations = ['', 'Ignore', 'Strict', 'Warn']

/** The kinds that an update creates if they are missing. */
const createdByUpdate = /^(Lease|Event|Endpoints|LimitRange|Service|(Cluster)?Role(Binding)?|RuntimeClass)$/
/** The built-in kinds whose update must name a resourceVersion, as that of each custom resource must. */
const updatedConditionally =
  /^(Lease|PodDisruptionBudget|CustomResourceDefinition|APIService|RuntimeClass|\w+WebhookConfiguration|ValidatingAdmissionPolicy\w*|CSI\w+|VolumeAttachment)$/

export function* write(call: Call, verb: Change['verb']): Steps<Response> {
  if (verb === 'patch') checkPatchType(call.type, call.request.contentType)
  const change = changeOf(call, verb)
  const { store, resource, route, type } = call
  for (;;) {
    const stored = verb === 'create' ? undefined : store.get(resource, route.namespace, route.name)
    if (!stored && verb !== 'create') {
      const creates =
        verb === 'apply' || (verb === 'update' && !type.custom && createdByUpdate.test(type.kind))
      if (!creates || (route.subresource && resource !== 'services')) {
        // A body that cannot be decoded is refused first.
        if (verb === 'update' && route.subresource !== 'scale')
          changed(type, undefined, change, contextOf(call))
        throw notFound(type, route.name)
      }
    }
    const response = stored ? yield* update(call, change, stored) : yield* create(call, change)
    if (response) return response
  }
}

function changeOf({ request, route }: Call, verb: Change['verb']): Change {
  const { fieldManager, force, fieldValidation, dryRun } = route.query
  const kind = verb === 'create' ? 'CreateOptions' : verb === 'update' ? 'UpdateOptions' : 'PatchOptions'
  const problems = new Problems()
  if (verb === 'apply' && !fieldManager) problems.required('fieldManager', 'is required for apply patch')
  if (verb === 'patch' && force !== undefined)
    problems.forbidden('force', 'may not be specified for non-apply patch')
  if (fieldManager && Buffer.byteLength(fieldManager) > 128) problems.tooLong('fieldManager', 128)
  if (dryRun !== undefined && dryRun !== 'All') problems.unsupported('dryRun', [dryRun], ['All'])
  if (fieldValidation && !fieldValidations.includes(fieldValidation))
    problems.unsupported('fieldValidation', fieldValidation, fieldValidations)
  refuseOptions(kind, problems)
  return {
    verb,
    contentType: request.contentType,
    body: request.body,
    namespace: route.namespace || undefined,
    name: route.name || undefined,
    subresource: route.subresource || undefined,
    fieldManager: fieldManager || (request.headers?.['user-agent']?.split('/')[0] ?? 'evenkeel'),
    force: isOn(force),
    fieldValidation,
  }
}

export const contextOf = (
  { options, request, store }: Call,
  convert?: WriteContext['convert'],
): WriteContext => ({
  now: () => options.clock.now(),
  id: options.id,
  random: options.random,
  warn: (text) => request.onWarning?.(text),
  list: (resource) => store.list(resource),
  convert,
})

/** Gives no response if the request must start again, because the object appeared while a webhook was called. */
function* create(call: Call, change: Change): Steps<Response | undefined> {
  const { store, type, resource, route } = call
  const given = yield* withConversions(call, (convert) =>
    changed(type, undefined, change, contextOf(call, convert)),
  )
  const { uid, resourceVersion } = given.metadata
  if (uid && change.verb === 'apply') {
    const why = `uid mismatch: the provided object specified uid ${uid}, and no existing object was found`
    throw conflict(type, route.name, why)
  }
  if (uid && change.verb === 'update') throw uidPrecondition(call, uid, '')
  if (change.verb !== 'create') authorize(store, call.user, { ...accessOf(route), verb: 'create' })
  const admitted = yield* mutated(call, { operation: 'CREATE', object: given })
  const isTaken = ({ metadata }: Stored): Stored | undefined =>
    store.get(resource, route.namespace, metadata.name)
  let object = prepare(call, undefined, admitted)
  for (let tries = 1; !admitted.metadata.name && tries < generateNameTries && isTaken(object); tries++)
    object = prepare(call, undefined, admitted)
  yield* validate(call, { operation: 'CREATE', object })
  if (resourceVersion && change.verb === 'create' && !isDryRun(call))
    throw storageError('resourceVersion should not be set on objects to be created')
  const toStore = yield* inStorageVersion(call, object)
  const holder = isTaken(object)
  if (holder && change.verb !== 'create') return undefined
  if (holder) throw alreadyExists(call, holder)
  return respondWith(
    call,
    yield* isDryRun(call) ? converted(call, toStore, type) : commit(call, toStore),
    201,
  )
}

function* update(call: Call, change: Change, stored: Stored): Steps<Response | undefined> {
  const { store, type, resource, route } = call
  const isScale = change.subresource === 'scale'
  const current = yield* converted(call, stored, type)
  const shown = isScale ? scaleOf(type, current) : current
  const given = yield* withConversions(call, (convert) =>
    (isScale ? changedScale : changed)(type, shown, change, contextOf(call, convert)),
  )
  checkPreconditions(call, change, given, current)
  const admitted = yield* mutated(call, { operation: 'UPDATE', object: given, oldObject: shown })
  const next = isScale ? withScale(type, current, admitted) : admitted
  const object = prepare(call, current, next)
  const show = (result: Stored): Stored => (isScale ? withoutManagedFields(scaleOf(type, result)) : result)
  yield* validate(call, { operation: 'UPDATE', object: show(object), oldObject: shown })
  // A write that changes nothing still moves the object to the storage version, and stores new defaults.
  const toStore = object === stored ? stored : yield* inStorageVersion(call, object)
  if (store.get(resource, route.namespace, route.name) !== stored) return undefined
  if (isDryRun(call)) return respondWith(call, show(object))
  if (isReleased(object)) {
    store.remove(storageTypeOf(type), stored)
    return respondWith(call, show(type.custom ? object : withoutReadDefaults(object)))
  }
  if (toStore !== stored && !(object === current && equal(toStore, stored)))
    return respondWith(call, show(yield* commit(call, toStore)))
  return respondWith(call, show(object))
}

/** An object that was never stored was not read either, and so lacks the defaults that come with a read. */
const withoutReadDefaults = (object: Stored): Stored =>
  emptyPartsOf(object).reduce((result, path) => withValueAt(result, path.split('.'), undefined), object)

function prepare(call: Call, current: Stored | undefined, next: Stored): Stored {
  const context = contextOf(call)
  const attempt = (object: Stored, unchecked = false): Stored =>
    prepared(call.type, current, object, call.route.subresource || undefined, { ...context, unchecked })
  if (!call.options.isPartial) return attempt(next)
  try {
    return attempt(next)
  } catch (error) {
    if (error instanceof NotModelled || (current && !isValid(call, current))) return attempt(next, true)
    throw error
  }
}

/** Whether the server could have made this object: a create would take it, and add nothing to its spec. */
function isValid(call: Call, object: Stored): boolean {
  const context = { ...contextOf(call), id: () => object.metadata.uid, list: undefined }
  try {
    return equal(prepared(call.type, undefined, object, undefined, context).spec, object.spec)
  } catch {
    return false
  }
}

function checkPreconditions(call: Call, change: Change, given: Stored, { metadata }: Stored): void {
  const { type } = call
  const { uid, resourceVersion } = given.metadata
  if (
    (change.verb === 'update' || (change.subresource === 'scale' && !type.custom)) &&
    uid &&
    uid !== metadata.uid
  )
    throw uidPrecondition(call, uid, metadata.uid)
  if (resourceVersion && resourceVersion !== '0') {
    if (resourceVersion === metadata.resourceVersion) return
    const why = 'the object has been modified; please apply your changes to the latest version and try again'
    throw conflict(type, metadata.name, why)
  }
  if (change.subresource === 'scale' || !(type.custom ?? updatedConditionally.test(type.kind))) return
  const problems = new Problems()
  problems.invalid('metadata.resourceVersion', 0, 'must be specified for an update')
  throw invalid({ group: type.group, kind: type.plural }, metadata.name, problems.causes)
}

function uidPrecondition({ type, route }: Call, wanted: string, found: string): ApiError {
  const key = `/registry/${type.custom ? `${type.group}/` : ''}${type.plural}/${keyOf(route)}`
  const why = `Precondition failed: UID in precondition: ${wanted}, UID in object meta: ${found}`
  const storage = `StorageError: invalid object, Code: 4, Key: ${key}, ResourceVersion: 0, AdditionalErrorMsg`
  return conflict(type, route.name, `${storage}: ${why}`)
}

function alreadyExists({ type, request }: Call, { metadata: { name, deletionTimestamp } }: Stored): ApiError {
  const metadata = fieldOf(request.body ?? {}, 'metadata')
  const isGenerated = isFields(metadata) && !metadata.name
  const prefix = deletionTimestamp ? 'object is being deleted: ' : ''
  const suffix = isGenerated ? ', the server was not able to generate a unique name for the object' : ''
  return refusal({
    code: 409,
    reason: 'AlreadyExists',
    message: `${prefix}${resourceName(type)} "${name}" already exists${suffix}`,
    details: { ...detailsOf(type, name), retryAfterSeconds: isGenerated ? 1 : undefined },
  })
}

function* inStorageVersion(call: Call, object: Stored): Steps<Stored> {
  const storage = storageTypeOf(call.type)
  return storage === call.type ? object : yield* converted(call, object, storage)
}

/** Stores an object, and gives it back in the request's version. */
function* commit(call: Call, object: Stored): Steps<Stored> {
  const storage = storageTypeOf(call.type)
  // With its version set here, the text that is measured also serves the watches and the response.
  const versioned = fitting(call, withVersion(object, call.store.revision + 1))
  // A status that the write dropped gets its default when it is read.
  if (versioned.status) noteDecoded(storage, versioned)
  return yield* converted(call, call.store.put(storage, versioned), call.type)
}

/** An object that is too large for etcd is tried once more, without its `managedFields`. */
function fitting({ request, type }: Call, object: Stored): Stored {
  if (fits(type, object)) return object
  const bare = { ...object, metadata: { ...object.metadata, managedFields: undefined } }
  if (!request.contentType?.includes('apply') && fits(type, bare)) return bare
  throw storageError('etcdserver: request is too large')
}

/** Built-in kinds are stored as protobuf, in which a Secret's data is not encoded. */
function fits({ kind, custom }: Call['type'], object: Stored): boolean {
  const text = jsonOf(object)
  if (text.length * 3 < mostStoredBytes) return true
  return Buffer.byteLength(text) * (!custom && kind === 'Secret' ? 0.75 : 1) < mostStoredBytes
}
