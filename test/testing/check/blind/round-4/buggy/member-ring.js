// Runs a key-value ring and keeps its register of members equal to its pods. Bug: members are ordered as text, so a
// scale-down from more than ten strikes off a member that stays and keeps one that has gone.
// After: https://github.com/etcd-io/etcd-operator/issues/443
import { defineController, defineResource } from 'evenkeel'
import { StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Ring = defineResource({
  group: 'kv.example.com',
  version: 'v1',
  kind: 'Ring',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ image, size: z.int().min(1).max(15) }),
})

export const apply = [
  {
    apiVersion: 'kv.example.com/v1',
    kind: 'Ring',
    metadata: { name: 'sessions' },
    spec: { image: 'ring:3.5', size: 3 },
  },
]

export function setup() {
  const rings = new Map()
  const register = {
    async members(ring) {
      return [...(rings.get(ring) ?? [])]
    },
    async add(ring, member) {
      rings.set(ring, new Set(rings.get(ring)).add(member))
    },
    async remove(ring, member) {
      rings.get(ring)?.delete(member)
    },
    async drop(ring) {
      rings.delete(ring)
    },
  }
  return {
    register,
    state: () => Object.fromEntries([...rings].map(([ring, members]) => [ring, [...members].sort()])),
  }
}

export const controllers = ({ fakes: { register }, repaired }) =>
  defineController(Ring, {
    owns: [{ kind: StatefulSet, ready: true }],
    finalizer: {
      name: 'kv.example.com/members',
      async cleanup(ring, ctx) {
        if (!ctx.dryRun) await register.drop(keyOf(ring))
      },
    },
    async reconcile(ring, ctx) {
      const {
        metadata: { name },
        spec,
      } = ring
      if (ctx.dryRun) return
      const members = await register.members(keyOf(ring))
      for (let ordinal = 0; ordinal < spec.size; ordinal++) {
        if (members.includes(`${name}-${ordinal}`)) continue
        await register.add(keyOf(ring), `${name}-${ordinal}`)
        members.push(`${name}-${ordinal}`)
      }
      members.sort((a, b) => a.localeCompare(b, 'en', { numeric: Boolean(repaired) }))
      for (const member of members.slice(spec.size)) await register.remove(keyOf(ring), member)
      const labels = { ring: name }
      const template = { metadata: { labels }, spec: { containers: [{ name: 'member', image: spec.image }] } }
      await ctx.apply(StatefulSet, {
        metadata: { name },
        spec: { serviceName: name, replicas: spec.size, selector: { matchLabels: labels }, template },
      })
      return { requeueAfter: '10m' }
    },
  })
