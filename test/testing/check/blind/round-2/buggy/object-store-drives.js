// Runs object-store servers with several drives each; their claims are kept on purpose. When drives are added it updates the mounts but keeps the old claim templates,
// so the new mounts have no volume behind them.
// After: https://github.com/minio/operator/issues/935
import { defineController, defineResource } from 'evenkeel'
import { StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const fixed = { rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }
const shortName = [
  {
    rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
    message: 'the name must be a DNS label of at most 40 characters',
  },
]
const podsOf = (app, container) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: { containers: [{ name: 'main', ...container }] } },
})
const StoragePool = defineResource({
  group: 'objects.example.com',
  version: 'v1',
  kind: 'StoragePool',
  rules: shortName,
  spec: z.object({
    servers: z.int().min(1).max(4).meta(fixed),
    drives: z
      .int()
      .min(1)
      .max(4)
      .meta({ rules: [{ rule: 'self >= oldSelf', message: 'drives cannot be taken away' }] }),
  }),
})

export const apply = [
  {
    apiVersion: 'objects.example.com/v1',
    kind: 'StoragePool',
    metadata: { name: 'media' },
    spec: { servers: 2, drives: 1 },
  },
]

export const controllers = ({ repaired }) =>
  defineController(StoragePool, {
    owns: [StatefulSet],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const drives = Array.from({ length: spec.drives }, (_, i) => `drive${i}`)
      const stored = repaired ? undefined : await ctx.child(StatefulSet, name)
      const volumeClaimTemplates = (
        stored?.spec.volumeClaimTemplates.map((t) => t.metadata.name) ?? drives
      ).map((drive) => ({
        metadata: { name: drive },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      }))
      const pods = podsOf(name, {
        image: 'objects:1',
        volumeMounts: drives.map((drive) => ({ name: drive, mountPath: `/${drive}` })),
      })
      await ctx.apply(
        StatefulSet,
        {
          metadata: { name },
          spec: { replicas: spec.servers, serviceName: name, volumeClaimTemplates, ...pods },
        },
        { recreate: true },
      )
    },
  })
