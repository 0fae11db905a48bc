// The failures of ordinary HTTP clients: `fetch`, the AWS SDK, and those whose errors have a `response`.
import { messageOf } from '../base/usage-error.js'
import type { Classification } from './classification.js'
import { isRecord } from './foreign-errors.js'
import { parseRetryAfter } from './retry-after.js'

// AWS sends most of these with the status 400.
const awsThrottling = /Throttl|^SlowDown$|^TooManyRequests|^RequestLimitExceeded$|ThroughputExceeded/
const awsFullAccount = /^TooManyBuckets$|QuotaExceeded|.LimitExceeded/

/** The class of another service's HTTP error, if its status or name says more than that it failed. */
export function classifyServiceError(error: unknown): Classification | undefined {
  const { status = 0, headers, awsName = '' } = responseIn(error) ?? {}
  const retryAfterMs = parseRetryAfter(headerIn(headers, 'retry-after'))
  if (status === 429 || awsThrottling.test(awsName))
    return { class: 'Transient', cause: 'dependency', retryAfterMs, isThrottled: true }
  if (status === 507 || awsFullAccount.test(awsName)) return { class: 'Capacity', pool: 'default' }
  if ([502, 503, 504].includes(status)) return { class: 'Transient', cause: 'dependency', retryAfterMs }
  return retryAfterMs === undefined ? undefined : { class: 'Retriable', retryAfterMs }
}

function responseIn(error: unknown): { status: number; headers: unknown; awsName?: string } | undefined {
  if (!isRecord(error)) return undefined
  const { $metadata, $response, name } = error
  if (isRecord($metadata)) {
    const headers = isRecord($response) ? $response.headers : undefined
    return { status: Number($metadata.httpStatusCode), headers, awsName: String(name) }
  }
  const { status, statusCode = status, headers } = isRecord(error.response) ? error.response : error
  return typeof statusCode === 'number' && headers ? { status: statusCode, headers } : undefined
}

function headerIn(headers: unknown, name: string): unknown {
  if (!isRecord(headers)) return undefined
  return typeof headers.get === 'function' ? Reflect.apply(headers.get, headers, [name]) : headers[name]
}

/** `fetch` reports a network's failure as a TypeError, which elsewhere means a bug. */
export const isFailedFetch = (error: unknown): error is TypeError =>
  error instanceof TypeError && ['fetch failed', 'terminated'].includes(error.message) && Boolean(error.cause)

/** As `messageOf`, with what these clients leave out of their messages, and without the credentials that they put in. */
export const describeError = (error: unknown): string => withoutCredentials(wordsFor(error))

function wordsFor(error: unknown): string {
  const message = messageOf(error)
  if (isFailedFetch(error)) {
    const [host, cause] = [hostIn(error.cause), messageOf(error.cause)]
    return `fetch${host ? ` from ${host}` : ''} failed: ${cause}`
  }
  const { status, awsName } = responseIn(error) ?? {}
  if (awsName && status) return `${awsName} (${status}): ${message}`
  if (!status || !isRecord(error) || 'message' in error) return message
  // A path or a query may hold a key, so only the host is shown.
  const host = typeof error.url === 'string' && URL.canParse(error.url) && new URL(error.url).host
  return `${host || 'The service'} responded with ${status}`
}

function hostIn(cause: unknown): string | undefined {
  if (!isRecord(cause)) return undefined
  const socket = isRecord(cause.socket) ? cause.socket : {}
  const host = cause.hostname ?? cause.host ?? cause.address ?? socket.remoteAddress
  const port = cause.port ?? socket.remotePort
  if (typeof host !== 'string') return undefined
  return typeof port === 'number' ? `${host}:${port}` : host
}

/** Hides a URL's user and password, the parameters of a query that sign it, and the value of an `Authorization` header. */
export const withoutCredentials = (text: string): string =>
  text
    .replace(/:\/\/[^\s/"']+@/g, '://(hidden)@')
    .replace(
      /([?&][\w-]{0,40}(?:token|key|secret|sig|signature|password|credential)=)[^\s&"']+/gi,
      '$1(hidden)',
    )
    .replace(/\b(Bearer|Basic) (?![a-z]+\b(?![-.~+/=]\S))[\w.~+/=-]{6,}/g, '$1 (hidden)')
