import { withConflictRetry } from '../../failure/conflict-retry.js'
import type { ChildHooks, ChildScope } from '../children/scope.js'
import type { Slot } from '../state/key-states.js'
import { ReconciledObject } from '../write/reconciled-object.js'
import { Turns } from '../write/turns.js'
import type { ControllerDeps } from './deps.js'
import { nothingToDo, type Circumstances, type Outcome } from './outcome.js'
import { Reporter } from './report.js'
import type { ReconcileRequest } from './request.js'
import { UserCall } from './user-call.js'

/** The parts of one reconcile of one key. They live until that reconcile ends. */
export interface Reconciliation {
  readonly deps: ControllerDeps
  readonly request: ReconcileRequest
  readonly reconciled: ReconciledObject
  readonly scope: ChildScope
  readonly userCall: UserCall
  readonly reporter: Reporter
  /** `pause.outages` as it was when this reconcile began. */
  readonly outagesBefore: number
}

/** The error of a `ctx` call that came after its reconcile had ended. The next reconcile fails with it. */
export const lateError: Slot<{ error: unknown }> = {}

export function createReconciliation(
  deps: ControllerDeps,
  hooks: readonly ChildHooks[],
  request: ReconcileRequest,
): Reconciliation {
  const { config, status, states, world } = deps
  const reconciled = new ReconciledObject(config.kind, request.key, status)
  const reporter = new Reporter(deps, request, reconciled)
  const log: ChildScope['log'] = {
    info: (fields, message) => reporter.log.info(fields, message),
    warn: (fields, message) => reporter.log.warn(fields, message),
  }
  const scope: ChildScope = {
    // A copy sets this. If a copy added it, V8 would give each a shape of its own, and every use of a scope would be slow.
    fence: undefined,
    reconciled,
    deps,
    hooks,
    states,
    world,
    identity: deps.identity,
    fieldManager: config.fieldManager,
    log,
    client: deps.client,
    dryRunClient: deps.dryRunClient,
    cache: deps.cache,
    watches: deps.watches,
    readTracker: deps.readTracker,
    echoFilter: deps.echoFilter,
    turns: new Turns(),
    asked: { applied: new Set(), made: new Map() },
    startedAt: states.tick(),
    staleResults: request.streak.staleResults,
    warn: (reason, message, regarding) => reporter.warn(reason, message, regarding),
    retryConflicts: (operation, write) =>
      withConflictRetry(write, {
        // Each stale result uses up a retry. So an object that changes under every reconcile ends in a warning
        // and a backoff, as any other run of conflicts does.
        retries: Math.max(0, config.conflictBudget.retries - request.streak.staleResults),
        baseMs: config.conflictBudget.baseMs,
        operation,
        clock: world.clock,
        random: world.random,
        signal: deps.halted,
        log,
        // The last conflict is thrown, and so is reported like any other error.
        onConflict: (conflict, last) =>
          last ? deps.observer.conflictRetriesExhausted(operation) : reporter.retriedConflict(conflict),
      }),
  }
  const onLateError = (error: unknown): void => {
    const object = deps.watches.object(request.key)
    if (!object || !deps.isHeld(request.key)) return
    states.set(request.key, lateError, { error })
    // After a failure a retry is planned already, and to hasten it would make a loop.
    if (!status.read(object).nextRetryTime) deps.queue.add(request.key, 'retry')
  }
  const userCall = new UserCall({
    world,
    timeoutMs: config.timeoutMs,
    isLeading: deps.isLeading,
    onLateError,
  })
  return { deps, request, reconciled, scope, reporter, userCall, outagesBefore: deps.pause.outages }
}

/** The outcome when the object has changed under this reconcile: a new one starts at once, unless the object is gone. */
export const dropped = ({ reconciled }: Reconciliation): Outcome =>
  reconciled.current ? { next: { on: 'stale' } } : nothingToDo

export function circumstancesOf({ deps, request, reconciled: { current } }: Reconciliation): Circumstances {
  return {
    before: current ? deps.status.read(current) : { retryCount: 0 },
    streak: request.streak,
    now: deps.world.clock.now(),
    random: deps.world.random,
    cleaningUp: current?.metadata.deletionTimestamp !== undefined,
  }
}
