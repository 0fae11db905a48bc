// Keeps a stream on a message server. By design, preventUpdate leaves an existing stream as it is, and preventDelete leaves it behind for a later object to take up.
// After: https://github.com/nats-io/nack/issues/167
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Stream = defineResource({
  group: 'guarded-stream.example.com',
  version: 'v1',
  kind: 'Stream',
  rules,
  spec: z.object({
    maxMessages: z.int().min(1).max(1000000),
    preventUpdate: z.boolean().default(false),
    preventDelete: z.boolean().default(false),
  }),
})

export const apply = [
  {
    apiVersion: 'guarded-stream.example.com/v1',
    kind: 'Stream',
    metadata: { name: 'events' },
    spec: { maxMessages: 1000 },
  },
]
export function setup() {
  const held = {}
  const nats = {
    async get(id) {
      return structuredClone(held[id])
    },
    async put(id, value) {
      held[id] = structuredClone(value)
    },
    async remove(id) {
      delete held[id]
    },
  }
  return { nats, state: () => structuredClone(held) }
}
export const controllers = ({ fakes: { nats } }) =>
  defineController(Stream, {
    resync: '5m',
    finalizer: {
      name: 'guarded-stream.example.com/stream',
      async cleanup(o) {
        if (!o.spec?.preventDelete) await nats.remove(key(o))
      },
    },
    async reconcile(o) {
      if (o.spec.preventUpdate && (await nats.get(key(o)))) return
      await nats.put(key(o), { maxMessages: o.spec.maxMessages })
    },
  })
