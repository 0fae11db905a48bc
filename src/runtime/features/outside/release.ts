// What happens to an owner's outside resources when it is deleted.
import type { Ensured, EnsureOptions, Outside } from '../../define/outside-types.js'
import { labelOf } from '../../ownership/outside-record.js'
import { decodeOrRaw } from '../../cache/decode.js'
import { ReconcileContext } from '../../reconcile/context.js'
import { EarlyReturn } from '../../reconcile/user-call.js'
import { scopeFor } from '../../write/scope.js'
import { CallFailed } from './connection.js'
import { create, recover } from './identify.js'
import { howToForget, type Item } from './item.js'
import { needsDesired, remove } from './remove.js'
import { Stop } from './stop.js'
import type { Visit } from './visit.js'

// Any tenant can write a long list, and must not keep a worker or an account's rate to itself.
const mostAtOnce = 16

/** Deletes them in the reverse order of their creation, and then lets the owner go. */
export async function release(visit: Visit): Promise<void> {
  const { ledger, run } = visit
  const kept = ledger.entries.filter(({ name, key }) => visit.item(name, key)?.isKept)
  const due = ledger.entries
    .filter((entry) => !kept.includes(entry))
    .flatMap(({ name, key }) => visit.item(name, key) ?? [])
  for (const item of due.toReversed().slice(0, mostAtOnce))
    await remove(item).catch((error: unknown) => withAdvice(visit, item, error))
  if (due.length > mostAtOnce)
    throw new Stop({ state: 'Reconciling', reason: 'Deleting', message: 'Deleting outside resources' }, 100)
  const strangers = ledger.entries.filter(({ name, key }) => !visit.item(name, key)).map(labelOf)
  for (const item of kept.flatMap(({ name, key }) => visit.item(name, key) ?? []))
    item.note('Keeping an outside resource whose owner is deleted', item.held?.id)
  if (strangers.length === 0) return ledger.close()
  // They may be another controller's, which would wait for ours in turn.
  for (const entry of kept.slice(0, mostAtOnce))
    await ledger.drop(labelOf(entry), () => !run.reconciled.edited)
  const message = `This controller has no outside resource for ${strangers.join(', ')}. Declare it again, or to leave it behind, run: ${howToForget(run, strangers.join(','))}`
  throw new Stop(
    { state: 'Stalled', reason: 'UnknownResource', message },
    kept.length > mostAtOnce ? 100 : Infinity,
  )
}

function withAdvice({ secrets }: Visit, item: Item, error: unknown): never {
  if (!(error instanceof CallFailed)) throw error
  const cure =
    secrets.missing.length > 0
      ? `Restore ${[...new Set(secrets.missing)].join(' and ')}`
      : 'This is tried again'
  const message = `${error.message}. ${cure}, or to leave the resource behind, run: ${item.howToForget}`
  throw new CallFailed(error.handler, message, error.cause)
}

/**
 * What was desired may hold a secret, so it is never stored. If a deletion needs it, the user's `reconcile` is asked
 * as under `plan`, until it has passed each such resource to `ctx.ensure`.
 */
export async function recallDesired(visit: Visit): Promise<void> {
  const { run, ledger } = visit
  const isLacking = (): boolean =>
    ledger.entries.some(({ name, key }) => {
      const item = visit.item(name, key)
      return item && !item.isKept && needsDesired(item) && item.memory.sent === undefined
    })
  if (!isLacking()) return

  async function ensure(
    resource: Outside,
    desired: unknown,
    options: EnsureOptions = {},
  ): Promise<Ensured | undefined> {
    if (desired === undefined) return undefined
    const item = visit.itemFor(resource, options)
    item.memory.sent ??= desired
    // What the code passes to a later call may depend on this one's result.
    const id =
      isLacking() &&
      (await visit.inTurn(() => (needsDesired(item) && !item.isKept ? create(item, desired) : recover(item))))
    const observed = id ? await visit.inTurn(() => item.read(id)) : undefined
    if (!id || observed === undefined) throw new EarlyReturn('The owner is being deleted')
    return { id, observed }
  }
  const dryRun = { ...run, scope: scopeFor(run.scope, { dryRun: true }), deps: { ...run.deps, dryRun: true } }
  const plain = new ReconcileContext(dryRun, 0, () => {})
  const ctx = Object.assign(plain, { ensure, get: visit.secrets.following(plain.get) })
  const owner = decodeOrRaw(run.reconciled.kind, visit.owner)
  delete owner.metadata.deletionTimestamp
  try {
    await run.deps.config.options.reconcile(owner, ctx)
  } catch (error) {
    // After any other error, what is still lacking stops the deletion with a message of its own.
    if (error instanceof Stop || error instanceof CallFailed) throw error
  }
}
