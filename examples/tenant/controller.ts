// Gives a cluster-scoped tenant a namespace and a quota for each environment that it lists.
import { defineController, defineResource } from 'evenkeel'
import { Namespace, ResourceQuota } from 'evenkeel/kinds'
import { z } from 'zod'

export const Tenant = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Tenant',
  scope: 'Cluster',
  spec: z.object({
    environments: z.array(z.string().regex(/^[a-z]{1,20}$/)),
    pods: z.int().min(0).default(10),
  }),
  status: z.object({ namespaces: z.array(z.string()).optional() }),
})

export default defineController(Tenant, {
  // With `prune`, an environment that leaves the list loses its namespace.
  owns: [{ kind: Namespace, prune: true }, ResourceQuota],
  async reconcile({ metadata, spec }, ctx) {
    const namespaces = spec.environments.map((environment) => `${metadata.name}-${environment}`)
    for (const namespace of namespaces) {
      await ctx.apply(Namespace, { metadata: { name: namespace } })
      await ctx.apply(ResourceQuota, {
        metadata: { namespace, name: 'tenant' },
        spec: { hard: { pods: String(spec.pods) } },
      })
    }
    return { status: { namespaces } }
  },
})
