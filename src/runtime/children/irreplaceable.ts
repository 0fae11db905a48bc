// A retained child with initial values, such as an encryption key, cannot be made again: the new values would not fit
// the data that the old ones protect. So its owner records twice that it has existed: in its status, which outlasts
// `kubectl replace`, and in an annotation, which outlasts a restore.
import { TerminalError } from '../../failure/errors.js'
import { keyOf, sameKind, type Address, type Kind } from '../../kube/kind.js'
import { Secret } from '../../kube/kinds.js'
import { childMissing } from '../../resource/conditions.js'
import { fitName } from '../../workloads/names.js'
import { afreshAnnotation, retainedPrefix } from '../ownership/marks.js'
import { annotateOwner } from '../write/patch.js'
import { addEntry, entriesOf, entryFor, removeEntries } from './creation-record.js'
import type { ChildApply, ChildScope } from './scope.js'

const entryOf = (scope: ChildScope, kind: Kind, address: Address): string =>
  entryFor(scope, kind, address, 'Retained')

/** Its value is the owner's name, so that a copy of the owner under another name starts afresh. */
const annotationOf = (scope: ChildScope, kind: Kind, address: Address): string =>
  retainedPrefix + fitName(entryFor(scope, kind, address))

/** Of other kinds, single fields such as `spec.replicas` are no loss. */
export const isIrreplaceable = ({ kind, options: { retain, initial } }: ChildApply): boolean =>
  Boolean(retain && (initial === true || (initial && initial.length > 0 && sameKind(kind, Secret))))

/** Whoever may edit the owner cannot make this true. */
export const hasExisted = (scope: ChildScope, { kind, address }: ChildApply): boolean =>
  entriesOf(scope).includes(entryOf(scope, kind, address))

export function isExpected(scope: ChildScope, child: ChildApply): boolean {
  const { name, annotations } = scope.reconciled.require().metadata
  return hasExisted(scope, child) || annotations?.[annotationOf(scope, child.kind, child.address)] === name
}

const startsAfresh = (scope: ChildScope, { kind, address }: ChildApply): boolean =>
  scope.reconciled.require().metadata.annotations?.[afreshAnnotation]?.toLowerCase() ===
  entryFor(scope, kind, address).toLowerCase()

/** Throws unless a missing child may be created. */
export function refuseNewValues(scope: ChildScope, child: ChildApply): void {
  if (!isExpected(scope, child) || startsAfresh(scope, child)) return
  const { kind, address } = child
  throw new TerminalError(
    `${kind.kind} ${keyOf(address)} is missing, and its initial values cannot be made again. Restore it from a backup. ` +
      `To start afresh with new values, annotate this ${scope.reconciled.kind.kind} with ${afreshAnnotation}=${entryFor(scope, kind, address)}.`,
    { reason: childMissing },
  )
}

export async function noteExists(scope: ChildScope, child: ChildApply): Promise<void> {
  await addEntry(scope, entryOf(scope, child.kind, child.address))
  await annotateOwner(scope, annotationOf(scope, child.kind, child.address), scope.reconciled.address.name)
  if (startsAfresh(scope, child)) await annotateOwner(scope, afreshAnnotation, undefined)
}

/** The controller itself deletes the child, and so may make it anew. */
export async function forgetExisted(scope: ChildScope, kind: Kind, address: Address): Promise<void> {
  await annotateOwner(scope, annotationOf(scope, kind, address), undefined)
  await removeEntries(scope, (entry) => entry === entryOf(scope, kind, address))
}
