// Dumps a database once, with a Job. Bug: only the Job shows that the work was done, so tidying the finished Job away runs the dump
// again, over the first one.
// After: https://github.com/mariadb-operator/mariadb-operator/issues/1860
import { defineController, defineResource } from 'evenkeel'
import { Job } from 'evenkeel/kinds'
import { z } from 'zod'

const Dump = defineResource({
  group: 'oneoffdump.example.com',
  version: 'v1',
  kind: 'Dump',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z
    .object({
      database: z
        .string()
        .max(40)
        .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
    })
    .meta({ rules: [{ rule: 'self == oldSelf', message: 'the spec cannot change' }] }),
  status: z.object({ file: z.string().optional() }),
})
export const apply = [
  {
    apiVersion: 'oneoffdump.example.com/v1',
    kind: 'Dump',
    metadata: { name: 'demo' },
    spec: { database: 'orders' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Dump, {
    owns: [{ kind: Job, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const container = { name: 'dump', image: 'dump:1', args: [spec.database, `/dumps/${name}.sql`] }
      const job = {
        metadata: { name },
        spec: { backoffLimit: 2, template: { spec: { restartPolicy: 'Never', containers: [container] } } },
      }
      await ctx.ready(repaired ? await ctx.runJob(job) : await ctx.apply(Job, job))
      return { status: { file: `/dumps/${name}.sql` } }
    },
  })
