// Inherits the fields, children and conditions of an earlier operator. The cache keeps only our own `managedFields`,
// so each object is read from the server, once in each process.
import { equal } from '../../kube/json.js'
import { objectId, type FieldSet, type KubeObject, type ManagedFieldsEntry } from '../../kube/kind.js'
import { runtimeConditionTypes } from '../../resource/conditions.js'
import { isChildOf } from '../children/belonging.js'
import { wasCreatedOnce } from '../children/creation-record.js'
import { holdsReference } from '../children/lost-child.js'
import type { ChildScope } from '../children/scope.js'
import type { TakeOver } from '../define/controller-types.js'
import { ownedStatus, statusOf } from '../managed-fields/owned-status.js'
import { merged } from '../managed-fields/relabel.js'
import { isFinished } from '../reconcile/outcome.js'
import type { Slot } from '../state/key-states.js'
import { editManagedFields } from '../write/managed-fields.js'
import { read, readWhole } from '../write/reads.js'
import type { Stored } from '../write/scope.js'
import { patchStatus } from '../write/status-patch.js'
import { write } from '../write/write.js'
import { defineFeature } from './registry.js'

/** What has been searched already: the uid of each child, and the list of conditions. */
const searched: Slot<Set<string>> = {}

const searchedFor = ({ states, reconciled: { key } }: ChildScope): Set<string> =>
  states.ensure(key, searched, () => new Set())

defineFeature(({ config: { options }, watches, status }) => {
  const { managers = [], finalizers = [] } = options.takeOver ?? {}
  if (managers.length === 0) return undefined
  const takeOver = { managers, finalizers }
  const pruned = watches.owned.filter(({ prune }) => prune)
  const unrecorded = watches.indexChildren(pruned, (_, { link, record }) => link === 'reference' && !record)

  return {
    async beforeApply(scope, { kind, address }) {
      const object =
        scope.dryRun || scope.reconciled.is(kind, address) ? undefined : await read(scope, kind, address)
      if (object && isChildOf(scope.reconciled, object))
        await inheritFields(scope, takeOver, { kind, object })
    },

    async after({ scope, reconciled }, outcome, { prune }) {
      if (reconciled.stale || reconciled.require().metadata.deletionTimestamp) return outcome
      if (status.isVisible) await dropConditions(scope, managers, outcome.fields?.conditions)
      for (const child of (prune ?? isFinished(outcome)) ? unrecorded.of(reconciled.key) : []) {
        const { kind, object, owner } = child
        const isAsked =
          scope.asked.applied.has(objectId(kind, object.metadata)) ||
          wasCreatedOnce(scope, kind, object.metadata)
        // Once its fields are ours it is pruned, so it is not enough that the earlier operator has touched it.
        if (!isAsked && isChildOf(reconciled, object))
          await inheritFields(scope, takeOver, child, (entry) => holdsReference(entry, owner.uid))
      }
      return outcome
    },
  }
})

/** Makes the fields that an earlier operator set on a child ours, so that an apply removes those that it omits. */
async function inheritFields(
  scope: ChildScope,
  { managers, finalizers }: Required<TakeOver>,
  child: Stored,
  isEnough: (entry: ManagedFieldsEntry) => boolean = () => true,
): Promise<void> {
  const { uid } = child.object.metadata
  if (searchedFor(scope).has(uid)) return
  const isTheirs = ({ manager = '', subresource }: ManagedFieldsEntry): boolean =>
    !subresource && managers.includes(manager)
  const ownerUid = scope.reconciled.require().metadata.uid
  // Many programs are called `manager`, and what ties the child to another of them must stay.
  const isOthers = (list: string, item: string): boolean =>
    list === 'f:finalizers'
      ? !finalizers.some((name) => item === `v:${JSON.stringify(name)}`)
      : item !== `k:${JSON.stringify({ uid: ownerUid })}`

  await editManagedFields(scope, child, (entries) => {
    if (!entries.filter(isTheirs).some(isEnough)) return undefined
    const split = entries.flatMap((entry) => {
      if (!isTheirs(entry)) return [entry]
      const [inherited, left] = splitFields(entry.fieldsV1 ?? {}, isOthers)
      return [
        ...(inherited
          ? [{ ...entry, manager: scope.fieldManager, operation: 'Apply', fieldsV1: inherited }]
          : []),
        ...(left ? [{ ...entry, fieldsV1: left }] : []),
      ]
    })
    return equal(split, entries) ? undefined : merged(split)
  })
  searchedFor(scope).add(uid)
}

/** Takes some finalizers and owner references out of a set of fields. A set that would be empty is `undefined`. */
function splitFields(
  fields: FieldSet,
  isTaken: (list: string, item: string) => boolean,
): [rest?: FieldSet, taken?: FieldSet] {
  const { 'f:metadata': original = {}, ...content } = fields
  const metadata = { ...original }
  const taken: FieldSet = {}
  for (const list of ['f:finalizers', 'f:ownerReferences']) {
    const items = Object.entries(original[list] ?? {})
    const theirs = items.filter(([item]) => item !== '.' && isTaken(list, item))
    if (theirs.length === 0) continue
    const ours = items.filter(([item]) => item !== '.' && !isTaken(list, item))
    taken[list] = Object.fromEntries(theirs)
    if (ours.length > 0) metadata[list] = Object.fromEntries(ours)
    else delete metadata[list]
  }
  const rest = equal(metadata, {}) ? content : { ...content, 'f:metadata': metadata }
  return [equal(rest, {}) ? undefined : rest, equal(taken, {}) ? undefined : { 'f:metadata': taken }]
}

/** Removes the conditions that an earlier operator set on the reconciled object, except those in `kept`. */
async function dropConditions(
  scope: ChildScope,
  managers: readonly string[],
  kept: readonly { type: string }[] = [],
): Promise<void> {
  const { reconciled, fieldManager } = scope
  const { kind, address } = reconciled
  const object = reconciled.require()
  const ours = [...kept, ...(ownedStatus(object, fieldManager).conditions ?? [])].map(({ type }) => type)
  const others = (statusOf(object).conditions ?? [])
    .map(({ type }) => type)
    .filter((type) => !runtimeConditionTypes.has(type) && !ours.includes(type))
  if (others.length === 0 || searchedFor(scope).has(others.join())) return

  await write(scope, { kind, address, operation: 'status' }, async (attempt) => {
    const stored = await readWhole(scope, kind, object)
    const stale = others.filter((type) => {
      const writers = writersOf(type, stored)
      return writers.length > 0 && writers.every((writer) => managers.includes(writer))
    })
    if (stale.length === 0) return void searchedFor(scope).add(others.join())
    const conditions = statusOf(stored).conditions?.filter(({ type }) => !stale.includes(type))
    await patchStatus(attempt, stored, { conditions })
  })
}

/** Under a CRD that gave the list of conditions no keys, its writer owns it whole. */
function writersOf(type: string, { metadata: { managedFields = [] } }: KubeObject): string[] {
  const listIn = ({ fieldsV1 }: ManagedFieldsEntry): FieldSet | undefined =>
    fieldsV1?.['f:status']?.['f:conditions']
  const ofItem = managedFields.filter((entry) => listIn(entry)?.[`k:${JSON.stringify({ type })}`])
  const ofList = managedFields.filter((entry) => equal(listIn(entry), {}))
  return (ofItem.length > 0 ? ofItem : ofList).map(({ manager = '' }) => manager)
}
