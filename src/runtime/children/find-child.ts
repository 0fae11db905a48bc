import { isUnserved } from '../../kube/client.js'
import type { Address, Kind, KubeObject } from '../../kube/kind.js'
import { dependOn, read, readLive } from '../write/reads.js'
import { belongsTo } from './belonging.js'
import { wasCreatedOnce } from './creation-record.js'
import type { ChildScope } from './scope.js'

/** The object of this name, if it is a child of the reconciled one. */
export async function findChild(
  scope: ChildScope,
  kind: Kind,
  address: Address,
  live = false,
): Promise<KubeObject | undefined> {
  const entries = scope.watches.entriesFor(kind)
  if (entries.length > 0 && entries.every(({ optional, informer }) => optional && !informer.served))
    return undefined
  dependOn(scope, kind, address)
  const object = await (live ? readLive : read)(scope, kind, address).catch((error: unknown) => {
    if (isUnserved(error)) return undefined
    throw error
  })
  if (object && belongsTo(scope.reconciled, object)) return object
  // The cache can show the owner's record of a child before it shows the child.
  return !live && wasCreatedOnce(scope, kind, address) ? findChild(scope, kind, address, true) : undefined
}
