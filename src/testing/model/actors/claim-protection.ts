import { PersistentVolumeClaim, Pod } from '../../../kube/kinds.js'
import { hasFinalizer, type ActorContext } from './context.js'

const finalizer = 'kubernetes.io/pvc-protection'

const claimsOf = ({ spec }: Pod): string[] =>
  spec?.volumes?.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []) ?? []

/** Holds a claim that is being deleted until no pod on a node uses it. */
export function protectClaims(context: ActorContext): void {
  const queue = context.queueOf('claim-protection', PersistentVolumeClaim, async (claim) => {
    const { namespace, name, deletionTimestamp, finalizers = [] } = claim.metadata
    const isHeld = hasFinalizer(claim, finalizer)
    if (!deletionTimestamp && !isHeld)
      return context.setMetadata(PersistentVolumeClaim, claim, { finalizers: [...finalizers, finalizer] })
    if (!deletionTimestamp || !isHeld) return
    const isInUse = context
      .list(Pod, namespace)
      .some((pod) => pod.spec?.nodeName && claimsOf(pod).includes(name))
    if (!isInUse) await context.removeFinalizer(PersistentVolumeClaim, claim, finalizer)
  })

  context.on(PersistentVolumeClaim, ({ after }) => {
    if (after && Boolean(after.metadata.deletionTimestamp) === hasFinalizer(after, finalizer))
      queue.add(after.metadata)
  })
  context.on(Pod, ({ after, object }) => {
    if (after) return
    for (const name of claimsOf(object)) queue.add({ namespace: object.metadata.namespace, name })
  })
}
