// A database puts off an upgrade while it sees a backup running, and backups wait during an import. Bug: a waiting backup counts as running, and blocks upgrades.
// After: https://github.com/percona/percona-server-mongodb-operator/issues/2557
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Pod } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([-./][a-z0-9]+)*(:[a-z0-9][-.a-z0-9]*)?$/)
const fixed = (field) => field.meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] })
function workload(name, replicas, container, more) {
  const labels = { 'parked-backups.example.com/name': name }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', ...container }] } }
  return { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template, ...more } }
}
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Database = defineResource({
  group: 'parked-backups.example.com',
  version: 'v1',
  kind: 'Database',
  rules,
  spec: z.object({ image, importing: z.boolean().default(false) }),
})
const Backup = defineResource({
  group: 'parked-backups.example.com',
  version: 'v1',
  kind: 'Backup',
  rules,
  spec: z.object({ database: fixed(label) }),
  status: z.object({ phase: z.enum(['Waiting', 'Running', 'Done', 'Failed']) }).partial(),
})

export const apply = [
  {
    apiVersion: 'parked-backups.example.com/v1',
    kind: 'Database',
    metadata: { name: 'orders' },
    spec: { image: 'mongo:7' },
  },
  {
    apiVersion: 'parked-backups.example.com/v1',
    kind: 'Backup',
    metadata: { name: 'first' },
    spec: { database: 'orders' },
  },
]
export const controllers = ({ repaired }) => [
  defineController(Database, {
    owns: [Deployment],
    watches: [Backup],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const active = repaired ? ['Running'] : ['Running', 'Waiting']
      const busy = (await ctx.list(Backup)).some(
        (b) => b.spec.database === name && active.includes(b.status?.phase),
      )
      const current = (await ctx.child(Deployment, name))?.spec.template.spec.containers.find(
        (c) => c.name === 'main',
      )?.image
      const image = busy && current ? current : spec.image
      await ctx.apply(Deployment, workload(name, 1, { image }))
      if (image !== spec.image) return { waiting: 'for backups to end' }
    },
  }),
  defineController(Backup, {
    owns: [Pod],
    watches: [Database],
    async reconcile({ metadata, spec, status }, ctx) {
      const failed = { status: { phase: 'Failed' }, failed: 'the backup did not finish' }
      if (status?.phase === 'Done') return
      if (status?.phase === 'Failed') return failed
      if (status?.phase !== 'Running') {
        const database = await ctx.get(Database, spec.database)
        if (!database || database.spec.importing)
          return { status: { phase: 'Waiting' }, waiting: 'for the database' }
        await ctx.saveStatus({ phase: 'Running' })
      }
      const containers = [{ name: 'dump', image: 'dump:1', args: [spec.database] }]
      const pod = await ctx.createOnce(Pod, {
        metadata: { name: `${metadata.name}-dump` },
        spec: { restartPolicy: 'Never', activeDeadlineSeconds: 3600, containers },
      })
      if (!pod || pod.status?.phase === 'Failed') return failed
      return pod.status?.phase === 'Succeeded' ? { status: { phase: 'Done' } } : { waiting: 'for the dump' }
    },
  }),
]
