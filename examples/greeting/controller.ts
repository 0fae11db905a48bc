import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

export const Greeting = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Greeting',
  spec: z.object({ message: z.string() }),
  status: z.object({ configMap: z.string().optional() }),
})

export default defineController(Greeting, {
  owns: [ConfigMap],
  async reconcile(greeting, ctx) {
    const child = await ctx.apply(ConfigMap, {
      metadata: { name: greeting.metadata.name },
      data: { message: greeting.spec.message },
    })
    return { status: { configMap: child.metadata.name } }
  },
  finalizer: {
    name: 'example.com/cleanup',
    cleanup(greeting, ctx) {
      ctx.log.info(`Goodbye from ${greeting.metadata.name}`)
    },
  },
})
