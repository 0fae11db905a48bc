// Keeps a topic in a log broker. Partitions can only be added: a request for fewer is reported as not supported and the topic keeps
// what it has, while its other settings still follow the spec.
// After: https://github.com/strimzi/strimzi-kafka-operator
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const Topic = defineResource({
  group: 'growingtopic.example.com',
  version: 'v1',
  kind: 'Topic',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    partitions: z.int().min(1).max(64),
    retentionHours: z.int().min(1).max(720),
  }),
  status: z.object({ partitions: z.int().optional() }),
})
export const apply = [
  {
    apiVersion: 'growingtopic.example.com/v1',
    kind: 'Topic',
    metadata: { name: 'demo' },
    spec: { partitions: 3, retentionHours: 24 },
  },
]
export function setup() {
  const held = new Map()
  return {
    broker: {
      async describe(id) {
        return structuredClone(held.get(id))
      },
      async put(id, topic) {
        if (topic.partitions < held.get(id)?.partitions) throw new Error('cannot shrink')
        held.set(id, topic)
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
export const controllers = ({ fakes }) =>
  defineController(Topic, {
    finalizer: {
      name: 'growingtopic.example.com/cleanup',
      async cleanup({ metadata }) {
        await fakes.broker.remove(metadata.uid)
      },
    },
    async reconcile({ metadata: { uid }, spec }) {
      const present = await fakes.broker.describe(uid)
      const partitions = Math.max(present?.partitions ?? 0, spec.partitions)
      if (present?.partitions !== partitions || present.retentionHours !== spec.retentionHours) {
        await fakes.broker.put(uid, { partitions, retentionHours: spec.retentionHours })
      }
      if (partitions === spec.partitions) return { status: { partitions } }
      return {
        status: { partitions },
        failed: {
          reason: 'NotSupported',
          message: `the topic has ${partitions} partitions and cannot shrink`,
        },
      }
    },
  })
