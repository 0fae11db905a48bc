import { messageOf } from '../../../base/usage-error.js'
import { hasReason } from '../../../failure/api-error.js'

/** The roles of an earlier release lack what a check of ours needs. Writes that worked then must go on working. */
export class MissingPermission extends Error {}

/** Throws if RBAC refused a request, and not an admission or a quota. */
export function throwIfNotPermitted(error: unknown): void {
  if (hasReason(error, 'Forbidden') && /is forbidden: User .* cannot \w+ resource /.test(error.message))
    throw new MissingPermission(`${messageOf(error)}. Apply the output of "evenkeel manifests" again`)
}
