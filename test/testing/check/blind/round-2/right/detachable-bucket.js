// Keeps a cloud bucket. With onDelete: Detach the bucket stays when the object goes, on purpose, and a later object of the same name takes it over.
// Every call is keyed by name and safe to repeat, and the policy is read live at the deletion.
// After: https://azure.github.io/azure-service-operator/guide/annotations/ (detach-on-delete)
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Bucket = defineResource({
  group: 'cloud.example.com',
  version: 'v1',
  kind: 'Bucket',
  spec: z.object({ tier: z.enum(['Hot', 'Cool']), onDelete: z.enum(['Delete', 'Detach']).default('Delete') }),
})

export const apply = [
  {
    apiVersion: 'cloud.example.com/v1',
    kind: 'Bucket',
    metadata: { name: 'scratch' },
    spec: { tier: 'Hot' },
  },
  {
    apiVersion: 'cloud.example.com/v1',
    kind: 'Bucket',
    metadata: { name: 'ledgers' },
    spec: { tier: 'Cool', onDelete: 'Detach' },
  },
]

export function setup() {
  const buckets = new Map()
  const cloud = {
    async get(id) {
      return structuredClone(buckets.get(id))
    },
    async put(id, tier) {
      buckets.set(id, { tier })
    },
    async remove(id) {
      buckets.delete(id)
    },
  }
  return { cloud, state: () => Object.fromEntries(buckets) }
}

export const controllers = ({ fakes: { cloud } }) =>
  defineController(Bucket, {
    finalizer: {
      name: 'cloud.example.com/bucket',
      async cleanup(bucket, ctx) {
        const live = await ctx.get(Bucket, bucket.metadata.name, { live: true })
        if (live?.metadata.uid === bucket.metadata.uid && live.spec.onDelete !== 'Detach')
          await cloud.remove(idOf(bucket))
      },
    },
    async reconcile(bucket) {
      if ((await cloud.get(idOf(bucket)))?.tier !== bucket.spec.tier)
        await cloud.put(idOf(bucket), bucket.spec.tier)
      return { requeueAfter: '15m' }
    },
  })
