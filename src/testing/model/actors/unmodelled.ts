import { resourceName } from '../../../kube/kind.js'
import * as kinds from '../../../kube/kinds.js'
import type { ActorContext } from './context.js'

/** On a real cluster, a controller that the model lacks acts on each object of these resources. */
const unattended = new Set([
  'replicationcontrollers',
  ...[kinds.DaemonSet, kinds.CronJob, kinds.PersistentVolume].map(resourceName),
])

/** Reports each new object that nothing in the model will act on, though Kubernetes would. */
export function reportUnattended(context: ActorContext): void {
  context.onAny(({ resource, type, before }) => {
    if (!before && unattended.has(resource)) context.notModelled(`what Kubernetes does with a ${type.kind}`)
  })
  context.on(kinds.Pod, ({ before, object: { spec } }) => {
    if (before) return
    if (spec?.volumes?.some(({ ephemeral }) => ephemeral))
      context.notModelled("the claim of a pod's ephemeral volume")
    if (spec?.resourceClaims?.length) context.notModelled("a pod's resourceClaims")
  })
}
