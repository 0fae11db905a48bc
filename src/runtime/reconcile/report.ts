import { messageOf } from '../../base/usage-error.js'
import { ApiError } from '../../failure/api-error.js'
import type { ClassifiedError } from '../../failure/classification.js'
import { isClassifiedConflict } from '../../failure/classify.js'
import { PlannedWait } from '../../failure/errors.js'
import { withoutCredentials } from '../../failure/service-errors.js'
import { equal } from '../../kube/json.js'
import { writes, type Logger } from '../../observe/logger.js'
import type { Standing } from '../../resource/conditions.js'
import { decodeOrRaw } from '../cache/decode.js'
import type { ReconciledObject } from '../write/reconciled-object.js'
import { statusOf } from '../managed-fields/owned-status.js'
import type { ReconcileObserver, ReconcileResult } from '../telemetry/observer.js'
import type { ControllerDeps } from './deps.js'
import type { Outcome } from './outcome.js'
import type { ReconcileRequest } from './request.js'
import type { WriteResult } from './status-store.js'
import type { UserCall } from './user-call.js'

/** An outcome after the attempt to record it. */
export interface Recorded {
  outcome: Outcome
  written: WriteResult
}

type ReporterDeps = Pick<ControllerDeps, 'config' | 'log' | 'events' | 'observer' | 'status' | 'world'>

/** Tells the log, Events, the observer and the user's hooks about one reconcile. It never classifies an error. */
export class Reporter {
  readonly #reconcileID: string
  readonly #deps: ReporterDeps
  readonly #request: ReconcileRequest
  readonly #reconciled: ReconciledObject
  readonly #observer: ReconcileObserver
  /** There can be several: the one that the user's code threw, and a refusal to record it. */
  readonly #errors: ClassifiedError[] = []
  #log: Logger | undefined

  constructor(deps: ReporterDeps, request: ReconcileRequest, reconciled: ReconciledObject) {
    this.#reconcileID = deps.world.id()
    this.#observer = deps.observer.reconcileStarted(request, this.#reconcileID)
    this.#deps = deps
    this.#request = request
    this.#reconciled = reconciled
  }

  /** Adds the object and this reconcile's id to each line. It is made on first use, since most reconciles log nothing. */
  get log(): Logger {
    const fields = { object: this.#request.key, reconcileID: this.#reconcileID }
    return (this.#log ??= this.#deps.log.child({ ...fields, ...this.#observer.logFields }))
  }

  /** Runs the steps of the reconcile where the observer can follow them. */
  follow<T>(steps: () => T): T {
    return this.#observer.around ? this.#observer.around(steps) : steps()
  }

  /** Records a Warning Event. Default: on the reconciled object. */
  warn(reason: string, message: string, regarding = this.#reconciled.current): void {
    const { events, config } = this.#deps
    if (regarding) events.record(config.fieldManager, regarding, { type: 'Warning', reason, message })
  }

  /** A write met a conflict and will be sent again, so the reconcile goes on. */
  retriedConflict(thrown: unknown): void {
    this.#notify({ class: 'Transient', cause: 'conflict', message: messageOf(thrown), thrown }, true)
  }

  /** An error has ended the reconcile. */
  error(error: ClassifiedError): void {
    this.#errors.push(error)
    this.#notify(error, false)
  }

  /** The server refuses every status, so only the log and an Event can show that the stored one is out of date. */
  cannotRecord(error: ClassifiedError): void {
    this.log.warn({ error: error.message }, 'The status of this object is out of date')
    this.warn('StatusNotWritten', error.message)
  }

  /** The last step of a reconcile. */
  report(recorded: Recorded, userCall: UserCall): void {
    const { outcome } = recorded
    const changed = recorded.written === 'changed'
    for (const error of this.#errors)
      if (error !== outcome.error) this.log.info(errorFields(error), 'Could not record this error')
    this.#logOutcome(outcome, changed)
    const standing = outcome.state?.standing
    if (changed && standing && this.#deservesEvent(outcome, standing))
      this.warn(standing.reason, standing.message)
    this.#observer.ended({
      result: userCall.started || this.#errors.length > 0 ? resultOf(recorded, this.#errors) : undefined,
      errors: this.#errors,
      willRetry: outcome.error !== undefined && outcome.next.on !== 'change',
      timedOut: userCall.timedOutWork !== undefined,
      retriesExhausted: outcome.failure?.class === 'Retriable' && outcome.failure.final,
      failureClass: outcome.failure?.class,
    })
  }

  statusChange(): void {
    const { kind, options } = this.#deps.config
    const { current: object, loaded } = this.#reconciled
    if (!options.onStatusChange || !object || !loaded) return
    if (equal(statusOf(object), statusOf(loaded))) return
    this.#callHook('onStatusChange', () =>
      options.onStatusChange?.(decodeOrRaw(kind, object), decodeOrRaw(kind, loaded)),
    )
  }

  #notify(error: ClassifiedError, absorbed: boolean): void {
    this.#observer.error(error, absorbed)
    const { kind, options } = this.#deps.config
    const object = this.#reconciled.current
    if (!options.onError || !object) return
    const conflict = isClassifiedConflict(error)
    const report = { object: decodeOrRaw(kind, object), class: error.class, conflict, absorbed }
    this.#callHook('onError', () => options.onError?.(error.thrown, report))
  }

