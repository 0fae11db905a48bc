// The three ways in which an id becomes an owner's: its create gives it, `find` recovers it, or `adopt` names it.
import { classify } from '../../../failure/classify.js'
import { keyOf, type KubeObject } from '../../../kube/kind.js'
import { outsideOf, recordTextOf, type HeldId } from '../../ownership/outside-record.js'
import { statusOf } from '../../managed-fields/owned-status.js'
import { timeText } from '../../reconcile/outcome.js'
import { CallFailed } from './connection.js'
import type { Item } from './item.js'
import { Stop } from './stop.js'

/** Another owner has the id. */
export class HeldByAnother extends Stop {}

/** The id of what this owner has made or adopted. `undefined` means that the resource is not there, or may not be. */
export async function recover(item: Item): Promise<string | undefined> {
  const { held, createdId } = item
  if (held) return confirmAccount(item, held)
  if (createdId && !item.isInOtherAccount) return hold(item, createdId, 'create')
  const id = await item.find()
  return id && hold(item, id, 'find')
}

/** An account may get a new name, as after a change of credentials. Only the token can show that it is the same. */
export async function confirmAccount(item: Item, { id, by }: HeldId): Promise<string> {
  if (!item.isInOtherAccount) return id
  if (by === 'adopt' || (await item.find()) !== id) throw inOtherAccount(item)
  return hold(item, id, by)
}

export async function create(item: Item, desired: unknown): Promise<string> {
  // A refusal says nothing about an earlier create.
  const isFirst = !item.isInDoubt
  if (!isFirst && item.isInOtherAccount) throw inOtherAccount(item)
  const id = await item.create(desired).catch(async (error: unknown) => {
    if (!(error instanceof CallFailed)) throw error
    item.memory.createError = error
    if (!item.resource.find && isFirst && isRefusal(error)) await item.forget()
    throw error
  })
  // If the id cannot be stored, as when the Lease was lost during the call, this is the only trace of it.
  item.note('Created an outside resource', id)
  return hold(item, id, 'create')
}

/** The service, or the handler on its behalf, has said that it makes nothing. */
const isRefusal = (error: CallFailed): boolean =>
  error.handler === 'create' && ['Capacity', 'Terminal'].includes(classify(error).class)

export async function hold(item: Item, id: string, by: HeldId['by']): Promise<string> {
  // While the id was unknown to its maker, another owner may have adopted it.
  const owners = item.resource.adopt && by !== 'adopt' ? item.run.deps.watches.primary.all() : []
  const adopter = othersThatName(item, id, owners).find((other) => holds(other, item, id, ['adopt']))
  if (adopter) throw heldBy(item, id, adopter)
  const isReference = (by === 'adopt' && item.isReadOnly) || undefined
  await item.ledger.hold({ ...item.entry, account: item.account }, id, { by, isReference })
  return id
}

/** The claim is stored before the others are read from the server. So of two that adopt at once, at least one sees the other. */
export async function adopt(item: Item, id: string): Promise<string> {
  const { ledger, label, run } = item
  const rivalIn = (owners: readonly KubeObject[]): KubeObject | undefined =>
    othersThatName(item, id, owners).find((other) =>
      outsideOf(other).record?.entries.some(
        ({ name, claims }) => name === item.resource.name && claims === id,
      ),
    )
  let rival = rivalIn(run.deps.watches.primary.all())
  if (!rival) {
    if ((await item.read(id)) === undefined) throw notFound(item, id)
    const at = timeText(run.deps.world.clock.now())
    await ledger.put({ ...item.entry, call: 'adopt', at, isAdopted: true, claims: id })
    rival = rivalIn(await everyOwner(item))
  }
  if (!rival) {
    await hold(item, id, 'adopt')
    item.note('Adopted an outside resource', id)
    return id
  }
  if (ledger.entry(label)?.isAdopted) await ledger.drop(label)
  throw heldBy(item, id, rival)
}

/**
 * A maker looks for adopters only in its cache, so both may come to hold an id. The adopter then gives way. Before a
 * deletion, `isLive` asks the server.
 */
export async function yieldToMaker(item: Item, id: string, { isLive = false } = {}): Promise<void> {
  const owners = isLive ? await everyOwner(item) : item.run.deps.watches.primary.all()
  const maker = othersThatName(item, id, owners).find((other) => holds(other, item, id, ['create', 'find']))
  if (!maker) return
  await item.forget()
  throw heldBy(item, id, maker)
}

const holds = (owner: KubeObject, { resource }: Item, id: string, ways: HeldId['by'][]): boolean =>
  outsideOf(owner).held.some(
    (held) => held.name === resource.name && held.id === id && ways.includes(held.by),
  )

/** What was adopted was not made here, so it is left as it is. */
export async function letGo(item: Item, id: string): Promise<void> {
  await item.forget()
  item.run.reporter.warn('OutsideKept', `The ${item.label} ${id} is no longer adopted, and is left as it is`)
}

export const inOtherAccount = (item: Item): Stop =>
  item.stalled(
    'AccountChanged',
    `The ${item.label} ${item.held?.id ?? 'that it may have made'} is in another account. Change the account back, or to leave it behind there, run: ${item.howToForget}`,
  )

export const notFound = (item: Item, id: string): Stop =>
  item.stalled('NotFound', `There is no ${item.label} ${id} to adopt. Correct the id, or make the resource.`)

function heldBy(item: Item, id: string, { kind, metadata }: KubeObject): Stop {
  // A tenant is not told the names of another's objects.
  const isNear = metadata.namespace === item.run.reconciled.address.namespace
  const holder = isNear ? `${kind} ${keyOf(metadata)}` : `a ${kind} in another namespace`
  const message = `The ${item.label} ${id} belongs to ${holder}. Use another id, or to move it here, retain it there and delete that object.`
  // Two that have both given way must not come back together.
  const afterMs = 5000 + 25_000 * item.run.deps.world.random()
  return new HeldByAnother({ state: 'Stalled', reason: 'HeldByAnother', message }, afterMs)
}

/** A search of the text saves parsing the record of every owner. */
function othersThatName({ run }: Item, id: string, owners: readonly KubeObject[]): KubeObject[] {
  const quoted = JSON.stringify(id)
  const names = (text: string | undefined): boolean => text?.includes(quoted) ?? false
  return owners.filter(
    (owner) =>
      (names(recordTextOf(owner)) || statusOf(owner).createdOnce?.some(names)) &&
      keyOf(owner.metadata) !== run.reconciled.key,
  )
}

async function everyOwner({ run: { scope, deps } }: Item): Promise<KubeObject[]> {
  const { kind } = deps.config
  const namespaces = deps.watches.primary.scope.namespaces ?? [undefined]
  return (await Promise.all(namespaces.map((namespace) => scope.client.list(kind, { namespace })))).flat()
}
