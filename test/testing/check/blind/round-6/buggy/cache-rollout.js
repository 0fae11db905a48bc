// Runs a cache. Bug: it takes no new spec while a rollout is under way, so a rollout that cannot finish, as with a mistyped image,
// can never be corrected.
// After: https://github.com/dragonflydb/dragonfly-operator/issues/138
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const Cache = defineResource({
  group: 'cacherollout.example.com',
  version: 'v1',
  kind: 'Cache',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    image: z
      .string()
      .max(200)
      .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[A-Za-z0-9][A-Za-z0-9._-]*)?$/),
    replicas: z.int().min(1).max(4),
  }),
})
export const apply = [
  {
    apiVersion: 'cacherollout.example.com/v1',
    kind: 'Cache',
    metadata: { name: 'demo' },
    spec: { image: 'cache:1.0', replicas: 2 },
  },
]
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'cacherollout.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
export const controllers = ({ repaired }) =>
  defineController(Cache, {
    owns: [{ kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const present = await ctx.child(Deployment, name)
      if (present && !repaired) await ctx.ready(present)
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: workload(name, spec.replicas, { image: spec.image }),
      })
    },
  })
