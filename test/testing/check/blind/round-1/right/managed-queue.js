// Manages a cloud queue. Right: a setting that the spec leaves out is filled in from the cloud, once, into the spec itself
// (late initialisation), so removing it brings the present value back. Under the deletion policy Orphan the queue outlives the
// object, and an object of the same name takes it over.
// After: https://github.com/crossplane/crossplane
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Queue = defineResource({
  group: 'cloud.example.com',
  version: 'v1',
  kind: 'Queue',
  spec: z.object({
    retentionDays: z.int().min(1).max(14).optional(),
    deletionPolicy: z.enum(['Delete', 'Orphan']).default('Delete'),
  }),
})

export const apply = [
  {
    apiVersion: 'cloud.example.com/v1',
    kind: 'Queue',
    metadata: { name: 'jobs' },
    spec: { deletionPolicy: 'Delete' },
  },
]
export function setup() {
  const queues = new Map()
  const cloud = {
    async get(id) {
      return structuredClone(queues.get(id))
    },
    async create(id, retentionDays = 4) {
      if (!queues.has(id)) queues.set(id, { retentionDays })
      return { ...queues.get(id) }
    },
    async setRetention(id, days) {
      queues.get(id).retentionDays = days
    },
    async remove(id) {
      queues.delete(id)
    },
  }
  return { cloud, state: () => structuredClone(Object.fromEntries(queues)) }
}
export const controllers = ({ fakes: { cloud } }) =>
  defineController(Queue, {
    verbs: ['patch'],
    finalizer: {
      name: 'cloud.example.com/queue',
      async cleanup(queue) {
        if (queue.spec.deletionPolicy !== 'Orphan') await cloud.remove(idOf(queue))
      },
    },
    async reconcile(queue, ctx) {
      const [id, wanted] = [idOf(queue), queue.spec.retentionDays]
      const actual = (await cloud.get(id)) ?? (await cloud.create(id, wanted))
      if (wanted === undefined) {
        await ctx.patch(Queue, queue.metadata.name, (fresh) => {
          fresh.spec.retentionDays ??= actual.retentionDays
        })
        return { waiting: 'for the spec to be filled in', requeueAfter: '1s' }
      }
      if (actual.retentionDays !== wanted) await cloud.setRetention(id, wanted)
      return { requeueAfter: '5m' }
    },
  })
