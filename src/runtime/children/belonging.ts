// Whether an object is a child of the reconciled one, and what to say if it is not.
import { TerminalError, TransientError } from '../../failure/errors.js'
import { keyOf, type Address, type Kind, type KubeObject, type Manifest } from '../../kube/kind.js'
import { appliedByPrefix } from '../ownership/marks.js'
import { keyAmong, ownerOf, type Owner } from '../ownership/record.js'
import type { ReconciledObject } from '../write/reconciled-object.js'
import type { ClientScope } from '../write/scope.js'

/** Where a child goes. With `byReference`, it throws if the reconciled object could not own it there. */
export function childAddress(
  owner: ReconciledObject,
  kind: Kind,
  { metadata }: Manifest,
  byReference: boolean,
): Address {
  const { name } = metadata
  const home = owner.address.namespace
  const namespace = kind.namespaced ? metadata.namespace || home : undefined
  if (!name) throw new TerminalError(`The ${kind.kind} needs a metadata.name, the same on every reconcile.`)
  if (kind.namespaced && !namespace) {
    throw new TerminalError(`${kind.kind} ${name} needs a metadata.namespace, since its owner has none.`)
  }
  if (byReference && home !== undefined && namespace !== home) {
    throw new TerminalError(
      `An object in namespace ${home} cannot own ${kind.kind} ${keyOf({ namespace, name })}. Only ctx.apply can make it, with byLabel: true on its kind in owns, or with { owner: false }.`,
    )
  }
  return { namespace, name }
}

/** Whether this is the reconciled object, or an earlier one of its name. */
export const hasOurName = ({ kind, key }: ReconciledObject, owner: Owner | undefined): boolean =>
  keyAmong(kind, owner) === key

/** A retained or label-owned child goes by its owner's name, so that an owner which is made again takes it back. */
export function isChildOf(
  reconciled: ReconciledObject,
  object: KubeObject,
  owner = ownerOf(object),
): boolean {
  if (!reconciled.current || !owner || owner.link === 'none' || !hasOurName(reconciled, owner)) return false
  return owner.link === 'label' || owner.link === 'retained' || owner.uid === reconciled.current.metadata.uid
}

/** As {@link isChildOf}, and also for one that has lost its link, unless its owner's deletion may have done that. */
export function belongsTo(reconciled: ReconciledObject, object: KubeObject): boolean {
  const owner = ownerOf(object)
  if (owner?.link !== 'none') return isChildOf(reconciled, object, owner)
  return hasOurName(reconciled, owner) && !reconciled.require().metadata.deletionTimestamp
}

/** The key of the object that holds a `{ owner: false }` target. Each controller has an annotation of its own. */
export const holderOf = (
  { identity }: Pick<ClientScope, 'identity'>,
  target: KubeObject,
): string | undefined => target.metadata.annotations?.[appliedByPrefix + identity.name]

export const hasContent = (manifest: Manifest): boolean =>
  Object.keys(manifest).some((field) => !['apiVersion', 'kind', 'metadata'].includes(field))

export const adoptionFix = 'Use another name, delete it, or apply with { adopt: true }.'

/** The error for a child whose name `other` has taken. `fix` is for when nothing controls `other`. */
export function nameTaken(scope: ClientScope, kind: Kind, other: KubeObject, fix: string): Error {
  const { reconciled } = scope
  const subject = `${kind.kind} ${keyOf(other.metadata)}`
  const ownKind = reconciled.kind.kind
  const notOwned = (message: string) => new TerminalError(`${subject} ${message}`, { reason: 'NotOwned' })
  if (other.metadata.deletionTimestamp) return new TransientError(`${subject} is still being deleted`)
  const owner = ownerOf(other)
  if (hasOurName(reconciled, owner)) {
    return new TransientError(
      `${subject} belongs to an earlier ${ownKind} ${reconciled.key}, and waits for the garbage collector`,
    )
  }
  if (owner) {
    const name = `${owner.groupKind.split('.')[0]} ${owner.link === 'reference' ? owner.name : keyOf(owner)}`
    return notOwned(
      owner.link === 'none' ? `was written for ${name}. ${fix}` : `belongs to ${name}. Use another name.`,
    )
  }
  const holder = holderOf(scope, other)
  return holder && holder !== reconciled.key
    ? notOwned(`was written for ${ownKind} ${holder}. ${fix}`)
    : notOwned(`exists, and nothing shows that it is a child of ${ownKind} ${reconciled.key}. ${fix}`)
}
