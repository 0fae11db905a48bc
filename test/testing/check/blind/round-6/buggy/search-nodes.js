// Runs search nodes, and moves the data off a node before it is scaled away. Bug: a node leaves the exclusion list only when its pod
// is gone, so if the scale-down is taken back during the drain, the node stays excluded for good.
// After: https://github.com/zalando-incubator/es-operator/issues/128
import { defineController, defineResource } from 'evenkeel'
import { Pod, StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const SearchPool = defineResource({
  group: 'searchnodes.example.com',
  version: 'v1',
  kind: 'SearchPool',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    nodes: z.int().min(1).max(6),
  }),
})
export const apply = [
  {
    apiVersion: 'searchnodes.example.com/v1',
    kind: 'SearchPool',
    metadata: { name: 'demo' },
    spec: { nodes: 3 },
  },
]
export function setup() {
  const held = new Map()
  const work = new Map() // a drain takes a few polls
  return {
    search: {
      async excluded(id) {
        return [...(held.get(id) ?? [])]
      },
      async exclude(id, nodes) {
        if (nodes.some((n) => !held.get(id)?.includes(n))) work.set(id, 3)
        held.set(id, nodes)
      },
      async drained(id) {
        work.set(id, (work.get(id) ?? 0) - 1)
        return work.get(id) < 0
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'searchnodes.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(SearchPool, {
    owns: [{ kind: StatefulSet, ready: true }],
    watches: [Pod],
    finalizer: {
      name: 'searchnodes.example.com/cleanup',
      async cleanup({ metadata }) {
        await fakes.search.remove(metadata.uid)
      },
    },
    async reconcile({ metadata: { name, uid }, spec }, ctx) {
      const running = (await ctx.get(StatefulSet, name, { live: true }))?.spec.replicas ?? 0
      const pods = (await ctx.list(Pod, { selector: { 'searchnodes.example.com/name': name } })).map(
        (pod) => pod.metadata.name,
      )
      const leaving = Array.from({ length: running }, (_, i) => i).slice(spec.nodes)
      let excluded = (await fakes.search.excluded(uid)).filter((i) => pods.includes(`${name}-${i}`))
      if (repaired) excluded = excluded.filter((i) => i >= spec.nodes)
      await fakes.search.exclude(uid, [...new Set([...excluded, ...leaving])].sort())
      const draining = leaving.length > 0 && !(await fakes.search.drained(uid))
      const set = workload(name, draining ? running : spec.nodes, { image: 'search:8' })
      await ctx.apply(StatefulSet, { metadata: { name }, spec: { ...set, serviceName: name } })
      if (draining) return { waiting: 'for data to leave the surplus nodes', requeueAfter: '20s' }
    },
  })
