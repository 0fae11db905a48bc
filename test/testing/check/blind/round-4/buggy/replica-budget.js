// Runs database instances, with a disruption budget only when there are three or more. Bug: after a scale-down below
// three the old budget is left in place, where it blocks node drains.
// After: https://github.com/cloudnative-pg/cloudnative-pg/pull/5487
import { defineController, defineResource } from 'evenkeel'
import { PodDisruptionBudget, StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const Database = defineResource({
  group: 'sql.example.com',
  version: 'v1',
  kind: 'Database',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ image, instances: z.int().min(1).max(9) }),
})

export const apply = [
  {
    apiVersion: 'sql.example.com/v1',
    kind: 'Database',
    metadata: { name: 'orders' },
    spec: { image: 'postgres:16', instances: 3 },
  },
]

export const controllers = ({ repaired }) =>
  defineController(Database, {
    owns: [{ kind: StatefulSet, ready: true }, PodDisruptionBudget],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const selector = { matchLabels: { database: name } }
      const template = {
        metadata: { labels: selector.matchLabels },
        spec: { containers: [{ name: 'db', image: spec.image }] },
      }
      await ctx.apply(StatefulSet, {
        metadata: { name },
        spec: { serviceName: name, replicas: spec.instances, selector, template },
      })
      if (spec.instances >= 3) {
        await ctx.apply(PodDisruptionBudget, {
          metadata: { name },
          spec: { selector, minAvailable: spec.instances - 1 },
        })
      } else if (repaired) await ctx.deleteChild(PodDisruptionBudget, name)
    },
  })
