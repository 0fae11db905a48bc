// Keeps a topic in a broker. Partitions can be added but never removed, so a spec that asks for fewer than the topic has
// is reported as failed and the partitions stay. The retention is still kept up to date meanwhile.
// After: https://github.com/strimzi/strimzi-kafka-operator (the topic operator)
import { isDeepStrictEqual } from 'node:util'
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Topic = defineResource({
  group: 'streams.example.com',
  version: 'v1',
  kind: 'Topic',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ partitions: z.int().min(1).max(100), retentionHours: z.int().min(1).max(8760) }),
  status: z.object({ partitions: z.int().optional() }),
})

export const apply = [
  {
    apiVersion: 'streams.example.com/v1',
    kind: 'Topic',
    metadata: { name: 'payments' },
    spec: { partitions: 3, retentionHours: 168 },
  },
]

export function setup() {
  const held = new Map()
  const topics = {
    async get(key) {
      return structuredClone(held.get(key))
    },
    async put(key, value) {
      held.set(key, structuredClone(value))
    },
    async delete(key) {
      held.delete(key)
    },
  }
  return { topics, state: () => structuredClone(Object.fromEntries(held)) }
}

export const controllers = ({ fakes: { topics } }) =>
  defineController(Topic, {
    resync: '10m',
    finalizer: {
      name: 'streams.example.com/topic',
      async cleanup(topic, ctx) {
        if (!ctx.dryRun) await topics.delete(keyOf(topic))
      },
    },
    async reconcile(topic, ctx) {
      if (ctx.dryRun) return
      const stored = await topics.get(keyOf(topic))
      const partitions = Math.max(topic.spec.partitions, stored?.partitions ?? 0)
      const wanted = { partitions, retentionHours: topic.spec.retentionHours }
      if (!isDeepStrictEqual(stored, wanted)) await topics.put(keyOf(topic), wanted)
      if (partitions === topic.spec.partitions) return { status: { partitions } }
      return {
        status: { partitions },
        failed: {
          reason: 'NotSupported',
          message: `the topic has ${partitions} partitions, and cannot lose any`,
        },
      }
    },
  })
