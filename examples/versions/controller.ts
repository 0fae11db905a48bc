// The second release: `size` is now `replicas`, and `zone` is new. Both versions are served.
import { defineAdmission, defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

export const Cache = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Cache',
  spec: z.object({ replicas: z.int().min(0), zone: z.string().optional() }),
  versions: {
    v1alpha1: {
      spec: z.object({ size: z.int().min(0) }),
      up: ({ spec }) => ({ spec: { replicas: spec.size } }),
      down: ({ spec }) => ({ spec: { size: spec.replicas } }),
    },
  },
})

export const limits = defineAdmission(Cache, {
  mutate(cache) {
    cache.spec.zone ??= 'a'
  },
  validate: (cache, { old }) =>
    old && cache.spec.replicas < old.spec.replicas ? 'a cache cannot shrink' : undefined,
})

export const controller = defineController(Cache, {
  owns: [ConfigMap],
  async reconcile({ metadata: { name }, spec: { replicas, zone = 'a' } }, ctx) {
    await ctx.apply(ConfigMap, { metadata: { name }, data: { replicas: String(replicas), zone } })
  },
})

export default [controller, limits]
