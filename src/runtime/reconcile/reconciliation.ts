import { withConflictRetry } from '../../failure/conflict-retry.js'
import { ReconciledObject } from '../client/reconciled-object.js'
import type { ClientScope } from '../client/scope.js'
import { Turns } from '../client/turns.js'
import type { ControllerDeps } from './deps.js'
import { Reporter } from './report.js'
import type { ReconcileRequest } from './request.js'
import { UserCall } from './user-call.js'

/** The parts of one reconcile of one key. They live until that reconcile ends. */
export interface Reconciliation {
  readonly deps: ControllerDeps
  readonly request: ReconcileRequest
  readonly reconciled: ReconciledObject
  readonly scope: ClientScope
  readonly userCall: UserCall
  readonly reporter: Reporter
  /** `pause.outages` as it was when this reconcile began. */
  readonly outagesBefore: number
}

export function createReconciliation(deps: ControllerDeps, request: ReconcileRequest): Reconciliation {
  const { config, status, client, cache, watches, readTracker, echoFilter, writeHistory } = deps
  const { clock, random } = deps.world
  const reconciled = new ReconciledObject(config.kind, request.key, status)
  const reporter = new Reporter(deps, request, reconciled)
  const scope: ClientScope = {
    reconciled,
    fieldManager: config.fieldManager,
    log: reporter.log,
    client,
    cache,
    watches,
    readTracker,
    echoFilter,
    writeHistory,
    sharedTargets: deps.sharedTargets,
    isHeld: deps.isHeld,
    warnings: deps.warnings,
    turns: new Turns(),
    retryConflicts: (operation, write) =>
      withConflictRetry(write, {
        // Each stale result uses up a retry. So an object that changes under every reconcile ends in a warning
        // and a backoff, as any other run of conflicts does.
        retries: Math.max(0, config.conflictBudget.retries - request.streak.staleResults),
        baseMs: config.conflictBudget.baseMs,
        operation,
        clock,
        random,
        signal: deps.halted,
        log: reporter.log,
        // The last conflict is thrown, and so is reported like any other error.
        onConflict: (conflict, last) =>
          last ? deps.observer.conflictRetriesExhausted(operation) : reporter.retriedConflict(conflict),
      }),
  }
  const userCall = new UserCall(clock, config.timeoutMs)
  return { deps, request, reconciled, scope, reporter, userCall, outagesBefore: deps.pause.outages }
}
