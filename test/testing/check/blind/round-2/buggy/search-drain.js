// Runs search nodes, and moves the shards off a node before removing it. If the pool is scaled up again while a node drains, that node stays barred from holding shards.
// After: https://github.com/zalando-incubator/es-operator/issues/128
import { defineController, defineResource } from 'evenkeel'
import { StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = [
  {
    rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
    message: 'the name must be a DNS label of at most 40 characters',
  },
]
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const podsOf = (app, container) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: { containers: [{ name: 'main', ...container }] } },
})
const NodePool = defineResource({
  group: 'search.example.com',
  version: 'v1',
  kind: 'NodePool',
  rules: shortName,
  spec: z.object({ nodes: z.int().min(1).max(6) }),
})
const range = (from, to) => Array.from({ length: Math.max(0, to - from) }, (_, i) => from + i)

export const apply = [
  { apiVersion: 'search.example.com/v1', kind: 'NodePool', metadata: { name: 'data' }, spec: { nodes: 3 } },
]

export function setup() {
  const barred = new Map() // 'pool#ordinal' to the shards still on it; one moves between two looks
  const search = {
    async bar(pool, nodes) {
      for (const n of nodes) if (!barred.has(`${pool}#${n}`)) barred.set(`${pool}#${n}`, 4)
    },
    async admit(pool, nodes) {
      for (const n of nodes) barred.delete(`${pool}#${n}`)
    },
    async shardsOn(pool, nodes) {
      const keys = nodes.map((n) => `${pool}#${n}`).filter((key) => barred.get(key) > 0)
      return keys.reduce((sum, key) => sum + barred.set(key, barred.get(key) - 1).get(key), 0)
    },
  }
  return { search, state: () => ({ barred: [...barred.keys()].sort() }) }
}

export const controllers = ({ fakes: { search }, repaired }) =>
  defineController(NodePool, {
    owns: [{ kind: StatefulSet, ready: true }],
    finalizer: {
      name: 'search.example.com/settings',
      cleanup: (pool) => search.admit(idOf(pool), range(0, 6)),
    },
    async reconcile(pool, ctx) {
      const [{ name }, { nodes }, id] = [pool.metadata, pool.spec, idOf(pool)]
      const run = (replicas) =>
        ctx.apply(StatefulSet, {
          metadata: { name },
          spec: { replicas, serviceName: name, ...podsOf(name, { image: 'search:8' }) },
        })
      const current = Math.min(6, (await ctx.get(StatefulSet, name, { live: true }))?.spec.replicas ?? nodes)
      if (repaired) await search.admit(id, range(0, nodes))
      if (nodes < current) {
        await search.bar(id, range(nodes, current))
        if (await search.shardsOn(id, range(nodes, current))) {
          await run(current)
          return { waiting: 'for shards to move', requeueAfter: '20s' }
        }
      }
      await ctx.ready(await run(nodes))
      await search.admit(id, range(nodes, 6))
    },
  })
