// Runs a pool of search nodes. Bug: it changes nothing while the pool is not fully up, so after an upgrade to an image
// that cannot start, going back to the good image is ignored.
// After: https://github.com/opensearch-project/opensearch-k8s-operator/issues/1531
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const SearchPool = defineResource({
  group: 'search.example.com',
  version: 'v1',
  kind: 'SearchPool',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ image, replicas: z.int().min(1).max(9) }),
})

export const apply = [
  {
    apiVersion: 'search.example.com/v1',
    kind: 'SearchPool',
    metadata: { name: 'catalogue' },
    spec: { image: 'search:2.11', replicas: 2 },
  },
]

export const controllers = ({ repaired }) =>
  defineController(SearchPool, {
    owns: [{ kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const running = await ctx.child(Deployment, name)
      if (running && !repaired) await ctx.ready(running)
      const labels = { pool: name }
      const template = { metadata: { labels }, spec: { containers: [{ name: 'search', image: spec.image }] } }
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: spec.replicas, selector: { matchLabels: labels }, template },
      })
    },
  })
