// Shares out storage among claims strictly by age: a claim that does not fit holds up all younger ones, even small ones, so that it cannot starve.
// The whole answer is worked out afresh and stored in one status write, so the grants never add up to more than the size that they were made for.
// After: https://projectcapsule.dev/docs/resourcepools/ (orderedQueue)
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = { rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }
const shortName = [
  {
    rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
    message: 'the name must be a DNS label of at most 40 characters',
  },
]
const Claim = defineResource({
  group: 'pools.example.com',
  version: 'v1',
  kind: 'Claim',
  spec: z.object({ pool: label.meta(fixed), gi: z.int().min(1).max(1000).meta(fixed) }),
})
const Pool = defineResource({
  group: 'pools.example.com',
  version: 'v1',
  kind: 'Pool',
  rules: shortName,
  spec: z.object({ gi: z.int().min(0).max(10000) }),
  status: z.object({ granted: z.array(z.string()), usedGi: z.int(), sizeGi: z.int() }),
})

export const apply = [
  { apiVersion: 'pools.example.com/v1', kind: 'Pool', metadata: { name: 'fast' }, spec: { gi: 100 } },
  {
    apiVersion: 'pools.example.com/v1',
    kind: 'Claim',
    metadata: { name: 'builds' },
    spec: { pool: 'fast', gi: 60 },
  },
  {
    apiVersion: 'pools.example.com/v1',
    kind: 'Claim',
    metadata: { name: 'tests' },
    spec: { pool: 'fast', gi: 30 },
  },
]

export const invariants = {
  'no pool grants more than it has': async ({ client }) =>
    (await client.list(Pool)).every(({ status }) => (status?.usedGi ?? 0) <= (status?.sizeGi ?? 0)),
}

export const controllers = () => [
  defineController(Pool, {
    watches: [Claim],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const queue = (await ctx.list(Claim)).filter(
        (claim) => claim.spec.pool === name && !claim.metadata.deletionTimestamp,
      )
      // The list comes in order of name, which settles ties.
      queue.sort((a, b) => new Date(a.metadata.creationTimestamp) - new Date(b.metadata.creationTimestamp))
      const status = { granted: [], usedGi: 0, sizeGi: spec.gi }
      for (const claim of queue) {
        if (status.usedGi + claim.spec.gi > spec.gi) break
        status.usedGi += claim.spec.gi
        status.granted.push(`${claim.metadata.name}:${claim.spec.gi}`)
      }
      return { status }
    },
  }),
  defineController(Claim, {
    watches: [Pool],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const pool = await ctx.get(Pool, spec.pool)
      if (!pool?.status?.granted?.includes(`${name}:${spec.gi}`))
        return { waiting: `for room in Pool ${spec.pool}` }
    },
  }),
]
