import type { Context } from '../../index.js'
import { ConfigMap } from '../../kube/kinds.js'
import { isOwnedBy } from '../decide/job-state.js'
import { claimName, labelsFor } from '../decide/names.js'
import { refusal, wait, type Refusal, type Wait } from '../decide/refusal.js'
import { AgentRun, hasStarted, isFinished, wantsToRun } from '../resources/run.js'
import type { CreationOrder } from './creation-order.js'

/**
 * Claims the run's idempotency key, or says why it cannot. The claim is a ConfigMap that only one run can own. A run
 * is a duplicate only of one that has been given a Job, since any other may yet be refused.
 */
export async function claimKey(
  run: AgentRun,
  order: CreationOrder,
  ctx: Context<AgentRun>,
): Promise<Refusal | Wait | undefined> {
  const name = claimName(run)
  if (!name) return undefined
  const claim = await ctx.get(ConfigMap, name)
  if (claim && isOwnedBy(claim, run)) return undefined
  const contenders = await ctx.list(AgentRun, { index: { name: 'claim', value: name } })
  // A run gives up its claim when it finishes, and from then on holds the key by existing.
  const finished = contenders.find(
    (other) => isFinished(other) && hasStarted(other) && !other.metadata.deletionTimestamp,
  )
  if (finished) return behind(finished)
  if (!claim) {
    // Runs that leave the queue together are reconciled in any order, and the first that was created must get the key.
    const older = contenders.find(
      (other) => order.isBefore(other, run) && wantsToRun(other) && !other.metadata.deletionTimestamp,
    )
    if (older) return behind(older)
    const labels = labelsFor({ 'agent-run': run.metadata.name, agent: run.spec.agentRef.name })
    // If another run has just taken the key, the second look finds its claim.
    return (await ctx.claim(ConfigMap, { metadata: { name, labels } }))
      ? undefined
      : claimKey(run, order, ctx)
  }

  const owner = claim.metadata.ownerReferences?.find(({ kind }) => kind === AgentRun.kind)
  const holder = owner && (await ctx.get(AgentRun, owner.name, { live: true }))
  if (holder && isOwnedBy(claim, holder) && (hasStarted(holder) || !isFinished(holder)))
    return holder.metadata.deletionTimestamp
      ? wait('IdempotencyKeyInUse', 'Waiting for a deleted run to give up spec.idempotencyKey')
      : behind(holder)
  await ctx.client.delete(ConfigMap, claim)
  return wait('Queued', 'Taking spec.idempotencyKey from a run that no longer needs it', 0)
}

function behind(other: AgentRun): Refusal | Wait {
  const { name } = other.metadata
  if (!hasStarted(other))
    return wait(
      'IdempotencyKeyInUse',
      `Waiting to see whether AgentRun ${name} starts, which has the same spec.idempotencyKey`,
    )
  const reason = isFinished(other) ? 'IdempotencyKeyCompleted' : 'IdempotencyKeyInUse'
  return refusal(
    'Duplicate',
    reason,
    `AgentRun ${name} holds spec.idempotencyKey. Use another key, or delete that run.`,
  )
}
