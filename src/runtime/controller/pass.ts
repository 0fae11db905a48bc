import type { KubeObject } from '../../kube/kind.js'
import type { ManagerDeps } from '../reconcile/deps.js'
import type { Outcome } from '../reconcile/outcome.js'
import type { Reconciliation } from '../reconcile/reconciliation.js'
import type { ReconcileRequest } from '../reconcile/request.js'

/**
 * Narrows a manager to one reconcile of some objects, as `preview` and `plan` do. Such a manager starts no event source,
 * takes no Lease and serves no webhook.
 */
export interface Pass {
  /** They replace the manager's own. */
  readonly deps: Partial<Pick<ManagerDeps, 'program' | 'dryRun' | 'events' | 'pause' | 'throttle'>>
  /** Which of the objects to queue at the start. */
  choose(objects: readonly KubeObject[]): KubeObject[]
  /** The request to carry out in place of the scheduler's, if any. */
  admit(request: ReconcileRequest, object: KubeObject | undefined): ReconcileRequest | undefined
  ended(run: Reconciliation, outcome: Outcome): void
}
