import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

// The types and the CRD both come from this.
export const Greeting = defineResource({
  group: 'project-name.example.com',
  version: 'v1',
  kind: 'Greeting',
  spec: z.object({
    message: z.string(),
  }),
  status: z.object({
    configMap: z.string().optional(),
  }),
})

// It runs whenever a Greeting or its ConfigMap changes. Say what should exist, and throw if that cannot be done.
export default defineController(Greeting, {
  owns: [ConfigMap],
  async reconcile(greeting, ctx) {
    const { message } = greeting.spec
    const child = await ctx.apply(ConfigMap, {
      metadata: { name: greeting.metadata.name },
      data: { message },
    })
    return { status: { configMap: child.metadata.name } }
  },
})
