// The first release of an API. controller.ts is the second, and after.ts the third.
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

export const Cache = defineResource({
  group: 'example.com',
  version: 'v1alpha1',
  kind: 'Cache',
  spec: z.object({ size: z.int().min(0) }),
})

export default defineController(Cache, {
  owns: [ConfigMap],
  async reconcile({ metadata: { name }, spec }, ctx) {
    await ctx.apply(ConfigMap, { metadata: { name }, data: { replicas: String(spec.size) } })
  },
})
