// Takes one backup of a database, once, with a Job. Bug: nothing remembers that it has finished, so tidying away the completed
// Job runs the backup again over the first one.
// After: https://github.com/mariadb-operator/mariadb-operator/issues/1860
import { defineController, defineResource } from 'evenkeel'
import { Job } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const immutable = { rules: [{ rule: 'self == oldSelf', message: 'cannot be changed' }] }
const Backup = defineResource({
  group: 'sql.example.com',
  version: 'v1',
  kind: 'Backup',
  rules: [shortName],
  spec: z.object({ image: image.meta(immutable), database: label.meta(immutable) }),
})

export const apply = [
  {
    apiVersion: 'sql.example.com/v1',
    kind: 'Backup',
    metadata: { name: 'before-upgrade' },
    spec: { image: 'dump:11.4', database: 'orders' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Backup, {
    owns: [{ kind: Job, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const container = { name: 'dump', image: spec.image, args: [spec.database, `--to=backups/${name}.sql`] }
      const job = {
        metadata: { name },
        spec: { backoffLimit: 3, template: { spec: { restartPolicy: 'Never', containers: [container] } } },
      }
      await ctx.ready(repaired ? await ctx.runJob(job) : await ctx.apply(Job, job))
    },
  })