  /** A hook may throw or return a promise that rejects, and neither may affect the reconcile. */
  #callHook(name: string, call: () => unknown): void {
    new Promise((resolve) => resolve(call())).catch((thrown: unknown) =>
      this.log.error({ error: messageOf(thrown) }, `${name} failed`),
    )
  }

  #logOutcome({ next, state, failure, error }: Outcome, changed: boolean): void {
    const trigger = this.#request.reason
    if (!error && !failure) {
      if (!writes(this.#deps.log, 'debug')) return
      if (state) this.log.debug({ ...state.standing, changed, trigger }, 'Reconciled')
      else if (next.on === 'stale')
        this.log.debug({ trigger }, 'The object has changed, so it is reconciled again')
      return
    }
    const fields = {
      ...(error ? errorFields(error) : { class: failure?.class }),
      retryInMs: 'afterMs' in next ? next.afterMs : undefined,
      trigger,
    }
    if (error?.thrown instanceof PlannedWait) return this.log.info(fields, 'Waiting')
    if (!failure && next.on === 'denial') return this.log.info(fields, 'Still denied')
    if (!failure) return this.log[state ? 'warn' : 'info'](fields, 'Requeued, with no attempt spent')
    if (failure.class === 'Capacity')
      return this.log[changed ? 'info' : 'debug'](
        { ...fields, pool: failure.pool },
        'Parked until there is room',
      )
    const details = { ...fields, retryCount: failure.retryCount, stack: error && usefulStack(error) }
    if (failure.final) this.log.error(details, 'Stalled')
    else this.log.warn(details, 'Failed, and will be retried')
  }

  /** Being parked is not a problem, so it gets an Event only where status cannot show it. */
  #deservesEvent({ failure, error }: Outcome, { state }: Standing): boolean {
    if (failure?.class === 'Capacity') return !this.#deps.status.isVisible
    if (error?.thrown instanceof PlannedWait) return false
    return error !== undefined || state === 'Stalled'
  }
}

const errorFields = ({ class: errorClass, message, thrown }: ClassifiedError): object => ({
  class: errorClass,
  error: message,
  ...(thrown instanceof ApiError && { reason: thrown.reason, code: thrown.code }),
})

/** A stack helps with a bug in the controller. It is noise for a refused request or an error thrown on purpose. */
const usefulStack = ({ class: errorClass, thrown }: ClassifiedError): string | undefined =>
  errorClass === 'Retriable' && thrown instanceof Error && !(thrown instanceof ApiError)
    ? thrown.stack && withoutCredentials(thrown.stack)
    : undefined

/**
 * A conflict, a full pool and an error about a version that has since been replaced do not count as errors.
 * Otherwise an alert on the error rate would report false failures.
 */
function resultOf(
  { outcome: { next }, written }: Recorded,
  errors: readonly ClassifiedError[],
): ReconcileResult {
  const failed = errors.some((error) => error.class === 'Retriable' || error.class === 'Terminal')
  if (failed && written !== 'stale') return 'error'
  if (errors.length > 0 || next.on === 'stale') return 'requeue'
  if (!('afterMs' in next)) return 'success'
  return next.afterMs > 0 ? 'requeue_after' : 'requeue'
}
