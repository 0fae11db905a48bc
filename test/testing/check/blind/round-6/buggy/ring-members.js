// Runs the pods of a storage ring and keeps its member list. Bug: members are put in order as text, so with more than ten of them a
// scale-down removes the wrong one.
// After: https://github.com/etcd-io/etcd-operator/issues/443
import { defineController, defineResource } from 'evenkeel'
import { StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const Ring = defineResource({
  group: 'ringmembers.example.com',
  version: 'v1',
  kind: 'Ring',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    size: z.int().min(1).max(15),
  }),
})
export const apply = [
  { apiVersion: 'ringmembers.example.com/v1', kind: 'Ring', metadata: { name: 'demo' }, spec: { size: 3 } },
]
export function setup() {
  const held = new Map()
  return {
    ring: {
      async members(id) {
        return [...(held.get(id) ?? [])]
      },
      async join(id, member) {
        held.set(id, [...new Set([...(held.get(id) ?? []), member])].sort())
      },
      async leave(id, member) {
        if (held.has(id))
          held.set(
            id,
            held.get(id).filter((m) => m !== member),
          )
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'ringmembers.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(Ring, {
    owns: [{ kind: StatefulSet, ready: true }],
    finalizer: {
      name: 'ringmembers.example.com/cleanup',
      async cleanup({ metadata }) {
        await fakes.ring.remove(metadata.uid)
      },
    },
    async reconcile({ metadata: { name, uid }, spec }, ctx) {
      const known = await fakes.ring.members(uid)
      for (let i = 0; i < spec.size; i++)
        if (!known.includes(`${name}-${i}`)) await fakes.ring.join(uid, `${name}-${i}`)
      const members = await fakes.ring.members(uid)
      members.sort((a, b) => a.localeCompare(b, 'en', { numeric: Boolean(repaired) }))
      for (const surplus of members.slice(spec.size)) await fakes.ring.leave(uid, surplus)
      const set = workload(name, spec.size, { image: 'ring:3' })
      await ctx.apply(StatefulSet, {
        metadata: { name },
        spec: { ...set, serviceName: name, podManagementPolicy: 'Parallel' },
      })
    },
  })
