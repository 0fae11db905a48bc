import type { DeleteOptions } from '../../kube/client-types.js'
import type { KubeObject } from '../../kube/kind.js'
import { readLive } from './reads.js'
import type { Attempt } from './write.js'

/** The target of a deletion, if it exists and has this uid. */
export async function readForDeletion(
  attempt: Attempt,
  uid: string | undefined,
): Promise<KubeObject | undefined> {
  const isWanted = (object: KubeObject | undefined): boolean =>
    object !== undefined && (!uid || object.metadata.uid === uid)
  const known = await attempt.read()
  // The cache may not have seen the object yet, and a cleanup that missed it would leak it.
  const current = isWanted(known) ? known : await readLive(attempt.scope, attempt.kind, attempt.address)
  return isWanted(current) ? current : undefined
}

/** Deletes whatever has the target's name, and `options.uid` if that is given. */
export async function deleteNamed(attempt: Attempt, options: DeleteOptions): Promise<KubeObject | undefined> {
  const current = await readForDeletion(attempt, options.uid)
  return current && attempt.delete(current, options)
}
