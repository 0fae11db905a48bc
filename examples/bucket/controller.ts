// Keeps a bucket in S3 for each Bucket. `evenkeel dev examples/bucket/dev.ts` runs it against a local server.
import { defineController, defineOutside, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'
import { bucketsOf, nameFor } from './s3.js'

export const Bucket = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Bucket',
  spec: z.object({
    credentials: z.string(),
    versioning: z.boolean().default(false),
    deletionPolicy: z.enum(['Delete', 'Orphan']).default('Delete'),
  }),
  status: z.object({ name: z.string().optional() }),
})

const bucket = defineOutside(Bucket, {
  name: 'bucket',
  connect: async ({ spec }, ctx) => bucketsOf(await ctx.get(Secret, spec.credentials), ctx.signal),
  // The token is part of the name, so the name is no stranger's, and leads back to the bucket after a crash.
  create: (_: { versioning: boolean }, { api, owner, token }) => api.create(nameFor(owner, token)),
  find: async ({ api, owner, token }) => (await api.get(nameFor(owner, token)))?.name,
  read: (name, { api }) => api.get(name),
  update: (name, { versioning }, { api }) => api.setVersioning(name, versioning),
  delete: (name, { api }) => api.delete(name),
  retain: ({ spec }) => spec.deletionPolicy === 'Orphan',
  account: ({ metadata, spec }) => `${metadata.namespace}/${spec.credentials}`,
})

export default defineController(Bucket, {
  outside: [bucket],
  reads: [Secret],
  async reconcile({ spec }, ctx) {
    const { id } = await ctx.ensure(bucket, { versioning: spec.versioning })
    return { status: { name: id } }
  },
})
