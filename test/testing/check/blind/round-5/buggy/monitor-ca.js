// Renders a scrape configuration that holds the CA certificate from a referenced ConfigMap.
// Bug: the referenced ConfigMap is read but not watched, so a changed certificate never reaches the configuration.
// After: https://github.com/prometheus-operator/prometheus-operator/issues/7594
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const Monitor = defineResource({
  group: 'monitoring.example.com',
  version: 'v1',
  kind: 'Monitor',
  rules: [shortName],
  spec: z.object({
    port: z.int().min(1).max(65535),
    caConfigMap: z
      .string()
      .max(40)
      .regex(/^[a-z][a-z0-9]*(-[a-z0-9]+)*$/),
  }),
})
export const apply = [
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'api-ca' }, data: { ca: 'first' } },
  {
    apiVersion: 'monitoring.example.com/v1',
    kind: 'Monitor',
    metadata: { name: 'api' },
    spec: { port: 9090, caConfigMap: 'api-ca' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Monitor, {
    owns: [Secret],
    [repaired ? 'watches' : 'reads']: [ConfigMap],
    resync: 0,
    async reconcile({ metadata, spec }, ctx) {
      const name = `${metadata.name}.scrape`
      const source = await ctx.get(ConfigMap, spec.caConfigMap)
      if (!source?.data?.ca) {
        await ctx.deleteChild(Secret, name)
        return { waiting: `for a certificate in ${spec.caConfigMap}`, requeueAfter: '10s' }
      }
      await ctx.apply(Secret, {
        metadata: { name },
        data: { port: btoa(String(spec.port)), ca: Buffer.from(source.data.ca).toString('base64') },
      })
    },
  })
