// Runs a one-node store that can hibernate. Hibernation removes the workload and keeps the volume, and the object is
// then Ready with nothing running. The volume goes only with the object.
// After: https://github.com/cloudnative-pg/cloudnative-pg (declarative hibernation)
import { defineController, defineResource } from 'evenkeel'
import { Deployment, PersistentVolumeClaim } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const immutable = { rules: [{ rule: 'self == oldSelf', message: 'this field cannot change' }] }
const Store = defineResource({
  group: 'data.example.com',
  version: 'v1',
  kind: 'Store',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    image,
    sizeGi: z.int().min(1).max(500).meta(immutable),
    hibernate: z.boolean().default(false),
  }),
})

export const apply = [
  {
    apiVersion: 'data.example.com/v1',
    kind: 'Store',
    metadata: { name: 'staging' },
    spec: { image: 'store:16', sizeGi: 5, hibernate: false },
  },
]

export const controllers = () =>
  defineController(Store, {
    owns: [PersistentVolumeClaim, { kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const claimName = `${name}-data`
      if (spec.hibernate) await ctx.deleteChild(Deployment, name)
      const request = {
        accessModes: ['ReadWriteOnce'],
        resources: { requests: { storage: `${spec.sizeGi}Gi` } },
      }
      await ctx.apply(
        PersistentVolumeClaim,
        { metadata: { name: claimName }, spec: request },
        { initial: true },
      )
      if (spec.hibernate) return
      const labels = { store: name }
      const containers = [
        { name: 'store', image: spec.image, volumeMounts: [{ name: 'data', mountPath: '/data' }] },
      ]
      const template = {
        metadata: { labels },
        spec: { containers, volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] },
      }
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: 1, strategy: { type: 'Recreate' }, selector: { matchLabels: labels }, template },
      })
    },
  })
