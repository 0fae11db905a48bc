// Dumps a database once, with a Job. Bug: only the Job remembers that the dump was made, so when someone tidies the
// finished Job away the dump runs again and overwrites the first.
// After: https://github.com/mariadb-operator/mariadb-operator/issues/1860
import { defineController, defineResource } from 'evenkeel'
import { Job } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const immutable = { rules: [{ rule: 'self == oldSelf', message: 'this field cannot change' }] }
const Dump = defineResource({
  group: 'sql.example.com',
  version: 'v1',
  kind: 'Dump',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ image: image.meta(immutable), database: label.meta(immutable) }),
})

export const apply = [
  {
    apiVersion: 'sql.example.com/v1',
    kind: 'Dump',
    metadata: { name: 'before-upgrade' },
    spec: { image: 'sql-tools:11', database: 'orders' },
  },
]

export const controllers = ({ repaired }) =>
  defineController(Dump, {
    owns: [{ kind: Job, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const args = ['dump', spec.database, '--to', `dumps/${name}.sql`]
      const template = {
        spec: { restartPolicy: 'Never', containers: [{ name: 'dump', image: spec.image, args }] },
      }
      const job = { metadata: { name }, spec: { backoffLimit: 3, template } }
      await (repaired ? ctx.runJob(job, { key: 'once' }) : ctx.apply(Job, job, { initial: true }))
    },
  })
