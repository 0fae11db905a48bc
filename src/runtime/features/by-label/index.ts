// Stands in for the garbage collector, which does not know children that are owned by label. A finalizer holds their
// owner until they have been deleted or orphaned, and those of an owner that has gone in any other way are found later.
import { TerminalError, TransientError } from '../../../failure/errors.js'
import { keyOf, type KubeObject } from '../../../kube/kind.js'
import { deleteChild } from '../../children/delete-child.js'
import type { ChildApply, ChildScope } from '../../children/scope.js'
import { recordFor, rewriteRecord } from '../../children/with-owner.js'
import { managerPrefix, ownedFields } from '../../managed-fields/trim.js'
import { childrenFinalizer, childrenFinalizerPrefix } from '../../ownership/marks.js'
import type { Feature } from '../../reconcile/feature.js'
import { isFinished } from '../../reconcile/outcome.js'
import { dropped } from '../../reconcile/reconciliation.js'
import type { Child } from '../../watches/watches.js'
import { setFinalizer } from '../../write/patch.js'
import { isOwnerCurrent, readReconciledLive } from '../../write/reads.js'
import { defineFeature } from '../registry.js'
import { isKnownToCascade } from './earlier-release.js'
import { keepWitness, removeWitness, testimony, witnesses } from './witness.js'

/** For a controller that owns nothing by label, though an earlier release of it may have left the finalizer. */
const releaseOnly: Feature = {
  async cleanup({ scope, reconciled }) {
    await release(scope, reconciled.require())
    return undefined
  },
}

defineFeature(({ config, watches, queue }) => {
  const entries = watches.owned.filter(({ byLabel }) => byLabel)
  if (entries.length === 0) return releaseOnly
  const index = watches.indexChildren(entries, (_, { link }) => link === 'label')
  const childrenIn = (scope: ChildScope): Child[] =>
    index.of(scope.reconciled.key).filter((child) => isOurs(scope, child))
  watches.add(witnesses(config))

  return {
    start(_, isNew) {
      for (const key of index.ownerKeys()) if (isNew(key) && !watches.object(key)) queue.add(key, 'startup')
    },

    async load({ scope, reconciled: { current: owner } }) {
      const children = childrenIn(scope)
      if (!owner) return children.length > 0 ? cleanUpAfterOwner(scope, children) : undefined
      if (children.length === 0 && !isHeld(scope, owner)) return
      const left = await settlePredecessors(scope, owner, children)
      const inherited = new Set(left.map(({ object }) => object.metadata.uid))
      if (!owner.metadata.deletionTimestamp) await hold(scope)
      // The witness may go with its namespace while a cleanup waits.
      else await markOrphans(scope, owner, children)
      for (const child of childrenIn(scope)) {
        const isUnsealed = child.owner.uid === owner.metadata.uid && child.owner.record?.child === undefined
        if (isUnsealed || inherited.has(child.object.metadata.uid)) await link(scope, child, 'label')
        else if (!child.owner.record) await migrate(scope, owner, child)
      }
    },

    async beforeApply(scope, child) {
      if (child.link !== 'label') return
      refuseUnwatched(scope, child)
      if (scope.dryRun) return
      if (!scope.reconciled.require().metadata.deletionTimestamp) await hold(scope)
      if (!isHeld(scope, scope.reconciled.require()))
        throw new TransientError(
          `${child.kind.kind} ${keyOf(child.address)} was not made, since its owner is being deleted`,
        )
    },

    async after(run, outcome) {
      const { scope, reconciled } = run
      const owner = reconciled.current
      if (!owner || !reconciled.loaded?.metadata.deletionTimestamp || !isFinished(outcome)) return outcome
      if (holdersOf(scope, owner).length === 0) return outcome
      if (!(await isOwnerCurrent(scope))) return dropped(run)

      const isOrphaning = await wasOrphaned(scope, namesOf(scope, owner), owner.metadata.uid)
      let needsWitness = false
      for (const child of childrenIn(scope)) {
        if (!isSealedFor(owner, child)) reportKept(scope, child)
        else if (!isOrphaning) await deleteChild(scope, child)
        else if (!(await link(scope, child, 'none'))) needsWitness = true
      }
      if (isOrphaning && !needsWitness) await removeWitness(scope, scope.identity.name)
      await release(scope, owner)
      return outcome
    },
  }
})

/** The names in an owner's finalizers that are this controller's, now or earlier. */
const holdersOf = ({ identity }: ChildScope, { metadata: { finalizers = [] } }: KubeObject): string[] =>
  finalizers
    .filter((finalizer) => finalizer.startsWith(childrenFinalizerPrefix))
    .map((finalizer) => finalizer.slice(childrenFinalizerPrefix.length))
    .filter((name) => name === identity.name || identity.mayHaveBeenCalled(name))

/** This controller's name, and the earlier ones under which it held the owner. */
const namesOf = (scope: ChildScope, owner: KubeObject | undefined): string[] => [
  ...new Set([scope.identity.name, ...(owner ? holdersOf(scope, owner) : [])]),
]

async function release(scope: ChildScope, owner: KubeObject): Promise<void> {
  for (const name of holdersOf(scope, owner))
    await setFinalizer(scope, scope.reconciled.kind, owner, childrenFinalizer(name), false)
}

/** Programs whose controllers have one name share the finalizer too. An object with a copied mark has no fields of ours. */
function isOurs(scope: ChildScope, { object, owner: { record } }: Child): boolean {
  const { identity } = scope
  if (object.metadata.deletionTimestamp) return false
  if (record) return record.controller === identity.name || identity.signedBeforeRename(record)
  return makerOf(scope, object) !== undefined
}

