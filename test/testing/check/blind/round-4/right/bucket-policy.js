// Keeps a bucket in an object store. With the policy Orphan the bucket outlives its object on purpose, and a later object
// of the same name takes it over. The bucket's key follows from the name, so every step can be repeated.
// After: https://github.com/crossplane/crossplane (deletionPolicy of managed resources)
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Bucket = defineResource({
  group: 'objects.example.com',
  version: 'v1',
  kind: 'Bucket',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    versioning: z.boolean().default(false),
    deletionPolicy: z.enum(['Delete', 'Orphan']).default('Delete'),
  }),
})

export const apply = [
  {
    apiVersion: 'objects.example.com/v1',
    kind: 'Bucket',
    metadata: { name: 'uploads' },
    spec: { versioning: true, deletionPolicy: 'Delete' },
  },
]

export function setup() {
  const held = new Map()
  const buckets = {
    async get(key) {
      return structuredClone(held.get(key))
    },
    async put(key, value) {
      held.set(key, structuredClone(value))
    },
    async delete(key) {
      held.delete(key)
    },
  }
  return { buckets, state: () => structuredClone(Object.fromEntries(held)) }
}

export const controllers = ({ fakes: { buckets } }) =>
  defineController(Bucket, {
    finalizer: {
      name: 'objects.example.com/bucket',
      async cleanup(bucket, ctx) {
        if (bucket.spec?.deletionPolicy !== 'Orphan' && !ctx.dryRun) await buckets.delete(keyOf(bucket))
      },
    },
    async reconcile(bucket, ctx) {
      if (ctx.dryRun) return
      const { versioning } = bucket.spec
      if ((await buckets.get(keyOf(bucket)))?.versioning !== versioning)
        await buckets.put(keyOf(bucket), { versioning })
      return { requeueAfter: '10m' }
    },
  })
