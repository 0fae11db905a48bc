// Keeps a database ring in step with a StatefulSet. Bug: it decommissions whatever comes last in a listing, which past ten nodes is not the pod that goes.
// After: https://github.com/instaclustr/cassandra-operator/issues/400
import { defineController, defineResource } from 'evenkeel'
import { StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
function workload(name, replicas, container, more) {
  const labels = { 'ring-members.example.com/name': name }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', ...container }] } }
  return { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template, ...more } }
}
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Datacenter = defineResource({
  group: 'ring-members.example.com',
  version: 'v1',
  kind: 'Datacenter',
  rules,
  spec: z.object({ nodes: z.int().min(1).max(16) }),
})

export const apply = [
  {
    apiVersion: 'ring-members.example.com/v1',
    kind: 'Datacenter',
    metadata: { name: 'dc' },
    spec: { nodes: 3 },
  },
]
export function setup() {
  const rings = {}
  const ring = {
    async members(id) {
      return [...(rings[id] ?? [])]
    },
    async join(id, node) {
      rings[id] = [...new Set([...(rings[id] ?? []), node])].sort()
    },
    async decommission(id, node) {
      if (rings[id]) rings[id] = rings[id].filter((n) => n !== node)
    },
    async drop(id) {
      delete rings[id]
    },
  }
  return { ring, state: () => structuredClone(rings) }
}
export const controllers = ({ fakes: { ring }, repaired }) =>
  defineController(Datacenter, {
    owns: [StatefulSet],
    finalizer: { name: 'ring-members.example.com/ring', cleanup: (o) => ring.drop(key(o)) },
    async reconcile(o, ctx) {
      const wanted = Array.from({ length: o.spec.nodes }, (_, i) => `${o.metadata.name}-${i}`)
      const members = await ring.members(key(o))
      const leaving = repaired ? members.filter((m) => !wanted.includes(m)) : members.slice(o.spec.nodes)
      for (const node of leaving) await ring.decommission(key(o), node)
      await ctx.apply(
        StatefulSet,
        workload(o.metadata.name, o.spec.nodes, { image: 'cassandra:4' }, { serviceName: o.metadata.name }),
      )
      for (const node of wanted) if (!members.includes(node)) await ring.join(key(o), node)
    },
  })
