// Publishes each Greeting in a ConfigMap of the same name.
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

export const Greeting = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Greeting',
  spec: z.object({ message: z.string().max(280), shout: z.boolean().default(false) }),
  status: z.object({ configMap: z.string().optional() }),
})

export default defineController(Greeting, {
  owns: [ConfigMap],
  async reconcile({ metadata: { name }, spec }, ctx) {
    const message = spec.shout ? spec.message.toUpperCase() : spec.message
    await ctx.apply(ConfigMap, { metadata: { name }, data: { message } })
    return { status: { configMap: name } }
  },
  finalizer: {
    name: 'example.com/farewell',
    cleanup: ({ spec }, ctx) => ctx.event('Withdrawn', `No longer saying "${spec.message}"`),
  },
})
