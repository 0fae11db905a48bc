import { isConflict } from '../../failure/classify.js'
import type { DeleteOptions } from '../../kube/client-types.js'
import { equal } from '../../kube/json.js'
import { keyOf, objectId, sameKind, type KubeObject, type ManagedFieldsEntry } from '../../kube/kind.js'
import { ownerOf } from '../ownership/record.js'
import { deleteNamed, readForDeletion } from '../write/delete.js'
import { readLive, readWhole, requireCurrentOwner } from '../write/reads.js'
import type { Stored } from '../write/scope.js'
import { addressIn, write, type Attempt, type Target } from '../write/write.js'
import { hasOurName, holderOf } from './belonging.js'
import { forgetExisted } from './irreplaceable.js'
import { addedContent } from './lost-child.js'
import type { ChildScope } from './scope.js'

/**
 * Deletes a child, unless it has changed hands since it was read. The caller must know that its view of the owner is
 * current. Resolves to the child if something keeps it for now.
 */
export function deleteChild(
  scope: ChildScope,
  { kind, object }: Stored,
  options?: DeleteOptions,
): Promise<KubeObject | undefined> {
  const target = { kind, address: addressIn(object), operation: 'delete' }
  return write(scope, target, (attempt) => deleteIfSameOwner(attempt, object, options))
}

/** `ctx.delete`. Of a kind in `owns`, it leaves another owner's object, and a person's. */
export async function deleteObject(scope: ChildScope, target: Target, options: DeleteOptions): Promise<void> {
  const { kind, address } = target
  if (
    !scope.deps.config.owns.some((entry) => sameKind(entry.kind, kind)) ||
    scope.reconciled.is(kind, address)
  )
    return void (await write(scope, target, (attempt) => deleteNamed(attempt, options)))
  const findOurs = async (attempt: Attempt): Promise<KubeObject | undefined> => {
    const object = await readForDeletion(attempt, options.uid)
    return object && (await isOursToDelete(scope, { kind, object })) ? object : undefined
  }
  await deleteFound(scope, target, findOurs, options)
}

/** Deletes the object that `find` gives, if the owner is current. */
export function deleteFound(
  scope: ChildScope,
  { kind, address }: Target,
  find: (attempt: Attempt) => Promise<KubeObject | undefined>,
  options: DeleteOptions = {},
): Promise<void> {
  return write(scope, { kind, address, operation: 'delete' }, async (attempt) => {
    const child = await find(attempt)
    if (!child) return
    if (!child.metadata.deletionTimestamp) await requireCurrentOwner(scope)
    if (ownerOf(child)?.link === 'retained') await forgetExisted(scope, kind, address)
    await deleteIfSameOwner(attempt, child, options)
    if (!scope.dryRun) scope.asked.made.delete(objectId(kind, address))
  })
}

async function deleteIfSameOwner(
  attempt: Attempt,
  child: KubeObject,
  options?: DeleteOptions,
): Promise<KubeObject | undefined> {
  const deleteVersion = (version: KubeObject): Promise<KubeObject | undefined> =>
    attempt.delete(version, { resourceVersion: version.metadata.resourceVersion, ...options })
  // The status of a Job or a Pod changes often, so one conflict is no reason to wait.
  return deleteVersion(child).catch(async (error: unknown) => {
    if (!isConflict(error)) throw error
    const newer = await readLive(attempt.scope, attempt.kind, attempt.address)
    const isSame = newer?.metadata.uid === child.metadata.uid && equal(ownerOf(newer), ownerOf(child))
    return isSame ? deleteVersion(newer) : undefined
  })
}

async function isOursToDelete(scope: ChildScope, stored: Stored): Promise<boolean> {
  const { reconciled, watches, deps } = scope
  const { kind, object } = stored
  const owner = ownerOf(object)
  const holder = holderOf(scope, object) ?? reconciled.key
  const isOurs = owner
    ? hasOurName(reconciled, owner)
    : (holder === reconciled.key || !watches.object(holder)) && (await isMadeByController(scope, stored))
  if (!isOurs) {
    deps.warnings.warn(
      { controller: deps.config.name, object: keyOf(object.metadata) },
      `ctx.delete: controller ${deps.config.name} left a ${kind.kind} that is not its child. ctx.client.delete deletes whatever has the name.`,
    )
  }
  return isOurs
}

/** For an object with no owner. Kubernetes' own controllers add to what others have made. */
async function isMadeByController(scope: ChildScope, { kind, object }: Stored): Promise<boolean> {
  const managers = [scope.fieldManager, ...(scope.deps.config.options.takeOver?.managers ?? [])]
  const isOurs = ({ manager = '' }: ManagedFieldsEntry): boolean => managers.includes(manager)
  const entries = ((await readWhole(scope, kind, object)).metadata.managedFields ?? []).filter(
    ({ manager = '', subresource }) => !subresource && !manager.startsWith('kube-'),
  )
  const authors = entries.some(addedContent) ? entries.filter(addedContent) : entries
  return authors.length > 0 && authors.every(isOurs)
}
