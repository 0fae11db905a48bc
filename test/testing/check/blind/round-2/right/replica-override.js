// Holds the Deployment of the same name at a given size, and puts the earlier size back on deletion. The earlier size is noted on the Deployment
// in the same write that first changes it, so no crash can lose it or mistake the override for it.
// After: https://keda.sh/docs/latest/reference/scaledobject-spec/ (restoreToOriginalReplicaCount)
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const podsOf = (app, container) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: { containers: [{ name: 'main', ...container }] } },
})
const Override = defineResource({
  group: 'sizing.example.com',
  version: 'v1',
  kind: 'Override',
  spec: z.object({ replicas: z.int().min(0).max(10) }),
})
const EARLIER = 'sizing.example.com/earlier-replicas'

export const apply = [
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'checkout' },
    spec: { replicas: 1, ...podsOf('checkout', { image: 'checkout:1' }) },
  },
  {
    apiVersion: 'sizing.example.com/v1',
    kind: 'Override',
    metadata: { name: 'checkout' },
    spec: { replicas: 3 },
  },
]

export const controllers = () =>
  defineController(Override, {
    watches: [{ kind: Deployment, verbs: ['patch'] }],
    finalizer: {
      name: 'sizing.example.com/restore',
      async cleanup({ metadata: { name } }, ctx) {
        const target = await ctx.get(Deployment, name, { live: true })
        const earlier = target?.metadata.annotations?.[EARLIER]
        if (earlier === undefined) return
        const metadata = {
          resourceVersion: target.metadata.resourceVersion,
          annotations: { [EARLIER]: null },
        }
        await ctx.client.patch(
          Deployment,
          { name, namespace: target.metadata.namespace },
          { metadata, spec: /^\d{1,6}$/.test(earlier) ? { replicas: Number(earlier) } : {} },
        )
      },
    },
    async reconcile({ metadata: { name }, spec }, ctx) {
      const target = await ctx.get(Deployment, name)
      if (!target || target.metadata.deletionTimestamp) return { waiting: `for Deployment ${name}` }
      if (target.spec.replicas === spec.replicas && target.metadata.annotations?.[EARLIER] !== undefined)
        return
      await ctx.patch(Deployment, name, (fresh) => {
        fresh.metadata.annotations = { [EARLIER]: String(fresh.spec.replicas), ...fresh.metadata.annotations }
        fresh.spec.replicas = spec.replicas
      })
    },
  })
