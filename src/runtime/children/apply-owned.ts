import { controllerOf, keyOf, type KubeObject, type Manifest, type OwnerReference } from '../../kube/kind.js'
import { managerPrefix, ownedFields } from '../managed-fields/trim.js'
import { ownerOf, type Link, type OwnerRecord } from '../ownership/record.js'
import { hasDeletedChild } from '../state/deleted-child.js'
import type { Slot } from '../state/key-states.js'
import { applyIfChanged, type Apply } from '../write/apply.js'
import { patchOnce } from '../write/patch.js'
import { dependOn, requireCurrentOwner } from '../write/reads.js'
import type { Attempt } from '../write/write.js'
import { adoptionFix, isChildOf, nameTaken } from './belonging.js'
import { isApply, isLostChild, mayAdopt } from './lost-child.js'
import type { ChildScope } from './scope.js'
import { linkNow, recordFor, seal, withOwner } from './with-owner.js'

/** Applies a child, with the reconciled object as its owner. */
export async function applyOwned(
  scope: ChildScope,
  attempt: Attempt,
  apply: Apply,
  { link: asked, adopt }: { link: Link; adopt: boolean },
): Promise<KubeObject> {
  const { kind, address } = attempt
  const { current } = apply
  const link = linkNow(scope, asked, current)
  const owner = current && ownerOf(current)
  const ours = recordFor(scope, address, link, current)
  const record =
    current && owner?.record && isAnotherControllers(scope, current, owner.record, ours) ? owner.record : ours
  const manifest = withOwner(scope, apply.manifest, record, current)
  if (!current) {
    if (link === 'reference') await refuseIfCollected(scope)
    return seal(attempt, await applyIfChanged(attempt, { ...apply, manifest }), record)
  }
  if (isChildOf(scope.reconciled, current, owner)) {
    const child = await applyIfChanged(attempt, { ...apply, manifest })
    if (owner?.record && owner.record.program !== record.program && !scope.dryRun)
      takenBy(scope).add(child.metadata.uid)
    return link === 'reference' || !controllerOf(child) ? child : dropReference(attempt, child)
  }

  dependOn(scope, kind, address)
  const isFree = !owner || owner.link === 'none'
  if (!(adopt && isFree) && !(await isLostChild(scope, kind, current, isApply)))
    throw nameTaken(scope, kind, current, adoptionFix)
  if (link !== 'cleanup' && !(await mayAdopt(scope))) {
    const unlinked = owner?.record ? withOwner(scope, apply.manifest, owner.record, current) : apply.manifest
    const { ownerReferences } = apply.manifest.metadata
    return applyIfChanged(attempt, {
      ...apply,
      manifest: { ...unlinked, metadata: { ...unlinked.metadata, ownerReferences } },
    })
  }

  // Two owners that both found the child free would otherwise both take it.
  const guard = { ...apply.guard, resourceVersion: current.metadata.resourceVersion }
  const oldReference = controllerOf(current)
  if (!oldReference) return applyIfChanged(attempt, { ...apply, manifest, guard })
  // An apply removes only what we alone hold. So the first takes the old reference over, and the second drops it.
  const taken = await applyIfChanged(attempt, {
    ...apply,
    manifest: withDemoted(oldReference, manifest),
    guard,
  })
  return scope.dryRun ? taken : applyIfChanged(attempt, { ...apply, manifest, current: taken })
}

/** The garbage collector's deletion of a child can be seen before that of the owner, and the two would fight. */
async function refuseIfCollected(scope: ChildScope): Promise<void> {
  const { states, reconciled } = scope
  if (!states.get(reconciled.key, hasDeletedChild)) return
  await requireCurrentOwner(scope, 'no child is made')
  states.delete(reconciled.key, hasDeletedChild)
}

/** The uids of the children whose record named another program, until this one wrote its own. */
const takenFromOthers: Slot<Set<string>> = {}

const takenBy = ({ states, reconciled: { key } }: ChildScope): Set<string> =>
  states.ensure(key, takenFromOthers, () => new Set())

/** Two controllers may each apply their own fields to one child. It stays the child of the first, or they would fight. */
function isAnotherControllers(
  scope: ChildScope,
  child: KubeObject,
  stored: OwnerRecord,
  ours: OwnerRecord,
): boolean {
  const { identity, warn } = scope
  if (stored.uid !== ours.uid) return false
  // A program whose Lease has changed takes its children along. If the record then changes back, the other one is alive.
  if (stored.controller === ours.controller)
    return (
      stored.program !== ours.program &&
      takenBy(scope).has(child.metadata.uid) &&
      (stored.link ?? 'reference') === ours.link
    )
  const manager = managerPrefix + stored.controller
  if (!ownedFields(child, manager)) return false
  if (!identity.runs(stored.controller)) {
    warn(
      'SharedChild',
      `The controller ${stored.controller} made ${child.kind} ${keyOf(child.metadata)}, so its fields stay there. If that is an earlier name of this controller, add takeOver: { managers: ['${manager}'] }.`,
    )
  }
  return (stored.link ?? 'reference') === ours.link
}

/** An apply removes only what we alone hold, and a reference that stayed would have the child deleted with its owner. */
async function dropReference(attempt: Attempt, child: KubeObject): Promise<KubeObject> {
  const ownerUid = attempt.scope.reconciled.require().metadata.uid
  const patched = await patchOnce(attempt, {
    uid: child.metadata.uid,
    patchFor({ metadata: { ownerReferences = [] } }) {
      const others = ownerReferences.filter(({ uid }) => uid !== ownerUid)
      return others.length === ownerReferences.length ? {} : { metadata: { ownerReferences: others } }
    },
  })
  return patched ?? child
}

function withDemoted({ apiVersion, kind, name, uid }: OwnerReference, manifest: Manifest): Manifest {
  const ownerReferences = [...(manifest.metadata.ownerReferences ?? []), { apiVersion, kind, name, uid }]
  return { ...manifest, metadata: { ...manifest.metadata, ownerReferences } }
}
