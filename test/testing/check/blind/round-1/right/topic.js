// Manages a broker's topic. Right: partitions can only be added, so a spec that asks for fewer than the topic has is reported
// as not supported and the topic is kept, while its other settings are still applied.
// After: https://github.com/strimzi/strimzi-kafka-operator
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Topic = defineResource({
  group: 'topics.example.com',
  version: 'v1',
  kind: 'Topic',
  spec: z.object({
    partitions: z.int().min(1).max(100),
    retentionHours: z.int().min(1).max(720).default(168),
  }),
  status: z.object({ partitions: z.int() }),
})

export const apply = [
  {
    apiVersion: 'topics.example.com/v1',
    kind: 'Topic',
    metadata: { name: 'orders' },
    spec: { partitions: 3 },
  },
]
export function setup() {
  const topics = new Map()
  const admin = {
    async describe(id) {
      return structuredClone(topics.get(id))
    },
    async create(id, fields) {
      if (topics.has(id)) throw new Error('TopicExists')
      topics.set(id, { ...fields })
      return { ...fields }
    },
    async grow(id, count) {
      if (count <= topics.get(id).partitions) throw new Error('InvalidPartitions')
      topics.get(id).partitions = count
    },
    async setRetention(id, hours) {
      topics.get(id).retentionHours = hours
    },
    async remove(id) {
      topics.delete(id)
    },
  }
  return { admin, state: () => structuredClone(Object.fromEntries(topics)) }
}
export const controllers = ({ fakes: { admin } }) =>
  defineController(Topic, {
    finalizer: {
      name: 'topics.example.com/topic',
      async cleanup(topic) {
        await admin.remove(idOf(topic))
      },
    },
    async reconcile(topic) {
      const [id, { spec }] = [idOf(topic), topic]
      const actual = (await admin.describe(id)) ?? (await admin.create(id, spec))
      if (actual.retentionHours !== spec.retentionHours) await admin.setRetention(id, spec.retentionHours)
      if (actual.partitions > spec.partitions) {
        return {
          status: { partitions: actual.partitions },
          failed: {
            reason: 'NotSupported',
            message: `the topic has ${actual.partitions} partitions, and none can be removed`,
          },
        }
      }
      if (actual.partitions < spec.partitions) await admin.grow(id, spec.partitions)
      return { status: { partitions: spec.partitions }, requeueAfter: '5m' }
    },
  })
