// Deletes one resource, and drops its entry only once it is known to be gone.
import { outcomeUnknown, whileInDoubt } from './ensure.js'
import { create, HeldByAnother, hold, inOtherAccount, letGo, recover, yieldToMaker } from './identify.js'
import type { Item } from './item.js'

/** An idempotent service tells the id only to another create, and that takes what was desired. */
export const needsDesired = (item: Item): boolean =>
  Boolean(item.resource.idempotent && !item.resource.find) &&
  !item.held &&
  !item.entry.isAdopted &&
  !item.createdId &&
  item.isInDoubt

export async function remove(item: Item): Promise<void> {
  if (!item.ledger.entry(item.label)) return
  try {
    for (let id = await identify(item); id; id = await nextAfter(item, id)) await deleteUntilGone(item, id)
  } catch (error) {
    if (!(error instanceof HeldByAnother)) throw error
  }
  if (item.ledger.entry(item.label)) await item.forget()
}

async function identify(item: Item): Promise<string | undefined> {
  // Only the annotation says that it was adopted, and that is too little for a deletion.
  if (item.entry.isAdopted && !item.held) {
    item.run.reporter.warn(
      'OutsideKept',
      `The ${item.label} is kept, since status does not show its adoption`,
    )
    return undefined
  }
  if (item.held?.isReference && item.idToAdopt !== item.held.id) return void (await letGo(item, item.held.id))
  if (item.held?.by === 'adopt') await yieldToMaker(item, item.held.id, { isLive: true })
  const isSettled = item.isSettled
  const id = await recover(item)
  if (id || !item.isInDoubt) return id
  if (item.isInOtherAccount) throw inOtherAccount(item)
  if (item.resource.find) {
    if (!isSettled) throw whileInDoubt(item)
    return undefined
  }
  const { sent } = item.memory
  if (!needsDesired(item) || sent === undefined) throw outcomeUnknown(item)
  return create(item, sent)
}

async function deleteUntilGone(item: Item, id: string): Promise<void> {
  if (await isGone(item, id)) {
    if (item.entry.call !== 'delete') item.note('An outside resource was gone before its deletion', id)
    return
  }
  if (item.memory.deletedId !== id || item.isSettled) {
    await item.delete(id)
    if (await isGone(item, id)) return
  }
  throw item.waiting(`Waiting for ${item.label} ${id} to be deleted`)
}

async function isGone(item: Item, id: string): Promise<boolean> {
  const isSettled = item.isSettled
  if ((await item.read(id)) !== undefined) return false
  // What `find` gave may be an earlier resource, behind which a later one does not show yet.
  if (isSettled || (item.memory.deletedId === id && item.held?.by !== 'find')) return true
  throw item.waiting(`Waiting to be sure that ${item.label} ${id} is gone`)
}

/** A leader that was frozen inside its create may have made a second resource with the token. */
async function nextAfter(item: Item, deleted: string): Promise<string | undefined> {
  if (item.entry.isAdopted) return undefined
  const id = await item.find()
  return id && id !== deleted ? hold(item, id, 'find') : undefined
}
