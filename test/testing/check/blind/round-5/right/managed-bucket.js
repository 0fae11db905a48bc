// Keeps a cloud bucket. Right: its name follows from the object's, so a lost reply makes no second one. With the policy
// Orphan the bucket outlives the object on purpose, and an object of the same name takes it back.
// After: https://github.com/crossplane/crossplane
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Bucket = defineResource({
  group: 'storage.example.com',
  version: 'v1',
  kind: 'Bucket',
  rules: [shortName],
  spec: z.object({ versioned: z.boolean(), deletionPolicy: z.enum(['Delete', 'Orphan']).default('Delete') }),
  status: z.object({ url: z.string() }),
})
export const apply = [
  {
    apiVersion: 'storage.example.com/v1',
    kind: 'Bucket',
    metadata: { name: 'photos' },
    spec: { versioned: true, deletionPolicy: 'Delete' },
  },
]
export function setup() {
  const buckets = {}
  const cloud = {
    async get(key) {
      return buckets[key] && { ...buckets[key] }
    },
    async put(key, versioned) {
      buckets[key] = { versioned }
    },
    async remove(key) {
      delete buckets[key]
    },
  }
  return { cloud, state: () => structuredClone(buckets) }
}
export const controllers = ({ fakes: { cloud } }) =>
  defineController(Bucket, {
    finalizer: {
      name: 'storage.example.com/bucket',
      cleanup: async (bucket) => {
        if (bucket.spec.deletionPolicy !== 'Orphan') await cloud.remove(keyOf(bucket))
      },
    },
    async reconcile(bucket) {
      const key = keyOf(bucket)
      if ((await cloud.get(key))?.versioned !== bucket.spec.versioned)
        await cloud.put(key, bucket.spec.versioned)
      return { status: { url: `s3://${key}` }, requeueAfter: '1m' }
    },
  })
