import { createHash } from 'node:crypto'
import type { ApplyOptions } from '../../kube/client-types.js'
import { stringifyJson } from '../../kube/json-text.js'
import { clone, difference, equal, isFields, type Fields } from '../../kube/json.js'
import { objectId, type Address, type Kind, type KubeObject, type Manifest } from '../../kube/kind.js'
import { isOwnedAtOtherVersion, ownedFields } from '../managed-fields/trim.js'
import { repairRemovedVersion } from './removed-version.js'
import type { ClientScope } from './scope.js'
import { isApplied, storedValues, touches } from '../managed-fields/compare.js'
import { track } from './track.js'

export interface Apply {
  kind: Kind
  address: Address
  manifest: Manifest
  /** The object as we know it, or `undefined` if there is none. */
  current: KubeObject | undefined
  guard: { uid?: string; resourceVersion?: string }
  options: ApplyOptions
}

/** Server-side apply, unless it would change nothing. */
export async function applyIfChanged(scope: ClientScope, apply: Apply): Promise<KubeObject> {
  const { client, writeHistory, reconciled } = scope
  const { kind, address, current, guard, options } = apply
  const { fieldManager, target, desired, owned, applied, digest, upToDate } = compare(scope, apply)
  if (current && upToDate(current)) return current

  const metadata = { ...(isFields(desired.metadata) ? desired.metadata : {}), ...address, ...guard }
  let response: KubeObject
  try {
    response = await track(scope, {
      kind,
      address,
      request: client.apply(kind, { ...desired, metadata }, { ...options, fieldManager }),
      madeVersion: (after) =>
        !current || !equal(owned(current), owned(after)) || changedAny(current, after, desired),
    })
  } catch (error) {
    const repaired = await repairRemovedVersion(scope, { kind, address, basis: guard.resourceVersion }, error)
    if (!repaired) throw error
    const resourceVersion = guard.resourceVersion && repaired.metadata.resourceVersion
    return applyIfChanged(scope, { ...apply, current: repaired, guard: { ...guard, resourceVersion } })
  }
  if (scope.dryRun) return response
  if (applied(response)) writeHistory.normalised.delete(reconciled.key, target)
  else writeHistory.normalised.set(reconciled.key, target, digest(response))
  return response
}

/** Whether {@link applyIfChanged} would send nothing. */
export const isUpToDate = (scope: ClientScope, apply: Apply): boolean =>
  apply.current !== undefined && compare(scope, apply).upToDate(apply.current)

export const digestOf = (value: unknown): string =>
  createHash('sha256').update(stringifyJson(value)).digest('base64')

/** The ways to compare an apply with a version of its target. */
function compare(scope: ClientScope, { kind, address, manifest, options }: Apply) {
  const { writeHistory, reconciled } = scope
  const { fieldManager = scope.fieldManager, subresource } = options
  const target = `${objectId(kind, address)} ${fieldManager} ${subresource ?? ''}`
  const desired = desiredFields(kind, manifest)
  const owned = (object: KubeObject) => ownedFields(object, fieldManager, subresource) ?? {}
  const applied = (object: KubeObject): boolean =>
    !isOwnedAtOtherVersion(kind, object, fieldManager, subresource) &&
    isApplied(desired, equal(desired, {}) ? {} : object, owned(object))
  // While we own the same fields and they have the same values, the same apply has the same result.
  const digest = (object: KubeObject): string =>
    digestOf([object.metadata.uid, desired, owned(object), storedValues(desired, object, owned(object))])
  const upToDate = (object: KubeObject): boolean =>
    applied(object) || writeHistory.normalised.get(reconciled.key, target) === digest(object)
  return { fieldManager, target, desired, owned, applied, digest, upToDate }
}

/** Whether any of the fields that a write named differs between two versions. */
export const changedAny = (before: KubeObject, after: KubeObject, named: unknown): boolean =>
  touches(difference(before, after), named)

/** These name an object or are set by the server. Any other field is sent, so that the server refuses a misspelt one. */
const unownedMetadata = new Set([
  'name',
  'namespace',
  'generateName',
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
])

/** The fields that the server will record as ours: all but the object's identity. */
function desiredFields(kind: Kind, manifest: Manifest): Fields {
  const ours = Object.entries(manifest.metadata).filter(([name]) => !unownedMetadata.has(name))
  const metadata = clone(Object.fromEntries(ours))
  return clone({
    ...withSecretData(kind, manifest),
    apiVersion: undefined,
    kind: undefined,
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
  })
}

/** The server turns a Secret's stringData into data without tracking it, so a dropped key would never be removed. */
export function withSecretData(
  kind: Pick<Kind, 'group' | 'kind'>,
  manifest: Manifest & { stringData?: unknown; data?: unknown },
): Manifest & { data?: unknown } {
  if (kind.kind !== 'Secret' || kind.group !== '') return manifest
  const { stringData, ...secret } = manifest
  if (!isFields(stringData)) return secret
  const encoded = Object.entries(clone(stringData)).map(
    ([name, text]) => [name, Buffer.from(String(text)).toString('base64')] as const,
  )
  return { ...secret, data: { ...(isFields(secret.data) && secret.data), ...Object.fromEntries(encoded) } }
}
