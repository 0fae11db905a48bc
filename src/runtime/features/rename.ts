// Moves what a controller stored under an earlier name to its present one. Unless `takeOver` gives that name, it may
// be that of a controller in another program. So only the children that this one applies are taken, and none is pruned.
import { keyOf, objectId, type KubeObject, type ManagedFieldsEntry } from '../../kube/kind.js'
import { isOwnResource } from '../../resource/resource.js'
import { isChildOf } from '../children/belonging.js'
import type { ChildScope } from '../children/scope.js'
import { recordFor, rewriteRecord, tolerate } from '../children/with-owner.js'
import { merged } from '../managed-fields/relabel.js'
import { managerPrefix, ownedFields } from '../managed-fields/trim.js'
import { isFinished } from '../reconcile/outcome.js'
import type { Slot } from '../state/key-states.js'
import type { Child } from '../watches/watches.js'
import { editManagedFields } from '../write/managed-fields.js'
import type { Stored } from '../write/scope.js'
import { defineFeature } from './registry.js'

/** The uid of an owner whose fields have been inherited. Another controller that is alive would write them again. */
const inherited: Slot<string> = {}

defineFeature(({ config: { kind, options }, watches, identity, states }) => {
  if (!isOwnResource(kind) && !options.takeOver?.managers) return undefined
  const index = watches.indexChildren(
    watches.owned,
    (_, { record }) => !record || identity.signedBeforeRename(record),
  )
  const childrenIn = ({ reconciled }: ChildScope): Child[] =>
    index.of(reconciled.key).filter(({ object, owner }) => isChildOf(reconciled, object, owner))

  return {
    async load({ scope, reconciled: { current: owner, key } }) {
      // The children of a deleted owner go or stay under any name.
      if (!owner || owner.metadata.deletionTimestamp) return
      const names = identity.earlierNames(owner)
      if (names.length === 0) return
      for (const child of childrenIn(scope)) {
        const name = child.owner.record?.controller ?? names.find((each) => hasEntryOf(child.object, each))
        if (name === undefined) continue
        if (identity.wasCalled(name))
          await inheritChild(scope, child, name).catch((error: unknown) => tolerate(scope, child, error))
        else if (!child.owner.record) await recordMaker(scope, child, name)
      }
      if (states.get(key, inherited) === owner.metadata.uid) return
      // The owner comes last, since its entries are what shows the earlier names after a crash.
      for (const name of names) await inheritFields(scope, { kind, object: owner }, name)
      states.set(key, inherited, owner.metadata.uid)
    },

    async beforeApply(scope, { kind, address }) {
      for (const child of scope.dryRun ? [] : childrenIn(scope)) {
        const { record } = child.owner
        if (record && objectId(child.kind, child.object.metadata) === objectId(kind, address))
          await inheritChild(scope, child, record.controller)
      }
    },

    after({ scope }, outcome) {
      const left = isFinished(outcome)
        ? childrenIn(scope).find((child) => wouldBePruned(scope, child))
        : undefined
      const name = left?.owner.record?.controller
      if (left && name) {
        scope.warn(
          'PruneSkipped',
          `The controller ${name} made ${left.kind.kind} ${keyOf(left.object.metadata)}, so it is not pruned. If that is an earlier name of this controller, add takeOver: { managers: ['${managerPrefix}${name}'] }.`,
        )
      }
      return outcome
    },
  }
})

const wouldBePruned = ({ watches }: ChildScope, { kind, object, owner: { record, link } }: Child): boolean =>
  link !== 'retained' &&
  watches.entriesFor(kind).some(({ prune }) => prune) &&
  record !== undefined &&
  ownedFields(object, managerPrefix + record.controller) !== undefined

/** A child of release 0.2.0 gets its record under the earlier name, which the owner is about to forget. */
const recordMaker = (scope: ChildScope, child: Child, controller: string): Promise<boolean> =>
  rewriteRecord(scope, child, {
    ...recordFor(scope, child.object.metadata, child.owner.link, child.object),
    controller,
  })

async function inheritChild(scope: ChildScope, child: Child, name: string): Promise<void> {
  const { record } = child.owner
  await inheritFields(scope, child, name)
  if (record) await rewriteRecord(scope, child, { ...record, ...scope.identity.signature() })
}

const isOf = ({ manager }: ManagedFieldsEntry, name: string): boolean => manager === managerPrefix + name

const hasEntryOf = ({ metadata }: KubeObject, name: string): boolean =>
  metadata.managedFields?.some((entry) => isOf(entry, name)) ?? false

async function inheritFields(scope: ChildScope, stored: Stored, name: string): Promise<void> {
  if (!hasEntryOf(stored.object, name)) return
  await editManagedFields(scope, stored, (entries) =>
    merged(entries.map((entry) => (isOf(entry, name) ? { ...entry, manager: scope.fieldManager } : entry))),
  )
}
