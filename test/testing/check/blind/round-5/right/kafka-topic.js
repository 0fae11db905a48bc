// Keeps a topic. Right: a broker cannot take partitions away, so a smaller number stalls the object and destroys nothing,
// while the other settings are still applied. Each call can be repeated safely, and drift is mended on a timer.
// After: https://github.com/strimzi/strimzi-kafka-operator
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Topic = defineResource({
  group: 'topics.example.com',
  version: 'v1',
  kind: 'Topic',
  rules: [shortName],
  spec: z.object({ partitions: z.int().min(1).max(64), retentionHours: z.int().min(1).max(720) }),
  status: z.object({ partitions: z.int() }),
})
export const apply = [
  {
    apiVersion: 'topics.example.com/v1',
    kind: 'Topic',
    metadata: { name: 'orders' },
    spec: { partitions: 3, retentionHours: 24 },
  },
]
export function setup() {
  const topics = {}
  const kafka = {
    async growTo(key, partitions) {
      topics[key] = { ...topics[key], partitions: Math.max(topics[key]?.partitions ?? 0, partitions) }
      return topics[key].partitions
    },
    async configure(key, retentionHours) {
      if (!topics[key]) throw new Error('no such topic')
      topics[key].retentionHours = retentionHours
    },
    async remove(key) {
      delete topics[key]
    },
  }
  return { kafka, state: () => structuredClone(topics) }
}
export const controllers = ({ fakes: { kafka } }) =>
  defineController(Topic, {
    resync: '2m',
    finalizer: {
      name: 'topics.example.com/remove',
      cleanup: async (topic) => {
        await kafka.remove(keyOf(topic))
      },
    },
    async reconcile(topic) {
      const partitions = await kafka.growTo(keyOf(topic), topic.spec.partitions)
      await kafka.configure(keyOf(topic), topic.spec.retentionHours)
      if (partitions > topic.spec.partitions)
        return {
          status: { partitions },
          failed: {
            reason: 'NotSupported',
            message: `the topic has ${partitions} partitions, and cannot shrink`,
          },
        }
      return { status: { partitions } }
    },
  })
