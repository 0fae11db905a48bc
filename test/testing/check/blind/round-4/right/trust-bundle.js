// Joins the authorities in several ConfigMaps into one Secret, sorted and without repeats. While a source is missing it
// says so and leaves the last complete bundle alone, since a partial bundle would break connections that work.
// After: https://github.com/cert-manager/trust-manager
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const Bundle = defineResource({
  group: 'trust.example.com',
  version: 'v1',
  kind: 'Bundle',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ sources: z.array(label).min(1).max(10) }),
})

export const apply = [
  {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'office-root' },
    data: { 'ca.crt': 'office root certificate' },
  },
  {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'partner-root' },
    data: { 'ca.crt': 'partner root certificate' },
  },
  {
    apiVersion: 'trust.example.com/v1',
    kind: 'Bundle',
    metadata: { name: 'internal' },
    spec: { sources: ['office-root', 'partner-root'] },
  },
]

export const controllers = () =>
  defineController(Bundle, {
    owns: [Secret],
    watches: [ConfigMap],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const authorities = new Set()
      for (const source of spec.sources) {
        const text = (await ctx.get(ConfigMap, source))?.data?.['ca.crt']?.trim()
        if (!text)
          return { waiting: { reason: 'SourceMissing', message: `for ca.crt in ConfigMap ${source}` } }
        authorities.add(text)
      }
      const bundle = Buffer.from(`${[...authorities].sort().join('\n')}\n`).toString('base64')
      await ctx.apply(Secret, { metadata: { name: `${name}-bundle` }, data: { 'ca.crt': bundle } })
    },
  })
