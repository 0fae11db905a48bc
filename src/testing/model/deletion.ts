import { equal, valueAt } from '../../kube/json.js'
import type { ObjectMeta } from '../../kube/kind.js'
import type { Pod } from '../../kube/kinds.js'
import type { Response } from '../../kube/send.js'
import { mutated, validate } from './admission/chain.js'
import { isDryRun, type Call } from './call.js'
import { converted, convertedAll } from './conversion.js'
import { asTerminating } from './crds.js'
import { respond, respondWith, respondWithList } from './encoding.js'
import { withEmptyParts } from './objects/empty-parts.js'
import { Problems } from './objects/errors.js'
import type { Stored } from './objects/types.js'
import { target } from './read.js'
import { isOn } from './route.js'
import { selectionOf } from './selection.js'
import { crds, storageTypeOf } from './served.js'
import { conflict, detailsOf, refuseOptions } from './statuses.js'
import type { Steps } from './steps.js'
import { withVersion } from './store.js'
import { secondTime } from '../../kube/time.js'

interface DeleteOptions {
  propagationPolicy?: string | null
  orphanDependents?: boolean | null
  gracePeriodSeconds?: number | null
  preconditions?: { uid?: string | null; resourceVersion?: string | null } | null
}

const policies = ['Foreground', 'Background', 'Orphan']

/** For these the response to a removal is the object, and not a Status. */
const returnsDeleted =
  /^(Pod|PodTemplate|Service|ServiceAccount|ResourceQuota|PersistentVolume(Claim)?|StorageClass|CSIDriver|CSINode|VolumeAttachment)$/

/** Whether an object is being deleted, and nothing holds it any longer. */
export function isReleased(object: Stored): boolean {
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers } = object.metadata
  if (!deletionTimestamp || deletionGracePeriodSeconds || finalizers?.length) return false
  return !(
    object.apiVersion === 'v1' &&
    object.kind === 'Namespace' &&
    valueAt(object, ['spec', 'finalizers'])
  )
}

