import { hasReason } from '../../failure/api-error.js'
import { difference, equal, type Fields } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'
import { statusOf } from '../managed-fields/owned-status.js'
import { differsFrom, type Attempt } from './write.js'

/** Sends a merge patch to the reconciled object's status, with the version of `basis` as a precondition. */
export function patchStatus(attempt: Attempt, basis: KubeObject, status: Fields): Promise<KubeObject> {
  const { kind, address } = attempt
  const { client, fieldManager } = attempt.scope
  const patch = { metadata: { resourceVersion: basis.metadata.resourceVersion }, status }
  const request = client.patch(kind, address, patch, { subresource: 'status', fieldManager })
  return attempt.send(request, differsFrom(basis.metadata))
}

/**
 * The server refuses every apply to an object that was stored under an older CRD and no longer fits. It still
 * takes a patch, so this writes `wanted` that way. Any other `refusal` is thrown again.
 */
export async function patchIfMisfit(
  attempt: Attempt,
  object: KubeObject,
  wanted: Fields,
  refusal: unknown,
): Promise<KubeObject> {
  const stored = statusOf(object)
  const storedMisfits = (error: unknown): string[] =>
    refusedFields(error).filter((name) => name in stored && equal(stored[name], wanted[name]))
  if (!isAboutStoredObject(refusal) && storedMisfits(refusal).length === 0) throw refusal

  const changes = difference(stored, wanted)
  try {
    return await patchStatus(attempt, object, changes)
  } catch (error) {
    // Older servers check even the fields that a patch leaves alone.
    const fields = storedMisfits(error)
    if (fields.length === 0) throw error
    const removals = Object.fromEntries(fields.map((name) => [name, null]))
    const response = await patchStatus(attempt, object, { ...changes, ...removals })
    attempt.scope.log.warn(
      { fields },
      'Removed status fields that no longer fit the CRD, since they blocked every write',
    )
    return response
  }
}

const isAboutStoredObject = (error: unknown): boolean =>
  hasReason(error, 'InternalError') &&
  /failed to create (typed live object|manager for existing fields)/.test(error.message)

/** The top-level status fields that a refusal names. */
function refusedFields(error: unknown): string[] {
  if (hasReason(error, 'InternalError'))
    return [...error.message.matchAll(/ \.status\.([^.[:]+)/g)].flatMap(([, name]) => name ?? [])
  const causes = hasReason(error, 'Invalid') ? (error.details?.causes ?? []) : []
  // Older servers leave out the `status.`.
  return causes.flatMap(({ field = '' }) => /^(?:status\.)?([^.[]+)/.exec(field)?.[1] ?? [])
}
