// The API server checks only the CEL rules of the version that was written. So a write through another version is
// repeated through the stored one, as a dry run, and the server itself gives the verdict.
import { ApiError } from '../../../failure/api-error.js'
import { isDenialMessage } from '../../../failure/classify-api-error.js'
import type { Client } from '../../../kube/client-types.js'
import { fieldOf } from '../../../kube/json.js'
import type { Kind, KubeObject, Manifest } from '../../../kube/kind.js'
import type { Change } from './change-types.js'
import { convert } from './change.js'
import type { Decision } from './decide.js'
import { throwIfNotPermitted } from './missing-permission.js'
import type { Request } from './request.js'

const fieldManager = 'evenkeel-stored-rules'

/** Our admissions see the real write, with its real user. Anyone may claim this, and store nothing by it. */
export const isRulesCheck = ({ dryRun, options }: Request): boolean =>
  dryRun === true && options?.fieldManager === fieldManager

export async function checkStoredRules(
  kind: Kind,
  { subResource }: Request,
  change: Change,
  client: Client,
  timeout: number,
): Promise<Decision> {
  const object = convert(kind, change.object, kind.version)
  const options = { fieldManager, dryRun: true, timeout, fieldValidation: 'Ignore' } as const
  try {
    if (change.operation === 'CREATE') {
      const { namespace, name, generateName, labels, annotations } = object.metadata
      const metadata = { namespace, name, generateName, labels, annotations }
      await client.create<KubeObject, Manifest>(kind, { ...object, metadata }, options)
    } else {
      const subresource = subResource === 'status' ? subResource : undefined
      const part = subresource ?? 'spec'
      const step = { op: 'add', path: `/${part}`, value: fieldOf(object, part) ?? {} } as const
      await client.patch(kind, object, [step], { ...options, subresource })
    }
    return {}
  } catch (error) {
    throwIfNotPermitted(error)
    if (!(error instanceof ApiError)) throw error
    // An admission policy also answers with Invalid, but gives its causes no reason.
    if (error.reason === 'Invalid' && error.details?.causes?.some(({ reason }) => reason))
      return { denial: `as ${kind.version}, ${error.message}` }
    // These are not about the rules, and the real write meets them too if it should.
    if (isDenialMessage(error.message) || ['AlreadyExists', 'NotFound'].includes(error.reason)) return {}
    throw error
  }
}
