import { ApiError, type ApiStatus } from '../failure/api-error.js'
import { isTooLarge } from '../failure/classify-api-error.js'
import { isStatus } from '../failure/foreign-errors.js'
import { fieldOf, isFields } from './json.js'
import { keyOf, type Kind } from './kind.js'
import { collectionPath, namespaceIn, withoutQuery } from './paths.js'
import { mostBodyBytes } from './request-size.js'
import type { Response } from './send.js'

/** What a request was for, as far as a message needs to say. */
export interface Subject {
  path: string
  kind?: Kind
  body?: object
}

/** The error for a response whose code is 300 or more. */
export function responseError({ code, body, retryAfter }: Response, subject: Subject, now: number): ApiError {
  const options = { namespace: namespaceIn(subject.path), retryAfterMs: retryAfterMs(retryAfter, now) }
  return new ApiError(withSubject(statusIn(body, code), subject), options)
}

/** The error that the server would give, for a body that is not worth sending. */
export function tooLargeError(subject: Subject): ApiError {
  const message = `the API server takes at most ${mostBodyBytes / 2 ** 20} MiB, so it was not sent`
  return new ApiError(withSubject({ code: 413, message }, subject), { namespace: namespaceIn(subject.path) })
}

/** The server's words for a path that it does not serve. */
export const unknownPath = /could not find the requested resource|page not found/

/** Some of the server's messages do not say what they are about. */
function withSubject(status: ApiStatus, subject: Subject): ApiStatus {
  const { code, message = '' } = status
  const { kind, path } = subject
  if (isTooLarge(status))
    return { ...status, message: `${objectIn(subject)} is too large to store: ${message}` }
  const isMisdirected = (code === 404 && unknownPath.test(message)) || wrongScope.test(message)
  if (!kind || !isMisdirected) return status
  return {
    ...status,
    message: `${kind.kind} at ${withoutQuery(path)}: ${message}. Check that the kind is installed, and that its version, plural and scope are those that "kubectl api-resources" shows.`,
  }
}

/** What a request gets that gives no namespace for a kind that has them. */
const wrongScope =
  /^(the server does not allow this method on the requested resource|Namespace parameter required)/

function objectIn({ path, kind, body = {} }: Subject): string {
  if (!kind) return withoutQuery(path)
  const namespace = kind.namespaced ? namespaceIn(path) : undefined
  const [, inPath] = withoutQuery(path).slice(collectionPath(kind, namespace).length).split('/')
  const metadata = fieldOf(body, 'metadata')
  const inBody = isFields(metadata) ? (metadata.name ?? metadata.generateName) : undefined
  const name = inPath ? decodeURIComponent(inPath) : inBody
  return typeof name === 'string' ? `${kind.kind} ${keyOf({ namespace, name })}` : kind.kind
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
