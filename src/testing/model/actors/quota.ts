import { ResourceQuota } from '../../../kube/kinds.js'
import { resourceCountedBy, usedBy } from '../admission/quota-usage.js'
import { NotModelled } from '../objects/types.js'
import { crds, versionsOf } from '../served.js'
import type { ActorContext } from './context.js'

/** Keeps each quota's status. Admission only ever adds to it, so this is what gives room back. */
export function countQuotas(context: ActorContext): void {
  const { store } = context.server
  const queue = context.queueOf('quota', ResourceQuota, async (quota) => {
    try {
      // A kind that is not served has no count, which is not the same as a count of 0.
      const used = Object.entries(usedBy(store, quota)).filter(
        ([name]) => versionsOf(store, resourceCountedBy(name)).length > 0,
      )
      const status = { hard: quota.spec?.hard, used: used.length > 0 ? Object.fromEntries(used) : undefined }
      await context.setStatus(ResourceQuota, quota, status)
    } catch (error) {
      if (!(error instanceof NotModelled)) throw error
      context.notModelled(error.message)
    }
  })

  context.onAny(({ resource, object: { metadata } }) => {
    if (!metadata.namespace && resource !== crds) return
    for (const quota of context.list(ResourceQuota, metadata.namespace)) {
      const counts = (name: string) =>
        resourceCountedBy(name) === (resource === crds ? metadata.name : resource)
      if (quota.metadata.uid === metadata.uid || Object.keys(quota.spec?.hard ?? {}).some(counts))
        queue.add(quota.metadata)
    }
  })
}
