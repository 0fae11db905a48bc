// Brings one resource into being, and in line with what is desired.
import { classify } from '../../../failure/classify.js'
import { equal } from '../../../kube/json.js'
import { differingFields } from '../../define/outside-differences.js'
import type { Ensured } from '../../define/outside-types.js'
import { answerOf, CallFailed } from './connection.js'
import {
  adopt,
  confirmAccount,
  create,
  hold,
  inOtherAccount,
  letGo,
  notFound,
  recover,
  yieldToMaker,
} from './identify.js'
import type { Item } from './item.js'
import type { Stop } from './stop.js'

export async function ensure(item: Item, desired: unknown): Promise<Ensured> {
  const id = await identify(item, desired)
  // A read is only as sure as it was when it began.
  const isSettled = item.isSettled
  const observed = await item.read(id)
  if (observed === undefined) {
    item.memory.isAmiss = true
    if (!isSettled) throw item.waiting(`Waiting for ${item.label} ${id} to show`)
    await giveUp(item, id)
    return ensure(item, desired)
  }
  if (item.entry.call === 'delete') {
    // It is wanted again, but a read may still show what has been deleted.
    if (!isSettled) throw item.waiting(`Waiting to see whether ${item.label} ${id} has been deleted`)
    await item.ledger.put({ ...item.entry, call: undefined, at: undefined })
    item.memory.deletedId = undefined
  }
  const current = item.isReadOnly ? observed : await align(item, id, desired, observed)
  if (!answerOf('ready', item.resource.ready ? item.resource.ready(current) : true))
    throw item.waiting(`Waiting for ${item.label} ${id} to be ready`)

  const { memory } = item
  if (memory.creatingSince !== undefined) item.service.becameReady(item.now - memory.creatingSince)
  memory.creatingSince = undefined
  memory.matched = desired
  memory.isAmiss = false
  memory.waits = memory.updates = 0
  return { id, observed: current }
}

async function identify(item: Item, desired: unknown): Promise<string> {
  const { label, resource, held, idToAdopt } = item
  if (held?.by === 'adopt') {
    if (idToAdopt !== held.id && (idToAdopt || held.isReference)) {
      await letGo(item, held.id)
      return identify(item, desired)
    }
    await yieldToMaker(item, held.id)
    const id = await confirmAccount(item, held)
    return idToAdopt && item.isReadOnly !== Boolean(held.isReference) ? hold(item, id, 'adopt') : id
  }
  if (held && (idToAdopt ?? held.id) === held.id) return confirmAccount(item, held)
  if (idToAdopt && (item.entry.isAdopted || !item.ledger.entry(label))) return adopt(item, idToAdopt)
  if (item.entry.isAdopted) {
    const message = `The ${label} was adopted, and its id has been lost, as in a restore. Name it for adoption again, or to make a new one, run: ${item.howToForget}`
    throw item.stalled('OutcomeUnknown', message)
  }

  const isSettled = item.isSettled
  let id = await recover(item)
  if (!id && item.isInDoubt) {
    if (item.isInOtherAccount) throw inOtherAccount(item)
    if (resource.idempotent && !item.isReadOnly && item.ledger.entry(label)) id = await create(item, desired)
    else if (resource.find && !isSettled) throw whileInDoubt(item)
    else if (!resource.find && !idToAdopt) throw outcomeUnknown(item)
  }
  if (id && idToAdopt && id !== idToAdopt) {
    const message = `It cannot adopt ${idToAdopt}, since it has made ${label} ${id}. To leave that one behind, run: ${item.howToForget}`
    throw item.stalled('AlreadyCreated', message)
  }
  if (id) return id
  if (idToAdopt) return adopt(item, idToAdopt)
  if (item.isReadOnly)
    throw item.stalled(
      'NotFound',
      `The ${label} is read-only, and there is none to read. Name one for adoption.`,
    )
  return create(item, desired)
}

