// Keeps a storage bucket. Under the policy Orphan the bucket outlives its object, on purpose. Its name comes from the uid, so every
// call can be repeated, and the policy that counts is the one at the deletion.
// After: https://github.com/crossplane/crossplane
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const Bucket = defineResource({
  group: 'keptbucket.example.com',
  version: 'v1',
  kind: 'Bucket',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    versioning: z.boolean(),
    deletionPolicy: z.enum(['Delete', 'Orphan']).default('Delete'),
  }),
  status: z.object({ bucket: z.string().optional() }),
})
export const apply = [
  {
    apiVersion: 'keptbucket.example.com/v1',
    kind: 'Bucket',
    metadata: { name: 'demo' },
    spec: { versioning: true, deletionPolicy: 'Orphan' },
  },
]
export function setup() {
  const held = new Map()
  return {
    storage: {
      async get(id) {
        return structuredClone(held.get(id))
      },
      async put(id, bucket) {
        held.set(id, bucket)
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
export const controllers = ({ fakes }) =>
  defineController(Bucket, {
    finalizer: {
      name: 'keptbucket.example.com/cleanup',
      async cleanup({ metadata, spec }) {
        if (spec.deletionPolicy !== 'Orphan') await fakes.storage.remove(`bucket-${metadata.uid}`)
      },
    },
    async reconcile({ metadata, spec }) {
      const bucket = `bucket-${metadata.uid}`
      if ((await fakes.storage.get(bucket))?.versioning !== spec.versioning)
        await fakes.storage.put(bucket, { versioning: spec.versioning })
      return { status: { bucket }, requeueAfter: '10m' }
    },
  })
