// Starts a backup Job at once and then at each interval. Bug: if a Job was created but the run was not recorded, each later try
// fails with AlreadyExists and no backup is ever taken again.
// After: https://github.com/cloudnative-pg/cloudnative-pg/issues/10562
import { defineController, defineResource } from 'evenkeel'
import { Job } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const ScheduledBackup = defineResource({
  group: 'backups.example.com',
  version: 'v1',
  kind: 'ScheduledBackup',
  rules: [shortName],
  spec: z.object({ image, everyHours: z.int().min(1).max(168) }),
  status: z.object({ runs: z.int(), lastRun: z.string() }),
})

export const apply = [
  {
    apiVersion: 'backups.example.com/v1',
    kind: 'ScheduledBackup',
    metadata: { name: 'nightly' },
    spec: { image: 'dump:17', everyHours: 24 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(ScheduledBackup, {
    rules: [{ apiGroups: ['batch'], resources: ['jobs'], verbs: ['get', 'list', 'create', 'delete'] }],
    async reconcile({ apiVersion, kind, metadata: { name, namespace, uid }, spec, status }, ctx) {
      const labels = { 'backups.example.com/schedule': uid }
      const runs = status?.runs ?? 0
      for (const old of await ctx.client.list(Job, { namespace, selector: labels })) {
        if (Number(old.metadata.name.split('-').at(-1)) <= runs - 3)
          await ctx.client.delete(Job, old.metadata) // keep the last three
      }
      const wait = status?.lastRun ? Date.parse(status.lastRun) + spec.everyHours * 3_600_000 - ctx.now() : 0
      if (wait > 0) return { requeueAfter: wait }

      const metadata = {
        name: `${name}-${uid.slice(-8)}-${runs + 1}`,
        namespace,
        labels,
        ownerReferences: [{ apiVersion, kind, name, uid }],
      }
      const template = {
        spec: { restartPolicy: 'Never', containers: [{ name: 'backup', image: spec.image }] },
      }
      const started = repaired && (await ctx.client.get(Job, { name: metadata.name, namespace }))
      if (!started) await ctx.client.create(Job, { metadata, spec: { template } })
      await ctx.saveStatus({ runs: runs + 1, lastRun: new Date(ctx.now()).toISOString() })
      return { requeueAfter: '1s' }
    },
  })
