// Publishes a model provider's route once its key is there, and reports on the key in a condition. Bug: the condition is set to
// False when the Secret is missing and never set back, although the provider works again.
// After: https://github.com/Kong/kong-operator/issues/4870
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const Provider = defineResource({
  group: 'modelprovider.example.com',
  version: 'v1',
  kind: 'Provider',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    keySecret: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
  }),
})
export const apply = [
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'api-key' }, stringData: { key: 'sample' } },
  {
    apiVersion: 'modelprovider.example.com/v1',
    kind: 'Provider',
    metadata: { name: 'demo' },
    spec: { keySecret: 'api-key' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Provider, {
    owns: [ConfigMap],
    watches: [Secret],
    async reconcile({ metadata: { name }, spec, status }, ctx) {
      const secret =
        (await ctx.get(Secret, spec.keySecret)) ?? (await ctx.get(Secret, spec.keySecret, { live: true }))
      if (!secret?.data?.key) {
        await ctx.deleteChild(ConfigMap, name)
        const missing = {
          type: 'KeyResolved',
          status: 'False',
          reason: 'Missing',
          message: 'the key is missing',
        }
        return { waiting: 'for the key', status: { conditions: [missing] } }
      }
      await ctx.apply(ConfigMap, { metadata: { name }, data: { keyFrom: spec.keySecret } })
      const earlier = repaired ? undefined : status?.conditions?.find(({ type }) => type === 'KeyResolved')
      const {
        status: verdict,
        reason,
        message,
      } = earlier ?? { status: 'True', reason: 'Found', message: 'the key is there' }
      return { status: { conditions: [{ type: 'KeyResolved', status: verdict, reason, message }] } }
    },
  })
