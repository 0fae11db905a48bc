// Publishes a storage console through a Service that carries the labels of the spec. Bug: the Service counts as up to
// date when it has every wanted label, so a label that is taken out of the spec stays on it.
// After: https://github.com/xlab-uiuc/acto/issues/341
import { isDeepStrictEqual } from 'node:util'
import { defineController, defineResource } from 'evenkeel'
import { Service } from 'evenkeel/kinds'
import { z } from 'zod'

const word = z
  .string()
  .max(30)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const Console = defineResource({
  group: 'storage.example.com',
  version: 'v1',
  kind: 'Console',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    port: z.int().min(1).max(65535),
    serviceLabels: z.record(word, word).meta({ maxProperties: 16 }).default({}),
  }),
})

export const apply = [
  {
    apiVersion: 'storage.example.com/v1',
    kind: 'Console',
    metadata: { name: 'console' },
    spec: { port: 9090, serviceLabels: { team: 'storage', exposure: 'internal' } },
  },
]

export const controllers = ({ repaired }) =>
  defineController(Console, {
    owns: [Service],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const selector = { console: name }
      const ports = [{ name: 'http', port: spec.port, protocol: 'TCP', targetPort: 9090 }]
      const have = await ctx.child(Service, name)
      const upToDate =
        have?.spec.type === 'ClusterIP' &&
        isDeepStrictEqual([have.spec.selector, have.spec.ports], [selector, ports]) &&
        Object.entries(spec.serviceLabels).every(([key, value]) => have.metadata.labels?.[key] === value)
      if (upToDate && !repaired) return
      if (have && !isDeepStrictEqual([have.spec.selector, have.spec.ports], [selector, ports])) {
        await ctx.patch(Service, name, (service) => {
          Object.assign(service.spec, { selector, ports })
        })
      }
      await ctx.apply(Service, {
        metadata: { name, labels: spec.serviceLabels },
        spec: { type: 'ClusterIP', selector, ports },
      })
    },
  })
