// Gives a message broker a disk that can grow, and a configuration that states its size. Bug: the need to grow is read
// from the configuration, which is rewritten first, so after an interruption between the steps the disk stays small.
// After: https://github.com/rabbitmq/cluster-operator/issues/782
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Broker = defineResource({
  group: 'mq.example.com',
  version: 'v1',
  kind: 'Broker',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    diskGi: z
      .int()
      .min(1)
      .max(1000)
      .meta({ rules: [{ rule: 'self >= oldSelf', message: 'a disk cannot shrink' }] }),
  }),
})

export const apply = [
  { apiVersion: 'mq.example.com/v1', kind: 'Broker', metadata: { name: 'events' }, spec: { diskGi: 10 } },
]

export function setup() {
  const sizes = new Map()
  const disks = {
    async createIfMissing(key, size) {
      if (!sizes.has(key)) sizes.set(key, size)
      return sizes.get(key)
    },
    async grow(key, size) {
      if (!sizes.has(key)) throw new Error('no such disk')
      sizes.set(key, Math.max(size, sizes.get(key)))
    },
    async delete(key) {
      sizes.delete(key)
    },
  }
  return { disks, state: () => Object.fromEntries(sizes) }
}

export const controllers = ({ fakes: { disks }, repaired }) =>
  defineController(Broker, {
    owns: [ConfigMap],
    finalizer: {
      name: 'mq.example.com/disk',
      async cleanup(broker, ctx) {
        if (!ctx.dryRun) await disks.delete(keyOf(broker))
      },
    },
    async reconcile(broker, ctx) {
      if (ctx.dryRun) return
      const { diskGi } = broker.spec
      const name = `${broker.metadata.name}-broker`
      const actual = await disks.createIfMissing(keyOf(broker), diskGi)
      const config = await ctx.child(ConfigMap, name)
      const before = repaired ? actual : Number(config?.data?.diskGi ?? diskGi)
      await ctx.apply(ConfigMap, { metadata: { name }, data: { diskGi: String(diskGi) } })
      if (before < diskGi) await disks.grow(keyOf(broker), diskGi)
      return { requeueAfter: '10m' }
    },
  })
