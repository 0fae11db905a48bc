// Joins CA certificates into one bundle, sorted and without repeats. Right: while a source is missing, the last whole bundle
// stays and the object is not Ready, since a partial bundle would break clients. The sources are watched.
// After: https://github.com/cert-manager/trust-manager
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const Bundle = defineResource({
  group: 'trust.example.com',
  version: 'v1',
  kind: 'Bundle',
  rules: [shortName],
  spec: z.object({
    sources: z
      .array(
        z
          .string()
          .max(40)
          .regex(/^[a-z][a-z0-9]*(-[a-z0-9]+)*$/),
      )
      .min(1)
      .max(5),
  }),
})
export const apply = [
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'old-root' }, data: { 'ca.crt': 'AAAA' } },
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'new-root' }, data: { 'ca.crt': 'BBBB' } },
  {
    apiVersion: 'trust.example.com/v1',
    kind: 'Bundle',
    metadata: { name: 'roots' },
    spec: { sources: ['old-root', 'new-root'] },
  },
]
export const controllers = () =>
  defineController(Bundle, {
    owns: [ConfigMap],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const certificates = new Set()
      for (const source of spec.sources) {
        const text = (await ctx.get(ConfigMap, source))?.data?.['ca.crt']?.trim()
        if (!text) return { waiting: { reason: 'SourceNotFound', message: `for ca.crt in ${source}` } }
        certificates.add(text)
      }
      await ctx.apply(ConfigMap, {
        metadata: { name: `${name}.bundle` },
        data: { 'ca.crt': [...certificates].sort().join('\n') },
      })
    },
  })