/** The name under which this controller applied a child that has no record. */
const makerOf = (scope: ChildScope, child: KubeObject): string | undefined =>
  namesOf(scope, scope.reconciled.current).find((name) => ownedFields(child, managerPrefix + name))

const isSealedFor = ({ metadata }: KubeObject, { owner }: Child): boolean =>
  owner.isSealed && owner.uid === metadata.uid

async function markOrphans(scope: ChildScope, owner: KubeObject, children: Child[]): Promise<void> {
  const sealed = children.filter((child) => isSealedFor(owner, child))
  if (sealed.length > 0 && (await wasOrphaned(scope, namesOf(scope, owner), owner.metadata.uid)))
    for (const child of sealed) await link(scope, child, 'none')
}

const isHeld = ({ identity }: ChildScope, { metadata }: KubeObject): boolean =>
  metadata.finalizers?.includes(childrenFinalizer(identity.name)) ?? false

/** The finalizer and the witness must be there before the first child is. */
async function hold(scope: ChildScope): Promise<void> {
  const { reconciled, identity } = scope
  await setFinalizer(scope, reconciled.kind, reconciled.require(), childrenFinalizer(identity.name), true)
  if (!reconciled.require().metadata.deletionTimestamp) await keepWitness(scope)
}

function refuseUnwatched({ watches }: ChildScope, { kind, address }: ChildApply): void {
  if (watches.entriesFor(kind).some(({ byLabel, informer }) => byLabel && informer.covers(address.namespace)))
    return
  throw new TerminalError(
    `${kind.kind} ${keyOf(address)} is in a namespace that is not watched, so it could not be cleaned up. Watch that namespace too, or set it as the namespace of the entry in owns.`,
  )
}

/** Ties a child to the reconciled object, or marks it as orphaned. It keeps the name of whoever made it. */
function link(scope: ChildScope, child: Child, to: 'label' | 'none'): Promise<boolean> {
  const { object, owner } = child
  if (to === 'none' && owner.record)
    return rewriteRecord(scope, child, { ...owner.record, link: to, child: undefined })
  const {
    controller = makerOf(scope, object) ?? scope.identity.name,
    program = scope.identity.signature().program,
  } = owner.record ?? {}
  return rewriteRecord(scope, child, {
    ...recordFor(scope, object.metadata, to, object),
    controller,
    program,
  })
}

async function wasOrphaned(scope: ChildScope, controllers: Iterable<string>, uid: string): Promise<boolean> {
  const owner = scope.reconciled.current
  if (owner?.metadata.uid === uid && owner.metadata.finalizers?.includes('orphan')) return true
  for (const controller of controllers)
    if ((await testimony(scope, controller, uid)) === 'orphaned') return true
  return false
}

/** Marks the orphans of an earlier owner of this name, before its witness is used again. Resolves to its other children. */
async function settlePredecessors(
  scope: ChildScope,
  owner: KubeObject | undefined,
  children: Child[],
): Promise<Child[]> {
  const left: Child[] = []
  const verdicts = new Map<string, boolean>()
  for (const child of children) {
    const { isSealed, record, uid } = child.owner
    if (!isSealed || !record || !uid || uid === owner?.metadata.uid) continue
    const isOrphan = verdicts.get(uid) ?? (await wasOrphaned(scope, [record.controller], uid))
    verdicts.set(uid, isOrphan)
    if (isOrphan) await link(scope, child, 'none')
    else left.push(child)
  }
  return left
}

/** For an owner that has gone without our finalizer, as when a person has removed that. */
async function cleanUpAfterOwner(scope: ChildScope, children: Child[]): Promise<void> {
  // An owner that is not cached may be outside our selector, or newer than our watch.
  if (await readReconciledLive(scope)) return
  const leftovers = await settlePredecessors(scope, undefined, children)
  for (const child of leftovers) await deleteChild(scope, child)
  for (const child of children) if (!child.owner.isSealed) reportKept(scope, child)
}

/** Gives a child of release 0.2.0 its record. If its owner's deletion may have been an orphaning one, it stays. */
async function migrate(scope: ChildScope, owner: KubeObject, child: Child): Promise<void> {
  const { deletionTimestamp, uid } = owner.metadata
  if (!deletionTimestamp) return void (await link(scope, child, 'label'))
  const witness = await testimony(scope, scope.identity.name, uid)
  const cascades = witness === 'missing' ? await isKnownToCascade(scope, owner) : witness === 'attached'
  if (!cascades) reportKept(scope, child)
  await link(scope, child, cascades ? 'label' : 'none')
}

function reportKept({ warn, deps, reconciled }: ChildScope, { kind, object, owner }: Child): void {
  const message =
    `${kind.kind} ${keyOf(object.metadata)} is kept although its owner, ${reconciled.kind.kind} ${reconciled.key}, is deleted or does not exist. ` +
    'It comes from an earlier release or a backup. An owner of that name takes it back. If none will come, you may delete it.'
  deps.warnings.warn({ controller: deps.config.name }, message)
  // The controller may record Events only where its own objects are.
  const metadata = { ...reconciled.address, uid: owner.uid ?? '', resourceVersion: '', creationTimestamp: '' }
  warn('OwnerGone', message, { apiVersion: reconciled.kind.apiVersion, kind: reconciled.kind.kind, metadata })
}
