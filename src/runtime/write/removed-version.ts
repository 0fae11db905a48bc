import { hasReason } from '../../failure/api-error.js'
import type { KubeObject } from '../../kube/kind.js'
import { relabel } from '../managed-fields/relabel.js'
import { differsFrom, type Attempt } from './write.js'

/**
 * The server refuses every apply to an object whose `managedFields` name a version that its CRD no longer has. If
 * that is the cause of `refusal`, this moves those entries to our version and resolves to the object.
 * `basis` is the resourceVersion that the refused apply had as its precondition.
 */
export async function repairRemovedVersion(
  attempt: Attempt,
  basis: string | undefined,
  refusal: unknown,
): Promise<KubeObject | undefined> {
  const { kind, address } = attempt
  const { client, fieldManager, dryRun } = attempt.scope
  const removed = removedVersionIn(refusal)
  if (dryRun || !removed || removed === kind.apiVersion) return undefined
  // The cache keeps only our own entries.
  const stored = await client.get(kind, address)
  const entries = stored?.metadata.managedFields
  if (!stored || !entries?.some(({ apiVersion }) => apiVersion === removed)) return undefined

  const metadata = {
    resourceVersion: basis ?? stored.metadata.resourceVersion,
    managedFields: relabel(entries, (apiVersion) => apiVersion === removed, kind.apiVersion),
  }
  const request = client.patch(kind, address, { metadata }, { fieldManager })
  return attempt.send(request, differsFrom(metadata))
}

const removedVersionIn = (error: unknown): string | undefined =>
  hasReason(error, 'InternalError')
    ? /convert CR to an invalid group\/version: (\S+)/.exec(error.message)?.[1]
    : undefined
