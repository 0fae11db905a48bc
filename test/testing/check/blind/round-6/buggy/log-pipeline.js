// Has each new spec of a log pipeline checked by the log store, and then publishes it. Bug: a check that fails because the store is
// away is recorded as the verdict on that spec, and is never made again.
// After: https://github.com/kaasops/vector-operator/issues/162
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const Pipeline = defineResource({
  group: 'logpipeline.example.com',
  version: 'v1',
  kind: 'Pipeline',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    index: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
  }),
  status: z.object({ checked: z.int().optional(), valid: z.boolean().optional() }),
})
export const apply = [
  {
    apiVersion: 'logpipeline.example.com/v1',
    kind: 'Pipeline',
    metadata: { name: 'demo' },
    spec: { index: 'web-logs' },
  },
]
export function setup() {
  return {
    store: {
      async accepts(index) {
        return index !== 'internal-reserved'
      },
    },
    state: () => ({}),
  }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(Pipeline, {
    owns: [ConfigMap],
    async reconcile({ metadata: { name, generation }, spec, status }, ctx) {
      let valid = status?.valid
      if (status?.checked !== generation) {
        try {
          valid = await fakes.store.accepts(spec.index)
        } catch (error) {
          if (repaired) throw error
          valid = false
        }
        await ctx.saveStatus({ checked: generation, valid })
      }
      if (!valid) {
        await ctx.deleteChild(ConfigMap, name)
        return { failed: { reason: 'Rejected', message: 'the pipeline did not pass its check' } }
      }
      await ctx.apply(ConfigMap, { metadata: { name }, data: { index: spec.index } })
    },
  })
