// Declares a queue in a broker. Bug: it knows only the name that the spec has now, so after a change of name the old queue is left
// for good.
// After: https://github.com/rabbitmq/messaging-topology-operator/issues/79
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const Queue = defineResource({
  group: 'namedqueue.example.com',
  version: 'v1',
  kind: 'Queue',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    queue: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
    maxLength: z.int().min(1).max(100000),
  }),
})
export const apply = [
  {
    apiVersion: 'namedqueue.example.com/v1',
    kind: 'Queue',
    metadata: { name: 'demo' },
    spec: { queue: 'orders', maxLength: 1000 },
  },
]
export function setup() {
  const held = new Map()
  return {
    broker: {
      async declare(name, owner, maxLength) {
        if ((held.get(name)?.owner ?? owner) !== owner) return false
        held.set(name, { owner, maxLength })
        return true
      },
      async ownedBy(owner) {
        return [...held.keys()].filter((name) => held.get(name).owner === owner)
      },
      async remove(name, owner) {
        if (held.get(name)?.owner === owner) held.delete(name)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
async function removeAll(broker, { metadata, spec }, repaired, except) {
  const names = repaired ? await broker.ownedBy(metadata.uid) : [spec.queue]
  for (const name of names) if (name !== except) await broker.remove(name, metadata.uid)
}
export const controllers = ({ fakes, repaired }) =>
  defineController(Queue, {
    finalizer: {
      name: 'namedqueue.example.com/cleanup',
      cleanup: (queue) => removeAll(fakes.broker, queue, repaired),
    },
    async reconcile(queue) {
      const { metadata, spec } = queue
      await removeAll(fakes.broker, queue, repaired, spec.queue)
      if (!(await fakes.broker.declare(spec.queue, metadata.uid, spec.maxLength)))
        return { waiting: 'for the name to be free', requeueAfter: '30s' }
    },
  })
