// Moves what a controller stored under an earlier name to its present one: fields, records and the finalizer for children.
import type { ManagedFieldsEntry } from '../../kube/kind.js'
import { isOwnResource } from '../../resource/resource.js'
import { isChildOf } from '../children/belonging.js'
import type { ChildScope } from '../children/scope.js'
import { rewriteRecord } from '../children/with-owner.js'
import { merged } from '../managed-fields/relabel.js'
import { managerPrefix } from '../managed-fields/trim.js'
import { childrenFinalizer } from '../ownership/marks.js'
import type { Child } from '../watches/watches.js'
import { editManagedFields } from '../write/managed-fields.js'
import { setFinalizer } from '../write/patch.js'
import type { Stored } from '../write/scope.js'
import { defineFeature } from './registry.js'

defineFeature(({ config: { kind, options }, watches, identity }) => {
  if (!isOwnResource(kind) && !options.takeOver?.managers) return undefined
  const children = watches.indexChildren(
    watches.owned,
    (_, { record }) => !record || identity.signedBeforeRename(record),
  )

  return {
    async load({ scope, reconciled }) {
      const owner = reconciled.current
      // The children of a deleted owner go or stay under any name.
      if (!owner || owner.metadata.deletionTimestamp) return
      const names = new Set(identity.earlierNames(owner))
      const found = children.of(reconciled.key)
      for (const {
        owner: { record },
      } of found)
        if (record) names.add(record.controller)
      if (names.size === 0) return

      for (const child of found)
        if (isChildOf(reconciled, child.object)) await inheritChild(scope, child, names)
      for (const name of names) await setFinalizer(scope, kind, owner, childrenFinalizer(name), false)
      // The owner comes last, since its entries are what shows the earlier names after a crash.
      if (hasEntryOf({ kind, object: owner }, names))
        await inheritFields(scope, { kind, object: owner }, names)
    },
  }
})

async function inheritChild(scope: ChildScope, child: Child, names: ReadonlySet<string>): Promise<void> {
  const { record } = child.owner
  if (hasEntryOf(child, names)) await inheritFields(scope, child, names)
  if (record) await rewriteRecord(scope, child, { ...record, ...scope.identity.signature() })
}

const isOf = ({ manager = '' }: ManagedFieldsEntry, names: ReadonlySet<string>): boolean =>
  manager.startsWith(managerPrefix) && names.has(manager.slice(managerPrefix.length))

const hasEntryOf = ({ object }: Stored, names: ReadonlySet<string>): boolean =>
  object.metadata.managedFields?.some((entry) => isOf(entry, names)) ?? false

const inheritFields = (scope: ChildScope, stored: Stored, names: ReadonlySet<string>): Promise<void> =>
  editManagedFields(scope, stored, (entries) =>
    merged(entries.map((entry) => (isOf(entry, names) ? { ...entry, manager: scope.fieldManager } : entry))),
  )
