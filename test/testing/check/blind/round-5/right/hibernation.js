// Runs a database that can hibernate. Right: hibernation stops the pod but keeps the volume and the Service, and
// counts as Ready. The old pod stops before a new one starts, since both would use the one volume.
// After: https://github.com/cloudnative-pg/cloudnative-pg
import { defineController, defineResource } from 'evenkeel'
import { PersistentVolumeClaim, Service, StatefulSet } from 'evenkeel/kinds'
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
const Postgres = defineResource({
  group: 'hibernate.example.com',
  version: 'v1',
  kind: 'Postgres',
  rules: [shortName],
  spec: z.object({ image, hibernate: z.boolean().default(false) }),
  status: z.object({ hibernated: z.boolean() }),
})
export const apply = [
  {
    apiVersion: 'hibernate.example.com/v1',
    kind: 'Postgres',
    metadata: { name: 'reports' },
    spec: { image: 'postgres:16', hibernate: false },
  },
]
export const controllers = () =>
  defineController(Postgres, {
    owns: [PersistentVolumeClaim, Service, { kind: StatefulSet, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const storage = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
      const claim = await ctx.apply(
        PersistentVolumeClaim,
        { metadata: { name }, spec: storage },
        { initial: true },
      )
      await ctx.apply(Service, {
        metadata: { name },
        spec: { selector: { app: name }, ports: [{ name: 'sql', port: 5432 }] },
      })
      // A claim that is being deleted can go, and be made again, only once no pod uses it.
      const leaving = Boolean(claim.metadata.deletionTimestamp)
      const set = workload(
        name,
        { image: spec.image, volumeMounts: [{ name: 'data', mountPath: '/data' }] },
        spec.hibernate || leaving ? 0 : 1,
      )
      set.spec.template.spec.volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }]
      const stored = await ctx.apply(StatefulSet, { ...set, spec: { ...set.spec, serviceName: name } })
      const status = { hibernated: spec.hibernate && !stored.status?.replicas }
      return leaving ? { status, waiting: 'for the deleted volume to go', requeueAfter: '10s' } : { status }
    },
  })
