import { z } from 'zod'
import { TerminalError } from '../../failure/errors.js'
import { clone, isFields, put } from '../../kube/json.js'
import { runtimeStatusFields } from '../../resource/crd.js'
import { parseExactly } from '../../resource/parse-exactly.js'
import type { Resource } from '../../resource/resource-types.js'
import { describeIssues } from '../../resource/resource.js'
import type { UserStatus } from '../write/status.js'

const conditionsSchema = z.array(
  z.object({
    type: z.string().min(1).max(316),
    status: z.enum(['True', 'False', 'Unknown']),
    reason: z.string().optional(),
    message: z.string().optional(),
  }),
)

export function refuseStatus(message: string): never {
  throw new TerminalError(message, { reason: 'InvalidStatus' })
}

/** Checks the user's fields and fills in their defaults, so that they compare equal to what the server stores. */
export function checkStatus({ kind, definition }: Resource, fields: unknown): UserStatus {
  if (!isFields(fields)) refuseStatus('status must be an object.')
  const shape: Record<string, z.ZodType | undefined> = {
    ...definition.status?.shape,
    conditions: conditionsSchema,
  }
  const checked: UserStatus = {}
  for (const [name, value] of Object.entries(fields)) {
    // These come along when a controller spreads the stored status into its result.
    if (name !== 'conditions' && Object.hasOwn(runtimeStatusFields, name)) continue
    const schema =
      (Object.hasOwn(shape, name) ? shape[name] : undefined) ??
      (definition.status?.def.catchall
        ? z.unknown()
        : refuseStatus(`status.${name} is not in the status schema of ${kind}. Add it there.`))
    const result = value === undefined ? undefined : parseExactly(schema, value)
    if (result?.error) refuseStatus(describeIssues(['status', name], result.error))
    put(checked, name, clone(result?.data))
  }
  return checked
}
