// Keeps a storage bucket and its CORS origins. Bug: the service takes no empty list and has a separate call to clear one, which
// is never made, so origins stay allowed after the last is removed from the spec.
// After: https://github.com/aws-controllers-k8s/s3-controller/pull/38
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Bucket = defineResource({
  group: 'buckets.example.com',
  version: 'v1',
  kind: 'Bucket',
  spec: z.object({
    versioning: z.boolean().default(false),
    corsOrigins: z
      .array(
        z
          .string()
          .max(100)
          .regex(/^https:\/\/[a-z0-9.-]+$/),
      )
      .max(10)
      .optional(),
  }),
})

export const apply = [
  {
    apiVersion: 'buckets.example.com/v1',
    kind: 'Bucket',
    metadata: { name: 'assets' },
    spec: { corsOrigins: ['https://shop.example.com'] },
  },
]
export function setup() {
  const buckets = new Map()
  const storage = {
    async get(id) {
      return structuredClone(buckets.get(id))
    },
    async create(id) {
      if (!buckets.has(id)) buckets.set(id, { versioning: false })
      return structuredClone(buckets.get(id))
    },
    async putVersioning(id, on) {
      buckets.get(id).versioning = on
    },
    async putCors(id, origins) {
      if (!origins.length) throw new Error('MalformedRequest')
      buckets.get(id).cors = [...origins]
    },
    async deleteCors(id) {
      delete buckets.get(id).cors
    },
    async remove(id) {
      buckets.delete(id)
    },
  }
  return { storage, state: () => structuredClone(Object.fromEntries(buckets)) }
}
export const controllers = ({ fakes: { storage }, repaired }) =>
  defineController(Bucket, {
    finalizer: {
      name: 'buckets.example.com/bucket',
      async cleanup(bucket) {
        await storage.remove(idOf(bucket))
      },
    },
    async reconcile(bucket) {
      const [id, { versioning, corsOrigins = [] }] = [idOf(bucket), bucket.spec]
      const actual = (await storage.get(id)) ?? (await storage.create(id))
      if (actual.versioning !== versioning) await storage.putVersioning(id, versioning)
      if (corsOrigins.length && String(actual.cors) !== String(corsOrigins))
        await storage.putCors(id, corsOrigins)
      if (repaired && !corsOrigins.length && actual.cors) await storage.deleteCors(id)
      return { requeueAfter: '10m' }
    },
  })
