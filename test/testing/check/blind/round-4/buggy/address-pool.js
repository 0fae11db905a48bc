// Gives each claim a lasting address from its namespace's own pool. Bug: the table of leases is in memory and starts empty, so after a
// restart the claims are dealt addresses anew and some of them move.
// After: https://github.com/cilium/cilium/pull/41147
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const AddressClaim = defineResource({
  group: 'ipam.example.com',
  version: 'v1',
  kind: 'AddressClaim',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ purpose: z.string().max(80).optional() }),
  status: z.object({ address: z.string().optional() }),
})

export const apply = [
  {
    apiVersion: 'ipam.example.com/v1',
    kind: 'AddressClaim',
    metadata: { name: 'ingress' },
    spec: { purpose: 'public traffic' },
  },
  {
    apiVersion: 'ipam.example.com/v1',
    kind: 'AddressClaim',
    metadata: { name: 'mail' },
    spec: { purpose: 'outgoing mail' },
  },
]

export const invariants = {
  'no two claims of a namespace have one address': async ({ client }) => {
    const addresses = (await client.list(AddressClaim)).flatMap(({ metadata, status }) =>
      status?.address ? `${metadata.namespace}/${status.address}` : [],
    )
    return new Set(addresses).size === addresses.length
  },
}

export const controllers = ({ repaired }) => {
  const pool = Array.from({ length: 200 }, (_, index) => `192.0.2.${index + 10}`)
  const tables = new Map()
  return defineController(AddressClaim, {
    concurrency: 1,
    sharded: false,
    async reconcile({ metadata: { namespace, uid } }, ctx) {
      if (!tables.has(namespace)) tables.set(namespace, new Map())
      const leases = tables.get(namespace)
      const claims = await ctx.list(AddressClaim, { namespace, live: true })
      for (const holder of leases.keys())
        if (!claims.some((claim) => claim.metadata.uid === holder)) leases.delete(holder)
      if (repaired)
        for (const claim of claims)
          if (claim.status?.address) leases.set(claim.metadata.uid, claim.status.address)
      const taken = new Set(leases.values())
      const address = leases.get(uid) ?? pool.find((candidate) => !taken.has(candidate))
      if (!address) return { waiting: 'for a free address', requeueAfter: '30s' }
      leases.set(uid, address)
      return { status: { address } }
    },
  })
}
