// Lays what a reconcile has learnt about outside resources over the outcome of the user's code.
import { poolOf, type ConditionInput } from '../../../resource/conditions.js'
import { statusOf } from '../../managed-fields/owned-status.js'
import { isFinished, keepAttempts, type Outcome } from '../../reconcile/outcome.js'
import { circumstancesOf } from '../../reconcile/reconciliation.js'
import type { Stop } from './stop.js'
import type { Visit } from './visit.js'

export async function conclude(visit: Visit, given: Outcome): Promise<Outcome> {
  const { stops, nextLookMs, failedPoll } = visit
  const stop =
    stops.find(({ standing }) => standing.state === 'Stalled') ??
    stops.find(({ isNoNews }) => !isNoNews) ??
    stops[0]
  if (!stop && nextLookMs === undefined) return given
  let outcome = stop ? stoppedAt(visit, stop, given) : given
  // An object that the user's code has failed is not retried.
  if (given.state?.standing.state !== 'Stalled')
    outcome = lookingAgain(
      visit,
      outcome,
      Math.min(nextLookMs ?? Infinity, ...stops.map(({ afterMs }) => afterMs)),
    )

  if (failedPoll) {
    visit.run.reporter.log.warn({ error: failedPoll }, 'A poll failed, and will be retried')
    return withSynced(visit, outcome, { status: 'False', reason: 'PollFailed', message: failedPoll })
  }
  if (!stop) return withSynced(visit, outcome, { status: 'True', reason: 'Synced', message: '' })
  // An owner that has never been in order has no such condition yet.
  if (stop.isNoNews || !syncedOf(visit)) return outcome
  const { reason, message } = stop.standing
  return withSynced(visit, outcome, { status: 'False', reason, message })
}

const syncedOf = ({ run: { reconciled } }: Visit) =>
  reconciled.current && statusOf(reconciled.current).conditions?.find(({ type }) => type === 'Synced')

function stoppedAt({ run }: Visit, { standing, isNoNews }: Stop, outcome: Outcome): Outcome {
  const { before } = circumstancesOf(run)
  run.scope.asked.doubt ??= `it stops at an outside resource: ${standing.message}`
  if (!isFinished(outcome)) return outcome
  return { ...outcome, state: isNoNews && before.standing ? undefined : keepAttempts(before, standing) }
}

function lookingAgain({ run }: Visit, outcome: Outcome, afterMs: number): Outcome {
  const { next, state } = outcome
  if (afterMs >= ('afterMs' in next ? next.afterMs : Infinity)) return outcome
  // A backoff keeps a parked owner's place in its pool.
  const isParked = !state && poolOf(circumstancesOf(run).before.standing) !== undefined
  return {
    ...outcome,
    next: isParked ? { on: 'backoff', afterMs } : { on: 'timer', afterMs, purpose: 'requeue' },
  }
}

async function withSynced(
  visit: Visit,
  outcome: Outcome,
  value: Omit<ConditionInput, 'type'>,
): Promise<Outcome> {
  const { run } = visit
  const synced = { type: 'Synced', ...value }
  const { fields, state } = outcome
  // The conditions of a result replace all others.
  if (state && fields && 'conditions' in fields)
    return { ...outcome, fields: { ...fields, conditions: [...(fields.conditions ?? []), synced] } }
  const owner = run.reconciled.require()
  const stored = syncedOf(visit)
  const isStored =
    stored?.reason === synced.reason && stored?.observedGeneration === owner.metadata.generation
  if (!isStored && !run.reconciled.stale) await run.deps.status.setCondition(run.scope, synced.type, synced)
  return outcome
}
