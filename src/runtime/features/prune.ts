// Deletes the children that an earlier reconcile applied and this one did not.
import { TerminalError } from '../../failure/errors.js'
import { keyOf, objectId } from '../../kube/kind.js'
import { isChildOf } from '../children/belonging.js'
import { deleteChild } from '../children/delete-child.js'
import type { ChildScope } from '../children/scope.js'
import { ownedFields } from '../managed-fields/trim.js'
import { isFinished } from '../reconcile/outcome.js'
import { dropped } from '../reconcile/reconciliation.js'
import type { Slot } from '../state/key-states.js'
import type { Child } from '../watches/watches.js'
import { isOwnerCurrent } from '../write/reads.js'
import { defineFeature } from './registry.js'

/** The message of an object's last `PruneSkipped`, which an object that polls would otherwise repeat without end. */
const lastSkipped: Slot<string> = {}

defineFeature(({ watches, states }) => {
  const entries = watches.owned.filter(({ prune }) => prune)
  if (entries.length === 0) return undefined
  const children = watches.indexChildren(entries, (_, { link }) => link === 'reference' || link === 'label')

  return {
    async after(run, outcome, { prune, requeueAfter, status }) {
      const { scope, reconciled } = run
      if (prune !== undefined && typeof prune !== 'boolean')
        throw new TerminalError('prune in a result must be true or false.', { reason: 'InvalidResult' })
      if (
        !(prune ?? isFinished(outcome)) ||
        reconciled.stale ||
        reconciled.require().metadata.deletionTimestamp
      )
        return outcome
      const unwanted = children.of(reconciled.key).filter((child) => isUnwanted(scope, child))
      const [first] = unwanted
      // That is how Go's controllers return early, before they have reached all of their children.
      const mayBeEarly = !prune && requeueAfter !== undefined && status === undefined
      const doubt =
        scope.asked.doubt ??
        (mayBeEarly && 'the result has only requeueAfter. If it is complete, add prune: true.')
      if (first && doubt) {
        const message = `Nothing is pruned, not even ${first.kind.kind} ${keyOf(first.object.metadata)}, while ${doubt}`
        if (states.get(reconciled.key, lastSkipped) === message) return outcome
        states.set(reconciled.key, lastSkipped, message)
        scope.log.warn({}, message)
        scope.warn('PruneSkipped', message)
        return outcome
      }

      states.delete(reconciled.key, lastSkipped)
      if (first && !(await isOwnerCurrent(scope))) return dropped(run)
      for (const child of unwanted) await deleteChild(scope, child)
      return outcome
    },
  }
})

/** A child of `createOnce` was never applied, and nor was a copy that someone has made or restored of a child. */
const isUnwanted = (
  { asked, reconciled, identity, fieldManager }: ChildScope,
  { kind, object, owner }: Child,
): boolean =>
  !asked.applied.has(objectId(kind, object.metadata)) &&
  !object.metadata.deletionTimestamp &&
  isChildOf(reconciled, object, owner) &&
  (!owner.record || (identity.signed(owner.record) && owner.uid === reconciled.current?.metadata.uid)) &&
  (owner.link !== 'label' || owner.isSealed) &&
  ownedFields(object, fieldManager) !== undefined
