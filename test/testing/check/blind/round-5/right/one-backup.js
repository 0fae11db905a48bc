// Takes one backup. Right: a backup stands for one moment, so its spec is fixed and its Job runs once. A Job that is removed
// after it ended is not run again, and one that failed or was deleted early stalls the object for good.
// After: https://github.com/mariadb-operator/mariadb-operator
import { defineController, defineResource } from 'evenkeel'
import { Job } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const image = z
  .string()
  .max(100)
  .regex(/^[a-z][a-z0-9]*:[a-z0-9][a-z0-9.-]*$/)
const Backup = defineResource({
  group: 'backups.example.com',
  version: 'v1',
  kind: 'Backup',
  rules: [shortName],
  spec: z
    .object({
      image,
      database: z
        .string()
        .max(20)
        .regex(/^[a-z]+$/),
    })
    .meta({ rules: [{ rule: 'self == oldSelf', message: 'a backup cannot change' }] }),
})
export const apply = [
  {
    apiVersion: 'backups.example.com/v1',
    kind: 'Backup',
    metadata: { name: 'nightly' },
    spec: { image: 'dump:1', database: 'orders' },
  },
]
export const controllers = () =>
  defineController(Backup, {
    owns: [{ kind: Job, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const template = {
        spec: {
          restartPolicy: 'Never',
          containers: [{ name: 'dump', image: spec.image, args: [spec.database] }],
        },
      }
      await ctx.ready(
        await ctx.runJob({ metadata: { name }, spec: { backoffLimit: 2, template } }, { key: 'once' }),
      )
    },
  })
