// Runs database instances with a disruption budget. Right: the budget exists only with three or more instances and outside a
// maintenance window, since otherwise it would block a drain, and it is removed when either stops holding.
// After: https://github.com/cloudnative-pg/cloudnative-pg/pull/5487
import { defineController, defineResource } from 'evenkeel'
import { PodDisruptionBudget, StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const Database = defineResource({
  group: 'postgres.example.com',
  version: 'v1',
  kind: 'Database',
  rules: [shortName],
  spec: z.object({ image, instances: z.int().min(1).max(5), maintenance: z.boolean().default(false) }),
})

export const apply = [
  {
    apiVersion: 'postgres.example.com/v1',
    kind: 'Database',
    metadata: { name: 'orders' },
    spec: { image: 'postgres:17', instances: 3 },
  },
]
export const controllers = () =>
  defineController(Database, {
    owns: [{ kind: StatefulSet, ready: true }, PodDisruptionBudget],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const labels = { 'postgres.example.com/database': name }
      const selector = { matchLabels: labels }
      if (spec.instances >= 3 && !spec.maintenance)
        await ctx.apply(PodDisruptionBudget, {
          metadata: { name },
          spec: { selector, minAvailable: spec.instances - 1 },
        })
      else await ctx.deleteChild(PodDisruptionBudget, name)
      const template = {
        metadata: { labels },
        spec: { containers: [{ name: 'postgres', image: spec.image }] },
      }
      await ctx.apply(StatefulSet, {
        metadata: { name },
        spec: { replicas: spec.instances, serviceName: name, selector, template },
      })
    },
  })
