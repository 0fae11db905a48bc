// The refusals that do not depend on what an object holds, in the real server's words.
import { ApiError, type ApiStatus } from '../../failure/api-error.js'
import { resourceName } from '../../kube/kind.js'
import { invalid, type Problems } from './objects/errors.js'

interface Resource {
  group: string
  plural: string
}

/** A refusal is an answer and no fault, so it is not worth the time that a stack trace takes. */
export function refusal(status: ApiStatus): ApiError {
  const { stackTraceLimit } = Error
  Error.stackTraceLimit = 0
  const error = new ApiError(status)
  Error.stackTraceLimit = stackTraceLimit
  return error
}

export const detailsOf = ({ group, plural }: Resource, name: string): NonNullable<ApiStatus['details']> => ({
  name: name || undefined,
  group: group || undefined,
  kind: plural || undefined,
})

export const badRequest = (message: string): ApiError => refusal({ code: 400, message })

export const notFound = (type: Resource, name: string): ApiError =>
  refusal({ code: 404, message: `${resourceName(type)} "${name}" not found`, details: detailsOf(type, name) })

export const unknownPath = (): ApiError =>
  refusal({ code: 404, message: 'the server could not find the requested resource', details: {} })

export const methodNotAllowed = (): ApiError =>
  refusal({
    code: 405,
    message: 'the server does not allow this method on the requested resource',
    details: {},
  })

export const conflict = (type: Resource, name: string, why: string): ApiError =>
  refusal({
    code: 409,
    message: `Operation cannot be fulfilled on ${resourceName(type)} "${name}": ${why}`,
    details: detailsOf(type, name),
  })

type Causes = NonNullable<ApiStatus['details']>['causes']

export function forbidden(type: Resource, name: string, why: string, causes?: Causes): ApiError {
  const subject = name ? `${resourceName(type)} "${name}"` : resourceName(type)
  const message = subject ? `${subject} is forbidden: ${why}` : `forbidden: ${why}`
  return refusal({ code: 403, message, details: { ...detailsOf(type, name), causes } })
}

export const internalError = (message: string): ApiError =>
  refusal({ code: 500, message: `Internal error occurred: ${message}`, details: { causes: [{ message }] } })

/** An error of the server's storage, which has no reason. */
export const storageError = (message: string): ApiError =>
  Object.assign(refusal({ code: 500, message }), { reason: '' })

/** Throws if a request's options, such as its `ListOptions`, have problems. */
export function refuseOptions(kind: string, { causes }: Problems): void {
  if (causes.length > 0) throw invalid({ group: 'meta.k8s.io', kind }, '', causes)
}

export const statusOf = ({ code, reason, message, details }: ApiError): object => ({
  kind: 'Status',
  apiVersion: 'v1',
  metadata: {},
  status: 'Failure',
  message,
  reason: reason === '' || reason === 'Unknown' ? undefined : reason,
  details,
  code,
})
