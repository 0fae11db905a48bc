import { messageOf, UsageError } from '../../base/usage-error.js'
import { hasReason } from '../../failure/api-error.js'
import { isConflict } from '../../failure/classify.js'
import { withConflictRetry } from '../../failure/conflict-retry.js'
import type { Client } from '../../kube/client-types.js'
import { keyOf, resourceName, type Kind, type KubeObject, type ManagedFieldsEntry } from '../../kube/kind.js'
import { CustomResourceDefinition } from '../../kube/kinds.js'
import type { Resource } from '../../resource/resource-types.js'
import { relabel } from '../../runtime/managed-fields/relabel.js'
import { fieldRenamer } from './owned-fields.js'

export interface Migration {
  total: number
  /** Each names an object and the cause. */
  failures: string[]
}

const writesAtOnce = 16

/**
 * Writes every object again, which stores it at the kind's version, and then takes the other versions out of the CRD's
 * `storedVersions`. It keeps no state, so it can be interrupted and repeated.
 */
export async function migrateStorage(
  client: Client,
  kind: Resource,
  onProgress: (done: number, total: number) => void,
): Promise<Migration> {
  const crd = await readCrd(client, kind)
  const objects = await client.list(kind, { metadataOnly: true }).catch(explainConversion)
  const renameFields = fieldRenamer(kind)
  const failures: string[] = []
  const remaining = objects.values()
  let done = 0
  const work = async (): Promise<void> => {
    for (const object of remaining) {
      try {
        await rewrite(client, kind, object, renameFields)
      } catch (error) {
        failures.push(`${keyOf(object.metadata)}: ${messageOf(error)}`)
      }
      onProgress(++done, objects.length)
    }
  }
  await Promise.all(Array.from({ length: writesAtOnce }, work))
  if (failures.length === 0) await shortenStoredVersions(client, kind, crd)
  return { total: objects.length, failures: failures.sort() }
}

function explainConversion(error: unknown): never {
  if (!/conversion webhook/.test(messageOf(error))) throw error
  throw new UsageError(
    `The objects cannot be converted. Check that the controller is running, since it does that: ${messageOf(error)}`,
  )
}

async function readCrd(client: Client, kind: Kind): Promise<CustomResourceDefinition> {
  const name = resourceName(kind)
  const crd = await client.get(CustomResourceDefinition, name)
  const stored = crd?.spec.versions.find(({ storage }) => storage)?.name
  if (crd && stored === kind.version) return crd
  const problem = crd ? `stores ${name} as ${stored}, and not as ${kind.version}` : `has no CRD ${name}`
  throw new UsageError(
    `The cluster ${problem}. Apply the output of "evenkeel manifests" for this module first.`,
  )
}

async function rewrite(
  client: Client,
  kind: Kind,
  listed: KubeObject,
  renameFields: (object: KubeObject) => ManagedFieldsEntry[],
): Promise<void> {
  const { namespace, name } = listed.metadata
  const address = { namespace, name }
  const isOld = (apiVersion?: string): boolean => apiVersion !== kind.apiVersion
  const write = async (): Promise<void> => {
    const hasOldEntries = listed.metadata.managedFields?.some(({ apiVersion }) => isOld(apiVersion))
    const object = hasOldEntries ? await client.get(kind, address) : undefined
    // Most webhooks ignore the status subresource, but a write to that cannot change `managedFields`.
    if (!object) return void (await client.patch(kind, address, {}, { subresource: 'status' }))
    const managedFields = relabel(renameFields(object), isOld, kind.apiVersion)
    await client.patch(kind, address, {
      metadata: { resourceVersion: object.metadata.resourceVersion, managedFields },
    })
  }
  try {
    await withConflictRetry(write, { retries: 10, baseMs: 10 })
  } catch (error) {
    // A 404 may also mean that the version is no longer served.
    if (!hasReason(error, 'NotFound') || error.details?.name !== name) throw error
  }
}

/** Under the resourceVersion from before the list, in case another version has been the stored one meanwhile. */
async function shortenStoredVersions(
  client: Client,
  kind: Kind,
  crd: CustomResourceDefinition,
): Promise<void> {
  const { name, resourceVersion } = crd.metadata
  const patch = { metadata: { resourceVersion }, status: { storedVersions: [kind.version] } }
  try {
    await client.patch(CustomResourceDefinition, name, patch, { subresource: 'status' })
  } catch (error) {
    throw isConflict(error)
      ? new UsageError(`The CRD ${name} changed during the migration. Run it again.`)
      : error
  }
}