/** The resource that was held has gone. This makes way for another, unless that would be the second. */
async function giveUp(item: Item, id: string): Promise<void> {
  if (item.held?.by === 'adopt') throw notFound(item, id)
  const found = await item.find()
  if (found === id) throw item.waiting(`find gives ${item.label} ${id}, which read does not show`)
  if (found) return void (await hold(item, found, 'find'))
  if (item.isReadOnly) throw item.stalled('NotFound', `The ${item.label} ${id} is gone, and is read-only.`)
  // A faulty `read`, or too short a lag, would otherwise make one resource after another.
  const { unseen } = item.memory
  if (unseen > (item.resource.find || item.resource.idempotent ? 2 : 0)) {
    const message = `The ${item.label} ${id} was created, and read has never shown it. Check read and readsLag. If it is gone, run: ${item.howToForget}`
    throw item.stalled('OutcomeUnknown', message)
  }
  if (item.entry.call !== 'delete') {
    item.service.count('drift')
    item.run.reporter.warn('OutsideMissing', `The ${item.label} ${id} is gone, so another is made`)
  }
  await item.forget()
  item.memory.unseen = unseen
}

/** Updates it if it differs, and gives what it is then. */
async function align(item: Item, id: string, desired: unknown, observed: unknown): Promise<unknown> {
  const { label, memory } = item
  const differences = differencesOf(item, desired, observed)
  const isSent = !item.isSettled && equal(memory.sent, desired)
  // After an edit and its reversal, a read that lags would match although the first edit has been sent.
  const isUndone = !item.isSettled && item.entry.call === 'update' && memory.sent !== undefined && !isSent
  if (!differences && !isUndone) return observed
  memory.isAmiss = true
  const hint = '. It has been updated more than once. If read never shows this, give matches.'
  const waiting = (what: string): Stop =>
    item.waiting(`Waiting for ${label} ${id} to show the desired ${what}${memory.updates > 1 ? hint : ''}`)
  // A create need not set every field, so an update may follow it at once.
  if (differences && isSent && (item.entry.call === 'update' || !item.resource.update))
    throw waiting(differences)
  if (!item.resource.update)
    throw item.stalled(
      'Immutable',
      `The ${differences} of ${label} ${id} cannot be changed, since it has no update.`,
    )

  if (equal(memory.matched, desired) && !isUndone) {
    item.service.count('drift')
    item.run.reporter.warn(
      'OutsideChanged',
      `The ${differences} of ${label} ${id} has drifted, and is set back`,
    )
  }
  memory.matched = undefined
  if (!equal(memory.sent, desired)) memory.updates = 0
  await item.update(id, desired)
  memory.updates++
  const updated = await item.read(id)
  const left = updated === undefined ? 'state' : differencesOf(item, desired, updated)
  if (left) throw waiting(left)
  return updated
}

function differencesOf({ resource }: Item, desired: unknown, observed: unknown): string {
  if (resource.matches) return answerOf('matches', resource.matches(desired, observed)) ? '' : 'state'
  return differingFields(desired, observed)
}

/** An owner that a full account has parked keeps its place. */
export function whileInDoubt(item: Item): Error {
  const { createError } = item.memory
  if (!(createError instanceof CallFailed))
    return item.waiting(`Waiting to see whether ${item.label} has been created`)
  if (classify(createError).class === 'Capacity' && !item.run.reconciled.loaded?.metadata.deletionTimestamp)
    return createError
  return item.waiting(`${createError.message}. Waiting to see whether it has been created all the same`)
}

export function outcomeUnknown(item: Item): Stop {
  const { claims, at } = item.entry
  const { createError } = item.memory
  const cause = createError instanceof CallFailed ? ` ${createError.message}.` : ''
  const what = claims
    ? `The id of ${item.label} has been lost, as in a restore. It may be ${claims}.`
    : `It is not known whether ${item.label} was created at ${at}.${cause}`
  const keep = item.resource.adopt
    ? 'If it exists, name it for adoption, or delete it.'
    : 'If it exists, delete it.'
  return item.stalled(
    'OutcomeUnknown',
    `${what} Look for it in the service, where its token is ${item.token}. ${keep} Once there is none, run: ${item.howToForget}`,
  )
}
