// A retained child with initial values, such as an encryption key, cannot be made again: the new values would not fit
// the data that the old ones protect. So its owner records that it has existed.
import { TerminalError } from '../../failure/errors.js'
import { keyOf, sameKind, type Address, type Kind } from '../../kube/kind.js'
import { Secret } from '../../kube/kinds.js'
import { childMissing } from '../../resource/conditions.js'
import { annotateOwner } from '../write/patch.js'
import { addEntry, entriesOf, entryFor, removeEntries } from './creation-record.js'
import type { ChildApply, ChildScope } from './scope.js'

/** On an owner, it names a missing child that may get new values. The runtime removes it once it has. */
const afreshAnnotation = 'evenkeel.dev/start-afresh'

const entryOf = (scope: ChildScope, kind: Kind, address: Address): string =>
  entryFor(scope, kind, address, 'Retained')

/** Of other kinds, single fields such as `spec.replicas` are no loss. */
export const isIrreplaceable = ({ kind, options: { retain, initial } }: ChildApply): boolean =>
  Boolean(retain && (initial === true || (initial && initial.length > 0 && sameKind(kind, Secret))))

export const hasExisted = (scope: ChildScope, { kind, address }: ChildApply): boolean =>
  entriesOf(scope).includes(entryOf(scope, kind, address))

const startsAfresh = (scope: ChildScope, { kind, address }: ChildApply): boolean =>
  scope.reconciled.require().metadata.annotations?.[afreshAnnotation] === entryFor(scope, kind, address)

/** Throws unless a missing child may be created. */
export function refuseNewValues(scope: ChildScope, child: ChildApply): void {
  if (!hasExisted(scope, child) || startsAfresh(scope, child)) return
  const { kind, address } = child
  throw new TerminalError(
    `${kind.kind} ${keyOf(address)} has been deleted, and its initial values cannot be made again. Restore it from a backup. ` +
      `To start afresh with new values, annotate this ${scope.reconciled.kind.kind} with ${afreshAnnotation}=${entryFor(scope, kind, address)}.`,
    { reason: childMissing },
  )
}

export async function noteExists(scope: ChildScope, child: ChildApply): Promise<void> {
  await addEntry(scope, entryOf(scope, child.kind, child.address))
  if (startsAfresh(scope, child)) await annotateOwner(scope, afreshAnnotation, undefined)
}

/** The controller itself deletes the child, and so may make it anew. */
export const forgetExisted = (scope: ChildScope, kind: Kind, address: Address): Promise<void> =>
  removeEntries(scope, (entry) => entry === entryOf(scope, kind, address))
