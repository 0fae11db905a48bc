// Keeps a topic on a broker. Partitions can never be taken away, so by design a lower number is reported as a failure while the other settings still apply.
// After: https://github.com/strimzi/strimzi-kafka-operator/issues/7759
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Topic = defineResource({
  group: 'growing-topic.example.com',
  version: 'v1',
  kind: 'Topic',
  rules,
  spec: z.object({ partitions: z.int().min(1).max(64), retentionHours: z.int().min(1).max(8760) }),
  status: z.object({ partitions: z.int() }).partial(),
})

export const apply = [
  {
    apiVersion: 'growing-topic.example.com/v1',
    kind: 'Topic',
    metadata: { name: 'orders' },
    spec: { partitions: 3, retentionHours: 24 },
  },
]
export function setup() {
  const topics = {}
  const kafka = {
    async ensure(id, { partitions, retentionHours }) {
      topics[id] = { partitions: Math.max(partitions, topics[id]?.partitions ?? 0), retentionHours }
      return topics[id].partitions
    },
    async remove(id) {
      delete topics[id]
    },
  }
  return { kafka, state: () => structuredClone(topics) }
}
export const controllers = ({ fakes: { kafka } }) =>
  defineController(Topic, {
    resync: '5m',
    finalizer: { name: 'growing-topic.example.com/topic', cleanup: (o) => kafka.remove(key(o)) },
    async reconcile(o) {
      const partitions = await kafka.ensure(key(o), o.spec)
      if (partitions === o.spec.partitions) return { status: { partitions } }
      return {
        status: { partitions },
        failed: {
          reason: 'NotSupported',
          message: `the topic has ${partitions} partitions and cannot shrink`,
        },
      }
    },
  })
