import { standardReason, type ApiError, type ApiStatus } from './api-error.js'
import type { Classification, TransientCause } from './classification.js'

// The server uses one code for problems that need different handling, so its messages must be read too.
const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join('|'))

const fullQuota = /(?:exceeded quota|status unknown for quota): ?([^,\s]+)/
const policyDenial = /admission webhook .* denied the request|ValidatingAdmissionPolicy .* denied request/
const tooLarge = /request is too large|trying to send message larger than max/
// The server drops the detail of a JSON patch that did not apply. Older ones name the failed test.
const failedJsonPatch = /server rejected our request due to an error in our request|testing value .* failed/i

/** An admission plug-in has not yet loaded its cache, or learnt of a new kind or namespace. */
const admissionNotReady = anyOf(
  /is forbidden: .*not yet ready to handle request/,
  /is forbidden: .*caches? not synchronized/,
  /is forbidden: .*cannot find RESTMapping/,
  /is forbidden: .*unable to find annotation openshift\.io\/sa\.scc/,
  /not yet synced to use for admission/,
)

const webhookDown = /failed calling webhook|conversion webhook for .* failed/

const serverDown = anyOf(
  /etcdserver: /,
  /rpc error: code = (Unavailable|DeadlineExceeded|Canceled)/,
  /context (deadline exceeded|canceled)/,
  /dial tcp |connection (refused|reset)|i\/o timeout/,
  /apiserver is shutting down|quota evaluation timed out/,
)

/** A malformed apply or strategic merge patch. The same mistake in a create gets a 400. */
const malformed = anyOf(
  /failed to create typed patch object/,
  /to proper version.*: unable to convert unstructured object/,
  /does not contain declared merge key|unrecognized type: /,
)

/** The controller is newer than its CRD, which someone may yet upgrade. */
const statusNotInCrd = /\.status\.\S+: field not declared in schema/

export function classifyApiError(error: ApiError): Classification {
  const { code, message, retryAfterMs } = error
  const causes = error.details?.causes ?? []
  const causedBy = (reason: string): boolean => causes.some((cause) => cause.reason === reason)
  const transient = (cause: TransientCause): Classification => ({ class: 'Transient', cause, retryAfterMs })
  const retriable: Classification = { class: 'Retriable', retryAfterMs }
  const terminal: Classification = { class: 'Terminal', reason: 'Terminal' }
  const denied: Classification = { ...terminal, denied: true }

  if (admissionNotReady.test(message)) return transient('dependency')
  if (policyDenial.test(message)) {
    // A policy picks its own code, but only 429 and 5xx say that it might decide otherwise by itself.
    if (code < 500 && code !== 429) return denied
    return code === 500 ? retriable : transient('dependency')
  }
  if (tooLarge.test(message)) return terminal

  switch (standardReason(error)) {
    case 'Conflict':
      if (causedBy('FieldManagerConflict')) return terminal
      return transient(message.includes('uid mismatch') ? 'dependency' : 'conflict')
    case 'Invalid':
      return causes.length === 0 && failedJsonPatch.test(message) ? transient('conflict') : terminal
    case 'Forbidden': {
      const quota = fullQuota.exec(message)?.[1]
      if (quota) return { class: 'Capacity', pool: quotaPool(error.namespace, quota), isQuota: true }
      // A new namespace gets its service account a moment later.
      if (message.includes('error looking up service account')) return retriable
      return causedBy('NamespaceTerminating') ? transient('dependency') : denied
    }
    case 'InternalError':
      if (malformed.test(message)) return statusNotInCrd.test(message) ? denied : terminal
      if (webhookDown.test(message)) return transient('dependency')
      return serverDown.test(message) ? transient('outage') : retriable
    case 'ServerTimeout':
    case 'Timeout':
    case 'ServiceUnavailable':
    case 'TooManyRequests':
    case 'Unreachable':
      return transient('outage')
    case 'BadRequest':
    case 'RequestEntityTooLarge':
      return terminal
    default:
      return isFromGateway(code) ? transient('outage') : retriable
  }
}

/** Whether the server itself has failed, and is not passing on a policy's verdict on the request. */
export const isServersOwn = ({ code, message }: ApiError): boolean =>
  code >= 500 && !policyDenial.test(message)

/** Whether a request was refused for its size, by the API server or by its storage. */
export const isTooLarge = ({ code, message = '' }: ApiStatus): boolean =>
  code === 413 || tooLarge.test(message)

/** Whether a recorded message is that of a denial. */
export const isDenialMessage = (message: string): boolean =>
  policyDenial.test(message) || message.includes(' is forbidden: ')

/** The API server never sends these codes. A proxy before it does, when it gets no response. */
const isFromGateway = (code: number): boolean => code === 408 || code === 502 || code >= 520

/** The name of the pool for a ResourceQuota. */
export const quotaPool = (namespace: string | undefined, quota: string): string =>
  namespace ? `${namespace}/${quota}` : quota
