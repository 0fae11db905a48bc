// Gives each claim an address of its namespace's own small network. It learns which are in use only as it meets each claim,
// so after a restart a claim without an address can be given one that a claim further down the queue holds.
// After: https://github.com/metallb/metallb/issues/1774
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const AddressClaim = defineResource({
  group: 'lb.example.com',
  version: 'v1',
  kind: 'AddressClaim',
  spec: z.object({ service: label }),
  status: z.object({ address: z.string() }),
})

export const apply = ['mail', 'web'].map((name) => ({
  apiVersion: 'lb.example.com/v1',
  kind: 'AddressClaim',
  metadata: { name },
  spec: { service: name },
}))

export const invariants = {
  'no address is held twice': async ({ client }) => {
    const held = (await client.list(AddressClaim))
      .filter((c) => c.status?.address)
      .map((c) => `${c.metadata.namespace} ${c.status.address}`)
    return new Set(held).size === held.length
  },
}

export const controllers = ({ repaired }) => {
  const networks = new Map()
  return defineController(AddressClaim, {
    concurrency: 1,
    sharded: false,
    finalizer: {
      name: 'lb.example.com/release',
      cleanup: ({ metadata }) => void networks.get(metadata.namespace)?.delete(metadata.name),
    },
    async reconcile({ metadata: { name, namespace }, status }, ctx) {
      if (repaired)
        networks.set(
          namespace,
          new Map(
            (await ctx.list(AddressClaim, { live: true })).map((c) => [c.metadata.name, c.status?.address]),
          ),
        )
      const held = networks.get(namespace) ?? new Map()
      const free = Array.from({ length: 16 }, (_, i) => `192.0.2.${i + 1}`).find(
        (a) => ![...held.values()].includes(a),
      )
      const address = held.get(name) ?? status?.address ?? free
      if (!address) return { waiting: 'for a free address', requeueAfter: '30s' }
      networks.set(namespace, held.set(name, address))
      if (status?.address !== address) await ctx.saveStatus({ address })
    },
  })
}