export function* remove(call: Call): Steps<Response> {
  const { type, route } = call
  const { object, isRemoved } = yield* deleteOne(call)
  if (!isRemoved || (!type.custom && returnsDeleted.test(type.kind))) {
    const isAccepted = !isRemoved && optionsOf(call).orphanDependents === false
    return respondWith(call, yield* converted(call, object, type), isAccepted ? 202 : 200)
  }
  const details = { ...detailsOf(type, route.name), uid: object.metadata.uid }
  return respond({ kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Success', details })
}

export function* removeCollection(call: Call): Steps<Response> {
  const { store, resource, route } = call
  const resourceVersion = String(store.revision)
  const objects = store.list(resource, route.namespace).filter(selectionOf(call))
  for (const { metadata } of objects) {
    const { name, namespace = '' } = metadata
    if (store.get(resource, namespace, name))
      yield* deleteOne({ ...call, route: { ...route, namespace, name } })
  }
  return respondWithList(call, yield* convertedAll(call, objects, call.type), { resourceVersion })
}

function optionsOf({ request, route: { query } }: Call): DeleteOptions {
  const options: DeleteOptions = request.body ?? {
    propagationPolicy: query.propagationPolicy,
    orphanDependents: query.orphanDependents === undefined ? undefined : isOn(query.orphanDependents),
    gracePeriodSeconds: query.gracePeriodSeconds === undefined ? undefined : Number(query.gracePeriodSeconds),
  }
  const policy = options.propagationPolicy
  const problems = new Problems()
  if (policy && typeof options.orphanDependents === 'boolean')
    problems.invalid(
      'propagationPolicy',
      policy,
      'orphanDependents and deletionPropagation cannot be both set',
    )
  if (policy && !policies.includes(policy))
    problems.unsupported('propagationPolicy', policy, [...policies, 'nil'])
  refuseOptions('DeleteOptions', problems)
  return options
}

/** Deletes the object that the call names. The result is in the version in which it is stored. */
export function* deleteOne(call: Call): Steps<{ object: Stored; isRemoved: boolean }> {
  const { store, type } = call
  const options = optionsOf(call)
  let stored: Stored
  do {
    stored = target(call)
    checkPreconditions(call, stored, options)
    const oldObject = yield* converted(call, stored, type)
    yield* mutated(call, { operation: 'DELETE', oldObject })
    yield* validate(call, { operation: 'DELETE', oldObject })
  } while (stored !== target(call))

  const marked = markedAsDeleted(call, stored, options)
  const isRemoved = !marked.metadata.deletionTimestamp || isReleased(marked)
  if (isDryRun(call)) return { object: marked, isRemoved }
  const storage = storageTypeOf(type)
  // An object that goes at once is written first only to show a pod's or a namespace's deletion.
  const isWritten = isRemoved ? !equal(deletionOf(marked), deletionOf(stored)) : !equal(marked, stored)
  const object = isWritten ? store.put(storage, withEmptyParts(marked, [])) : stored
  if (!isRemoved) return { object, isRemoved }
  const revision = store.revision + 1
  store.remove(storage, object)
  return { object: withVersion(object, revision), isRemoved }
}

const deletionOf = ({ metadata }: Stored) => [metadata.deletionTimestamp, metadata.deletionGracePeriodSeconds]

function checkPreconditions({ type, resource }: Call, { metadata }: Stored, options: DeleteOptions): void {
  const check = (field: string, wanted: string | null | undefined, found: string, cause: string): void => {
    if (typeof wanted !== 'string' || wanted === found) return
    if (resource === 'namespaces' || resource === crds) {
      const why = `Precondition failed: ${field} in precondition: ${wanted}, ${field} in object meta: ${found}`
      throw conflict(type, metadata.name, why)
    }
    const why = `the ${field} in the precondition (${wanted}) does not match the ${field} in record (${found}). The object might have been ${cause}`
    throw conflict({ group: type.group, plural: type.kind }, metadata.name, why)
  }
  check('UID', options.preconditions?.uid, metadata.uid, 'deleted and then recreated')
  check('ResourceVersion', options.preconditions?.resourceVersion, metadata.resourceVersion, 'modified')
}

const withMetadata = (object: Stored, changes: Partial<ObjectMeta>): Stored => ({
  ...object,
  metadata: { ...object.metadata, ...changes },
})

/** What is stored before the object goes, or while it waits. It has no `deletionTimestamp` if it goes at once. */
function markedAsDeleted(call: Call, object: Stored, options: DeleteOptions): Stored {
  const { resource } = call
  const now = call.options.clock.now()
  const { deletionTimestamp, deletionGracePeriodSeconds, generation } = object.metadata
  if (resource === crds && !deletionTimestamp) return asTerminating(object, now)
  const finalizers = finalizersFor(call, object, options)
  if (resource === 'namespaces') {
    if (deletionTimestamp) return object
    const marked = withMetadata(object, { deletionTimestamp: secondTime(now), finalizers })
    return { ...marked, status: { ...(object.status ?? {}), phase: 'Terminating' } }
  }
  if (deletionTimestamp && deletionGracePeriodSeconds) {
    const shorter = options.gracePeriodSeconds ?? Infinity
    if (shorter >= deletionGracePeriodSeconds) return object
    const seconds = shorter < 0 ? 1 : shorter
    const end = Math.max(now, Date.parse(deletionTimestamp) + (seconds - deletionGracePeriodSeconds) * 1000)
    return withMetadata(object, {
      deletionTimestamp: secondTime(end),
      deletionGracePeriodSeconds: seconds,
      finalizers,
    })
  }
  const isGraceful = resource === 'pods' && !deletionTimestamp
  if (deletionTimestamp || !(isGraceful || finalizers)) return withMetadata(object, { finalizers })
  const seconds = isGraceful ? gracePeriodOf(object as Stored & Pod, options) : 0
  return withMetadata(object, {
    deletionTimestamp: secondTime(now + seconds * 1000),
    deletionGracePeriodSeconds: seconds,
    generation: generation && generation + 1,
    finalizers,
  })
}

function gracePeriodOf({ spec, status }: Pod, options: DeleteOptions): number {
  if (!spec?.nodeName || status?.phase === 'Succeeded' || status?.phase === 'Failed') return 0
  const seconds = options.gracePeriodSeconds ?? spec.terminationGracePeriodSeconds ?? 0
  return seconds < 0 ? 1 : seconds
}

const finalizerOfPolicy: Record<string, string> = { Orphan: 'orphan', Foreground: 'foregroundDeletion' }

/** The garbage collector's finalizers follow the request, or else stay, or else follow the kind's default. */
function finalizersFor(call: Call, { metadata }: Stored, options: DeleteOptions): string[] | undefined {
  const { resource, request } = call
  const { finalizers = [] } = metadata
  const { orphanDependents, propagationPolicy } = options
  const policy =
    typeof orphanDependents === 'boolean' ? (orphanDependents ? 'Orphan' : 'Background') : propagationPolicy
  const isCollectors = (name: string): boolean => name === 'orphan' || name === 'foregroundDeletion'
  const orphansByDefault = resource === 'jobs.batch' || resource === 'replicationcontrollers'
  if (resource === 'jobs.batch' && !policy) {
    request.onWarning?.(
      'child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning',
    )
  }
  if (resource === 'events') return metadata.finalizers
  const wanted = policy
    ? finalizerOfPolicy[policy]
    : (finalizers.find(isCollectors) ?? (orphansByDefault ? 'orphan' : undefined))
  const kept = finalizers.filter((name) => name === wanted || !isCollectors(name))
  if (wanted && !kept.includes(wanted)) kept.push(wanted)
  return kept.length > 0 ? kept : undefined
}
