import type { Registry } from 'prom-client'
import type { ClassifiedError, ErrorClass } from '../../failure/classification.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { QueueReason } from '../watches/event-source.js'

/** The one interface through which the runtime is measured. `Metrics` implements it, and `withSpans` adds to that. */
export interface Observer {
  /** A request to the API server has ended. The code is 0 if there was no response. */
  request(request: { method: string; host: string; code: number }): void
  paused(paused: boolean): void
  leading(lease: string, leading: boolean): void
  /** Whether the list of a controller's own kind keeps failing. */
  listFailing(resource: string, failing: boolean): void
  /** Called once for each controller. `snapshot` may be called at any time. */
  controller(config: ControllerConfig, snapshot: () => ControllerSnapshot): ControllerObserver
}

export interface ControllerSnapshot {
  /** Keys that wait for a worker, those in the backlog included. */
  queued: number
  backlog: number
  parked: number
  /** How long each reconcile under way has run. */
  runningMs: number[]
}

export interface ControllerObserver {
  /** For the metrics of a feature, which only the controllers that use it have. */
  readonly registry: Registry
  queued(): void
  conflictRetriesExhausted(operation: string): void
  /** A reconcile has been put off, because changes by this field manager have used up the object's budget. */
  throttled(manager: string): void
  reconcileStarted(
    request: { key: string; reason: QueueReason; queuedMs: number },
    id: string,
  ): ReconcileObserver
}

/** Follows one reconcile. */
export interface ReconcileObserver {
  /** For each of its log lines. */
  readonly logFields?: object
  /** Runs its steps, so that what they start can be told from other work. */
  around?<T>(steps: () => T): T
  /** An `absorbed` error is a conflict whose write was sent again. */
  error(error: ClassifiedError, absorbed: boolean): void
  ended(summary: ReconcileSummary): void
}

/** The values of controller-runtime's `result` label. */
export type ReconcileResult = 'success' | 'error' | 'requeue' | 'requeue_after'

export interface ReconcileSummary {
  /** It is `undefined` if the user's code was not called and nothing failed, as for a deleted object. */
  result: ReconcileResult | undefined
  /** The errors that were not absorbed. */
  errors: readonly ClassifiedError[]
  willRetry: boolean
  timedOut: boolean
  retriesExhausted: boolean
  /** The class of the failure or parking that it recorded. */
  failureClass: ErrorClass | undefined
}
