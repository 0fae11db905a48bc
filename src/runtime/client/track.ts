import { hasReason, mayHaveLanded } from '../../failure/api-error.js'
import type { DeleteOptions } from '../../kube/client-types.js'
import { isGone } from '../../kube/client.js'
import type { Address, Kind, KubeObject } from '../../kube/kind.js'
import { trim } from '../managed-fields/trim.js'
import { readLive } from './reads.js'
import type { SeenBy } from './reconciled-object.js'
import type { ClientScope } from './scope.js'

export interface Write {
  kind: Kind
  address: Address
  request: Promise<KubeObject>
  /**
   * Whether this write made the version in the response. A write that changes nothing returns the stored
   * version, which may be someone else's change that we have not seen yet.
   */
  madeVersion: (response: KubeObject) => boolean
  /** `read` if the write has no precondition on the version, and changes neither spec nor status. Default: `write`. */
  seenBy?: SeenBy
}

/** Every write of a reconcile passes through here, so that later reads see it and its echo is recognised. */
export async function track(
  { cache, reconciled, echoFilter, writeHistory, dryRun }: ClientScope,
  { kind, address, request, madeVersion, seenBy = 'write' }: Write,
): Promise<KubeObject> {
  if (dryRun) return trim(await request)
  let response: KubeObject
  try {
    response = trim(await request)
  } catch (error) {
    if (mayHaveLanded(error)) writeHistory.markUncertain(reconciled.key, kind, address)
    throw error
  }
  const author = madeVersion(response) ? echoFilter.wrote(reconciled.key, response) : undefined
  const gone = isGone(response)
  if (gone) cache.evict(kind, address, response.metadata.uid)
  else cache.assume(kind, response, author)
  if (reconciled.is(kind, address)) reconciled.update(gone ? undefined : response, seenBy)
  return response
}

/** `madeVersion` for a write with a resourceVersion precondition: any other version can only be its own. */
export const differsFrom =
  (before: Pick<KubeObject['metadata'], 'resourceVersion'>) =>
  (response: KubeObject): boolean =>
    response.metadata.resourceVersion !== before.resourceVersion

/** Deletes exactly this object. Returns it if a finalizer or a grace period keeps it for now. */
export async function remove(
  { client, cache, reconciled, echoFilter, writeHistory }: ClientScope,
  kind: Kind,
  object: KubeObject,
  options: DeleteOptions = {},
): Promise<KubeObject | undefined> {
  const { uid, deletionTimestamp } = object.metadata
  if (deletionTimestamp && options.gracePeriodSeconds === undefined) return object
  if (options.dryRun) return client.delete(kind, object.metadata, { ...options, uid })
  try {
    const terminating = await client.delete(kind, object.metadata, { ...options, uid })
    if (terminating) cache.assume(kind, trim(terminating))
    else cache.evict(kind, object.metadata, uid)
    if (reconciled.is(kind, object.metadata)) reconciled.update(terminating, 'read')
    else echoFilter.deleted(reconciled.key, object)
    return terminating
  } catch (error) {
    if (mayHaveLanded(error)) writeHistory.markUncertain(reconciled.key, kind, object.metadata)
    throw error
  }
}

/** Whether a write failed because its object is gone. A 404 can mean other things, so this reads to be sure. */
export async function failedAsGone(
  scope: ClientScope,
  kind: Kind,
  object: KubeObject,
  error: unknown,
): Promise<boolean> {
  return (
    hasReason(error, 'NotFound') &&
    (await readLive(scope, kind, object.metadata))?.metadata.uid !== object.metadata.uid
  )
}

/** Reads the targets of earlier writes that got no response, since the cache may not show those writes yet. */
export async function readUncertainWrites(scope: ClientScope): Promise<void> {
  const { writeHistory, watches, reconciled } = scope
  for (const { kind, address } of writeHistory.uncertain(reconciled.key)) {
    if (watches.entriesFor(kind).length > 0) await readLive(scope, kind, address)
  }
  writeHistory.clearUncertain(reconciled.key)
}
