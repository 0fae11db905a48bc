import type { Random } from '../observe/clock.js'
import { toMs, type Duration } from '../base/duration.js'
import { UsageError } from '../base/usage-error.js'
import { backoffDelay } from './backoff.js'
import type { ClassifiedError, TransientCause } from './classification.js'

/** A controller's `retry` option. */
export interface RetryOptions {
  /** The wait after each Retriable failure. The failure after the last is final. Default: back off without end. */
  delays?: readonly Duration[]
  /** The wait after a Transient error. Default: back off from 100 ms. */
  transientDelay?: Duration
  /**
   * With `delays`, goes on reconciling a Stalled object, as one that expires or can be run again needs. Your
   * `reconcile` must then restate the failure itself. Default: false.
   */
  reconcileStalled?: boolean
}

/** {@link RetryOptions} in milliseconds. A policy with `delays` is called bounded. */
export interface RetryPolicy {
  delays?: readonly number[]
  transientDelay?: number
  /** Shows a failing dependency in status without waiting to see whether it keeps failing. */
  showAtOnce?: boolean
}

/** What an object has met since it last made progress. */
export interface History {
  retryCount: number
  /** Transient errors in a row, and how long ago the first of them was. */
  transients: number
  transientForMs: number
  /** Denials in a row. */
  denials: number
}

/** What follows an error. */
export type RetryDecision =
  /** `show` says to put the error in status. */
  | { action: 'backoff'; afterMs: number; show: boolean }
  | { action: 'park'; pool: string }
  | { action: 'retry'; afterMs: number; retryCount: number }
  /** With `afterMs`, the Stalled object is tried again, in case the cause has been fixed. */
  | { action: 'stall'; reason: string; afterMs?: number }

/** Cleanup backs off without end, and someone is waiting to learn why the object is still there. */
export const cleanupPolicy: RetryPolicy = { showAtOnce: true }

const transientBackoff = { baseMs: 100, maxMs: 300_000 }
export const retryBackoff = { baseMs: 1000, maxMs: 300_000 }

export function retryPolicy({ delays, transientDelay }: RetryOptions = {}): RetryPolicy {
  if (delays !== undefined && !(delays instanceof Array)) {
    throw new UsageError(`retry.delays must be a list of durations, such as ['1m', '2m', '5m'].`)
  }
  return {
    delays: delays?.map((delay, index) => toMs(delay, `retry.delays[${index}]`)),
    transientDelay: transientDelay === undefined ? undefined : toMs(transientDelay, 'retry.transientDelay'),
  }
}

/** The whole failure model: an error's class and the object's history decide what happens next. */
export function decide(
  error: ClassifiedError,
  history: History,
  policy: RetryPolicy,
  random: Random,
): RetryDecision {
  switch (error.class) {
    case 'Transient': {
      const delay = policy.transientDelay ?? backoffDelay(transientBackoff, history.transients + 1, random)
      const show = showsInStatus(error.cause, history, policy)
      return { action: 'backoff', afterMs: Math.max(delay, error.retryAfterMs ?? 0), show }
    }
    case 'Capacity':
      return { action: 'park', pool: error.pool }
    case 'Retriable': {
      const retryCount = history.retryCount + 1
      const delay = policy.delays
        ? policy.delays[retryCount - 1]
        : backoffDelay(retryBackoff, retryCount, random)
      if (delay === undefined) return { action: 'stall', reason: 'RetriesExhausted' }
      return { action: 'retry', afterMs: Math.max(delay, error.retryAfterMs ?? 0), retryCount }
    }
    case 'Terminal': {
      const retried = error.denied && !policy.delays
      const afterMs = retried ? backoffDelay(retryBackoff, history.denials + 1, random) : undefined
      return { action: 'stall', reason: error.reason, afterMs }
    }
  }
}

/** A Transient error that soon passes is not worth a write, but one that keeps coming must not hide behind Ready. */
function showsInStatus(
  cause: TransientCause,
  { transients, transientForMs }: History,
  { showAtOnce = false }: RetryPolicy,
): boolean {
  switch (cause) {
    case 'dependency':
      return showAtOnce || transients >= 5 || transientForMs >= 10_000
    case 'outage':
      // A server that is ready, and refuses this object's requests for so long, has no outage. An aggregated API may.
      return transients >= 5 && transientForMs >= 60_000
    case 'conflict':
    case 'interruption':
      return false
  }
}
