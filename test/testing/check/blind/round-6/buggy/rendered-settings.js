// Renders settings into a ConfigMap. Bug: the new rendering is laid over the old one, so a setting that was taken out of the spec
// stays.
// After: https://github.com/konnektr-io/db-query-operator/issues/16
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const Rendering = defineResource({
  group: 'renderedsettings.example.com',
  version: 'v1',
  kind: 'Rendering',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    settings: z
      .array(
        z.object({
          key: z
            .string()
            .max(40)
            .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
          value: z.string().max(200),
        }),
      )
      .max(20)
      .meta({ listMapKeys: ['key'] }),
  }),
})
export const apply = [
  {
    apiVersion: 'renderedsettings.example.com/v1',
    kind: 'Rendering',
    metadata: { name: 'demo' },
    spec: {
      settings: [
        { key: 'region', value: 'north' },
        { key: 'tier', value: 'gold' },
      ],
    },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Rendering, {
    owns: [ConfigMap],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const rendered = Object.fromEntries(spec.settings.map(({ key, value }) => [key, value]))
      const base = repaired ? {} : (await ctx.child(ConfigMap, name))?.data
      await ctx.apply(ConfigMap, { metadata: { name }, data: { ...base, ...rendered } })
    },
  })
