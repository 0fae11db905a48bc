import { createHash } from 'node:crypto'
import { ApiError, hasReason } from '../../failure/api-error.js'
import type { ApplyOptions } from '../../kube/client-types.js'
import { stringifyJson } from '../../kube/json-text.js'
import { clone, difference, equal, isFields, type Fields } from '../../kube/json.js'
import { objectId, type FieldSet, type Kind, type KubeObject, type Manifest } from '../../kube/kind.js'
import { refuseIfTooDeep } from '../../kube/too-deep.js'
import { isOwnedAtOtherVersion, ownedFields } from '../managed-fields/trim.js'
import { isApplied, storedValues, touches } from '../managed-fields/compare.js'
import type { Slot } from '../state/key-states.js'
import { repairRemovedVersion } from './removed-version.js'
import { withoutRepeatedKeys } from './repeated-keys.js'
import { asPatch, strategyWithLeftover, takeRollingUpdate } from './strategy.js'
import type { Attempt } from './write.js'

export interface Apply {
  manifest: Manifest
  /** The object as we know it, or `undefined` if there is none. */
  current: KubeObject | undefined
  guard: { uid?: string; resourceVersion?: string }
  options: ApplyOptions
  /** After a refusal, gives other fields that mean the same and may be accepted. */
  rephrase?: (desired: Fields, refusal: unknown) => Promise<Fields | undefined>
}

/** A guard. No stored object has this version, and the server ignores it when it creates. */
export const onlyIfAbsent = { resourceVersion: '1' }

/** For each target, the digest of the last apply, if the server normalised its values, as `0.5` to `500m`. */
const normalised: Slot<Map<string, string>> = {}

/** Server-side apply, unless it would change nothing. */
export async function applyIfChanged(attempt: Attempt, apply: Apply): Promise<KubeObject> {
  const { states, reconciled } = attempt.scope
  const { current } = apply
  // The manifest may hold values that were taken from it.
  refuseIfTooDeep(current)
  const { fieldManager, target, desired, owned, applied, digest, upToDate } = compare(attempt, apply)
  if (current && upToDate(current)) return current

  const response = await sendApply(
    attempt,
    { ...apply, options: { ...apply.options, fieldManager } },
    desired,
    owned,
  )
  const digests = states.get(reconciled.key, normalised)
  if (applied(response)) digests?.delete(target)
  else
    states.set(
      reconciled.key,
      normalised,
      (digests ?? new Map<string, string>()).set(target, digest(response)),
    )
  return response
}

/** Sends the fields. After a refusal whose cause is no mistake in them, it removes that cause and sends again. */
async function sendApply(
  attempt: Attempt,
  apply: Apply & { options: { fieldManager: string } },
  desired: Fields,
  owned: (object: KubeObject) => FieldSet,
): Promise<KubeObject> {
  const { kind, address } = attempt
  const { client } = attempt.scope
  const { options } = apply
  const { fieldManager } = options
  let { current, guard, rephrase } = apply
  let fields = desired
  let hasTakenStrategy = false
  const guarded = (content: Fields): Manifest => ({
    ...content,
    metadata: Object.assign({}, content.metadata, address, guard),
  })
  const madeVersion = (after: KubeObject): boolean =>
    !current || !equal(owned(current), owned(after)) || changedAny(current, after, desired)
  const goOnFrom = (repaired: KubeObject): void => {
    current = repaired
    guard = { ...guard, resourceVersion: guard.resourceVersion && repaired.metadata.resourceVersion }
  }

  for (;;) {
    try {
      return await attempt.send(client.apply(kind, guarded(fields), options), madeVersion)
    } catch (refusal) {
      const basis = guard.resourceVersion
      const repaired = await repairRemovedVersion(attempt, basis, refusal)
      const strategy = strategyWithLeftover(fields, refusal)
      const merged = withoutRepeatedKeys(fields, refusal)
      if (repaired) goOnFrom(repaired)
      else if (merged) fields = merged
      else if (current && strategy && options.force && !hasTakenStrategy) {
        hasTakenStrategy = true
        const taken = await takeRollingUpdate(attempt, current, { strategy, fieldManager, basis })
        const isDryRun = taken.metadata.resourceVersion === current.metadata.resourceVersion
        if (isDryRun) {
          const patch = guarded(asPatch(fields, strategy))
          return attempt.send(
            client.patch(kind, address, patch, { fieldManager, strategic: true }),
            madeVersion,
          )
        }
        goOnFrom(taken)
      } else {
        const rephrased = await rephrase?.(fields, refusal)
        if (!rephrased) throw refusal
        fields = rephrased
        rephrase = undefined
      }
    }
  }
}

/** Our uid guard was refused: the object was deleted or replaced since we read it, and a fresh read will say which. */
export function asConflictIfReplaced(error: unknown): never {
  const gone = hasReason(error, 'Conflict') && error.message.includes('uid mismatch')
  const replaced =
    hasReason(error, 'Invalid') && error.details?.causes?.some(({ field }) => field === 'metadata.uid')
  if (!gone && !replaced) throw error
  throw new ApiError({
    code: 409,
    reason: 'Conflict',
    message: 'The object was deleted or replaced since it was read',
  })
}

/** Whether {@link applyIfChanged} would send nothing. */
export const isUpToDate = (attempt: Attempt, apply: Apply): boolean =>
  apply.current !== undefined && compare(attempt, apply).upToDate(apply.current)

export const digestOf = (value: unknown): string =>
  createHash('sha256').update(stringifyJson(value)).digest('base64')

/** The ways to compare an apply with a version of its target. */
function compare({ scope, kind, address }: Attempt, { manifest, options }: Apply) {
  const { states, reconciled } = scope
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
    applied(object) || states.get(reconciled.key, normalised)?.get(target) === digest(object)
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
  const fields: Fields = {}
  Object.assign(fields, withSecretData(kind, manifest), {
    apiVersion: undefined,
    kind: undefined,
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
  })
  return clone(fields)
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
