// Gives a tenant's containers default limits. It sets the LimitRange's labels as a whole, and so wipes any label that a person or another tool has put there.
// After: https://github.com/projectcapsule/capsule/issues/985
import { defineController, defineResource } from 'evenkeel'
import { LimitRange } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = [
  {
    rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
    message: 'the name must be a DNS label of at most 40 characters',
  },
]
const Tenant = defineResource({
  group: 'tenancy.example.com',
  version: 'v1',
  kind: 'Tenant',
  rules: shortName,
  spec: z.object({ memoryMi: z.int().min(16).max(1000) }),
})

export const apply = [
  {
    apiVersion: 'tenancy.example.com/v1',
    kind: 'Tenant',
    metadata: { name: 'solar' },
    spec: { memoryMi: 256 },
  },
]

export const controllers = ({ repaired }) =>
  defineController(Tenant, {
    owns: [LimitRange],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const labels = { 'tenancy.example.com/tenant': name }
      const size = { memory: `${spec.memoryMi}Mi` }
      const stored = await ctx.apply(LimitRange, {
        metadata: { name, labels },
        spec: { limits: [{ type: 'Container', default: size, defaultRequest: size }] },
      })
      const others = Object.keys(stored.metadata.labels ?? {}).filter(
        (key) => !(key in labels) && !key.includes('evenkeel'),
      )
      if (others.length && !repaired)
        await ctx.patch(LimitRange, name, {
          metadata: { labels: Object.fromEntries(others.map((key) => [key, null])) },
        })
    },
  })
