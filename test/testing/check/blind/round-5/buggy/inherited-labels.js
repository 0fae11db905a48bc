// Runs a database, and passes a team label down to its Service.
// Bug: metadata is brought up to date only after the health check, so a label edit is ignored for as long as an instance is down.
// After: https://github.com/cloudnative-pg/cloudnative-pg/pull/2242 (the cause is my reading of a terse fix)
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Service } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const image = z
  .string()
  .max(100)
  .regex(/^[a-z][a-z0-9]*:[a-z0-9][a-z0-9.-]*$/)
const workload = (name, container, replicas = 1) => ({
  metadata: { name },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'main', ...container }] } },
  },
})
const PgCluster = defineResource({
  group: 'cnpg.example.com',
  version: 'v1',
  kind: 'PgCluster',
  rules: [shortName],
  spec: z.object({ image, team: z.string().regex(/^[a-z]{1,20}$/) }),
})
export const apply = [
  {
    apiVersion: 'cnpg.example.com/v1',
    kind: 'PgCluster',
    metadata: { name: 'ledger' },
    spec: { image: 'postgres:16', team: 'billing' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(PgCluster, {
    owns: [Service, { kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const service = {
        metadata: { name, labels: { team: spec.team } },
        spec: { selector: { app: name }, ports: [{ name: 'sql', port: 5432 }] },
      }
      if (repaired || !(await ctx.child(Service, name))) await ctx.apply(Service, service)
      await ctx.ready(await ctx.apply(Deployment, workload(name, { image: spec.image })))
      await ctx.apply(Service, service)
    },
  })
