import { ApiError, type ApiStatus } from '../failure/api-error.js'
import { isStatus } from '../failure/foreign-errors.js'
import { namespaceIn } from './paths.js'
import type { Response } from './send.js'

/** The error for a response whose code is 300 or more. */
export function responseError({ code, body, retryAfter }: Response, path: string, now: number): ApiError {
  const options = { namespace: namespaceIn(path), retryAfterMs: retryAfterMs(retryAfter, now) }
  return new ApiError(statusIn(body, code), options)
}

function retryAfterMs(header: string | undefined, now: number): number | undefined {
  if (header === undefined) return undefined
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now
  return Number.isNaN(ms) ? undefined : Math.max(0, ms)
}

export function statusIn(body: string, code: number): ApiStatus {
  try {
    const status: unknown = JSON.parse(body)
    if (isStatus(status)) return withoutEchoedObject({ ...status, code })
  } catch {
    // API Priority and Fairness, and proxies, respond in plain text.
  }
  return { code, message: body.trim().slice(0, 500) }
}

const echoedObject = /^Invalid value: "[^"\\]*(?:\\.[^"\\]*)*": /

/** A server that cannot decode the result of a patch quotes all of it, and that may be a Secret. */
function withoutEchoedObject(status: ApiStatus): ApiStatus {
  const [cause] = status.details?.causes ?? []
  if (cause?.field !== 'patch' || !cause.message) return status
  const message = cause.message.replace(echoedObject, '')
  return {
    ...status,
    message: `The patch is invalid: ${message}`,
    details: { ...status.details, causes: [{ ...cause, message }] },
  }
}
