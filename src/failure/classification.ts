import type { ApiError } from './api-error.js'

/** The four classes of error. */
export type ErrorClass = 'Transient' | 'Capacity' | 'Retriable' | 'Terminal'

/** A class, with the facts that handling it needs. */
export type Classification =
  | { class: 'Transient'; cause: TransientCause; retryAfterMs?: number; isThrottled?: boolean }
  | { class: 'Capacity'; pool: string; isQuota?: boolean }
  | { class: 'Retriable'; retryAfterMs?: number }
  /** `denied` says that the cluster's rules refused the request, and they can change with no event to tell us. */
  | { class: 'Terminal'; reason: string; denied?: boolean }

/**
 * What is behind a Transient error. It decides when the error shows in status.
 * - `conflict`: someone else wrote first, and a fresh read can cure it.
 * - `outage`: the API server, its storage or a gateway before it could not serve this request.
 * - `interruption`: the whole manager is paused or stopping, or the object is gone.
 * - `dependency`: anything else, such as a webhook or a service that the controller calls.
 */
export type TransientCause = 'conflict' | 'outage' | 'interruption' | 'dependency'

/** What was thrown, with its class. `apiError` is the failed request that decided the class, if one did. */
export type ClassifiedError = Classification & { thrown: unknown; message: string; apiError?: ApiError }
