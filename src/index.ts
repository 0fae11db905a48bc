/**
 * A Kubernetes controller runtime for TypeScript.
 *
 * @packageDocumentation
 */
export { ApiError, type ApiStatus } from './failure/api-error.js'
export { backoffDelay, type Backoff } from './failure/backoff.js'
export { classifyError, isConflict, type ErrorClass } from './failure/classify.js'
export {
  withConflictRetry,
  type ConflictBudget,
  type ConflictRetryOptions,
} from './failure/conflict-retry.js'
export { CapacityError, TerminalError, TransientError } from './failure/errors.js'
export { probeUntilRefused, type ProbeResult } from './failure/pass.js'
export type { RetryOptions } from './failure/policy.js'
export type { Duration } from './observe/duration.js'
