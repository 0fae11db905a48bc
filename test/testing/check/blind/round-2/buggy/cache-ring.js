// Joins three cache pods into a ring. It asks only the first pod whether a ring exists, so when that pod is replaced it tries for ever to found a new ring, and the pod never rejoins.
// After: https://github.com/OT-CONTAINER-KIT/redis-operator/issues/1251
import { defineController, defineResource } from 'evenkeel'
import { Pod, StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9][a-z0-9.-]*$/)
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
const CacheRing = defineResource({
  group: 'cache.example.com',
  version: 'v1',
  kind: 'CacheRing',
  rules: shortName,
  spec: z.object({ image }),
})

export const apply = [
  {
    apiVersion: 'cache.example.com/v1',
    kind: 'CacheRing',
    metadata: { name: 'sessions' },
    spec: { image: 'cache:7' },
  },
]

export function setup() {
  const rings = new Map() // A node is one life of a pod: { name, uid }.
  const joined = (ring, nodes) =>
    nodes.some((node) => rings.get(ring)?.some((member) => member.uid === node.uid))
  const cache = {
    async anyJoined(ring, nodes) {
      return joined(ring, nodes)
    },
    async found(ring, nodes) {
      if (joined(ring, nodes)) throw new Error('a node already belongs to a ring')
      rings.set(ring, structuredClone(nodes))
    },
    async setMembers(ring, nodes) {
      rings.set(ring, structuredClone(nodes))
    },
    async dissolve(ring) {
      rings.delete(ring)
    },
  }
  return {
    cache,
    state: () =>
      Object.fromEntries([...rings].map(([ring, nodes]) => [ring, nodes.map((node) => node.name)])),
  }
}

export const controllers = ({ fakes: { cache }, repaired }) =>
  defineController(CacheRing, {
    owns: [{ kind: StatefulSet, ready: true }],
    watches: [Pod],
    finalizer: { name: 'cache.example.com/dissolve', cleanup: (ring) => cache.dissolve(idOf(ring)) },
    async reconcile(ring, ctx) {
      const { name } = ring.metadata
      await ctx.ready(
        await ctx.apply(StatefulSet, {
          metadata: { name },
          spec: { replicas: 3, serviceName: name, ...podsOf(name, { image: ring.spec.image }) },
        }),
      )
      const pods = await Promise.all([0, 1, 2].map((i) => ctx.get(Pod, `${name}-${i}`)))
      if (pods.some((pod) => !pod || pod.metadata.deletionTimestamp)) return { waiting: 'for three pods' }
      const nodes = pods.map(({ metadata }) => ({ name: metadata.name, uid: metadata.uid }))
      if (await cache.anyJoined(idOf(ring), repaired ? nodes : nodes.slice(0, 1)))
        await cache.setMembers(idOf(ring), nodes)
      else await cache.found(idOf(ring), nodes)
    },
  })
