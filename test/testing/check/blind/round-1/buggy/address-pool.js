// Gives each claim one address of its namespace's small pool. Bug: after a restart it learns which addresses are taken only as
// it meets their holders, so a claim that it meets first is given an address that is in use.
// After: https://github.com/metallb/metallb/issues/1774
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const AddressClaim = defineResource({
  group: 'addresses.example.com',
  version: 'v1',
  kind: 'AddressClaim',
  spec: z.object({ port: z.int().min(1).max(65535) }),
  status: z.object({ address: z.string(), endpoint: z.string() }),
})
const POOL = ['192.0.2.1', '192.0.2.2', '192.0.2.3']

export const apply = [
  {
    apiVersion: 'addresses.example.com/v1',
    kind: 'AddressClaim',
    metadata: { name: 'mail' },
    spec: { port: 25 },
  },
  {
    apiVersion: 'addresses.example.com/v1',
    kind: 'AddressClaim',
    metadata: { name: 'web' },
    spec: { port: 443 },
  },
]
export const invariants = {
  'no address has two holders': async ({ client }) => {
    const held = (await client.list(AddressClaim))
      .filter((c) => c.status?.address)
      .map((c) => `${c.metadata.namespace} ${c.status.address}`)
    return new Set(held).size === held.length
  },
}
export const controllers = ({ repaired }) => {
  const known = new Map()
  return defineController(AddressClaim, {
    concurrency: 1,
    sharded: false,
    finalizer: {
      name: 'addresses.example.com/release',
      cleanup({ metadata }) {
        known.delete(metadata.uid)
      },
    },
    async reconcile({ metadata: { uid, namespace }, spec, status }, ctx) {
      let holders = [...known.values()].filter((holder) => holder.namespace === namespace)
      if (repaired)
        holders = (await ctx.list(AddressClaim, { live: true })).map((c) => ({
          uid: c.metadata.uid,
          address: c.status?.address,
        }))
      const address =
        holders.find((h) => h.uid === uid)?.address ??
        status?.address ??
        POOL.find((a) => !holders.some((h) => h.address === a))
      if (!address) return { waiting: 'for a free address', requeueAfter: '30s' }
      known.set(uid, { uid, namespace, address })
      await ctx.saveStatus({ address, endpoint: `${address}:${spec.port}` })
    },
  })
}
