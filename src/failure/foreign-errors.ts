import { ApiError, type ApiStatus } from './api-error.js'

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null

/** Whether a value is a Kubernetes `Status`, and not another service's error with a `code`. */
export function isStatus(value: unknown): value is ApiStatus & { status?: string } {
  if (!isRecord(value)) return false
  if (value.kind === 'Status') return true
  const described =
    value.status === 'Failure' || (!(value instanceof Error) && /^([A-Z][a-z]+)+$/.test(String(value.reason)))
  return described && typeof value.code === 'number' && value.kind === undefined
}

/** Reads our own error, a bare `Status` or an exception of `@kubernetes/client-node`. */
export function asApiError(error: unknown): ApiError | undefined {
  if (error instanceof ApiError) return error
  if (isStatus(error)) return new ApiError(error)
  if (!isRecord(error)) return undefined

  const code = error.code ?? error.statusCode
  if (typeof code !== 'number') return undefined
  const headers = isRecord(error.headers) ? error.headers : {}
  const options = { cause: error, retryAfterMs: Number(headers['retry-after']) * 1000 || undefined }
  const body = typeof error.body === 'string' ? parseOrKeep(error.body) : error.body
  if (isStatus(body) && (body.status === 'Failure' || 'kind' in body))
    return new ApiError({ code, ...body }, options)

  // API Priority and Fairness responds in plain text, so only its headers or its message identify it.
  const message = typeof body === 'string' ? body : undefined
  const fromKubernetes =
    'audit-id' in headers ||
    'x-kubernetes-pf-flowschema-uid' in headers ||
    (String(error.message).startsWith('HTTP-Code: ') && message?.startsWith('Too many requests, please try'))
  return fromKubernetes ? new ApiError({ code, message }, options) : undefined
}

function parseOrKeep(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}
