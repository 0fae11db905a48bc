import type { ApiError } from './api-error.js'
import type { Classification, ClassifiedError, ErrorClass } from './classification.js'
import { classifyApiError } from './classify-api-error.js'
import { CapacityError, TerminalError, TransientError } from './errors.js'
import { asApiError, isStatus } from './foreign-errors.js'
import { classifyServiceError, describeError } from './service-errors.js'

/**
 * Names the class of an `ApiError`, a bare `Status`, an `@kubernetes/client-node` exception, a `Response`, an error of the
 * AWS SDK, a Node.js system error or anything else that was thrown. It looks through `cause`. No error gives `undefined`.
 *
 * @example
 * if (classifyError(error) === 'Transient') return tryLater()
 */
export function classifyError(error: unknown): ErrorClass | undefined {
  if (error === undefined || error === null || (isStatus(error) && error.status === 'Success'))
    return undefined
  return classify(error).class
}

/** Whether this is a conflict that a fresh read can cure. */
export function isConflict(error: unknown): boolean {
  return isClassifiedConflict(classify(error))
}

export const isClassifiedConflict = (error: Classification): boolean =>
  error.class === 'Transient' && error.cause === 'conflict'

// Bounds the walk, since causes can form a ring.
const deepestCause = 8

/** Classifies by the outermost error that we recognise. */
export function classify(error: unknown): ClassifiedError {
  const message = describeError(error)
  let link = error
  for (let depth = 0; depth < deepestCause; depth++) {
    const found = recognise(link)
    if (found) return { ...found, thrown: error, message }
    if (!(link instanceof Error)) break
    link = link.cause
  }
  return { class: 'Retriable', thrown: error, message }
}

/** The same error, in a situation where it says nothing about the object. */
export const asInterruption = (error: ClassifiedError): ClassifiedError =>
  isClassifiedConflict(error) ? error : { ...factsOf(error), class: 'Transient', cause: 'interruption' }

/** The same error, in a situation where it says nothing about the object, but must show if it keeps coming. */
export const asDependencyFailure = (error: ClassifiedError): ClassifiedError => ({
  ...factsOf(error),
  class: 'Transient',
  cause: 'dependency',
})

/** The same error, in a situation where it is an ordinary failure of the object. */
export const asRetriable = (error: ClassifiedError): ClassifiedError => ({
  ...factsOf(error),
  class: 'Retriable',
})

const factsOf = (
  error: ClassifiedError,
): Pick<ClassifiedError, 'thrown' | 'message'> & { retryAfterMs?: number } => ({
  thrown: error.thrown,
  message: error.message,
  retryAfterMs: 'retryAfterMs' in error ? error.retryAfterMs : undefined,
})

function recognise(error: unknown): (Classification & { apiError?: ApiError }) | undefined {
  if (error instanceof TransientError) {
    return { class: 'Transient', cause: 'dependency', retryAfterMs: error.retryAfterMs }
  }
  if (error instanceof CapacityError) return { class: 'Capacity', pool: error.pool }
  if (error instanceof TerminalError) return { class: 'Terminal', reason: error.reason }
  if (typeof error === 'object' && error !== null && 'code' in error && error.code === 'ENOSPC') {
    return { class: 'Capacity', pool: 'ENOSPC' }
  }
  const apiError = asApiError(error)
  return apiError ? { ...classifyApiError(apiError), apiError } : classifyServiceError(error)
}
