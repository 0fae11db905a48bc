import { hasReason } from '../../failure/api-error.js'
import type { Address, Kind, KubeObject } from '../../kube/kind.js'
import { relabel } from '../managed-fields/relabel.js'
import type { ClientScope } from './scope.js'
import { differsFrom, track } from './track.js'

/**
 * The server refuses every apply to an object whose `managedFields` name a version that its CRD no longer has. If
 * that is the cause of `refusal`, this moves those entries to our version and resolves to the object.
 * `basis` is the resourceVersion that the refused apply had as its precondition.
 */
export async function repairRemovedVersion(
  scope: ClientScope,
  { kind, address, basis }: { kind: Kind; address: Address; basis: string | undefined },
  refusal: unknown,
): Promise<KubeObject | undefined> {
  const { client, fieldManager, dryRun } = scope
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
  return track(scope, { kind, address, request, madeVersion: differsFrom(metadata) })
}

const removedVersionIn = (error: unknown): string | undefined =>
  hasReason(error, 'InternalError')
    ? /convert CR to an invalid group\/version: (\S+)/.exec(error.message)?.[1]
    : undefined
