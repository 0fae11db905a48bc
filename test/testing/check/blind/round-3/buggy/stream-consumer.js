// Keeps a consumer on a message server. Bug: a generation that was synced once is never looked at again, so a consumer that the server has lost stays lost.
// After: https://github.com/nats-io/nack/issues/167
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Consumer = defineResource({
  group: 'stream-consumer.example.com',
  version: 'v1',
  kind: 'Consumer',
  rules,
  spec: z.object({ subject: label, maxDeliver: z.int().min(1).max(100) }),
  status: z.object({ synced: z.int() }).partial(),
})

export const apply = [
  {
    apiVersion: 'stream-consumer.example.com/v1',
    kind: 'Consumer',
    metadata: { name: 'billing' },
    spec: { subject: 'orders', maxDeliver: 5 },
  },
]
export function setup() {
  const held = {}
  const nats = {
    async put(id, value) {
      held[id] = structuredClone(value)
    },
    async remove(id) {
      delete held[id]
    },
  }
  return { nats, state: () => structuredClone(held) }
}
export const controllers = ({ fakes: { nats }, repaired }) =>
  defineController(Consumer, {
    resync: '5m',
    finalizer: { name: 'stream-consumer.example.com/consumer', cleanup: (o) => nats.remove(key(o)) },
    async reconcile(o) {
      if (!repaired && o.status?.synced === o.metadata.generation) return
      await nats.put(key(o), o.spec)
      return { status: { synced: o.metadata.generation } }
    },
  })
