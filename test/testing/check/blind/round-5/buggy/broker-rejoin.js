// Gives each broker node a volume and joins it to the cluster.
// Bug: a node that lost its volume is not forgotten before it joins again, so its peers reject it and it forms a cluster of its own.
// After: https://github.com/rabbitmq/cluster-operator/issues/1958
import { defineController, defineResource } from 'evenkeel'
import { PersistentVolumeClaim } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Broker = defineResource({
  group: 'rabbit.example.com',
  version: 'v1',
  kind: 'Broker',
  rules: [shortName],
  spec: z.object({
    nodes: z
      .int()
      .min(1)
      .max(5)
      .meta({ rules: [{ rule: 'self >= oldSelf', message: 'nodes cannot be removed' }] }),
  }),
})
export const apply = [
  { apiVersion: 'rabbit.example.com/v1', kind: 'Broker', metadata: { name: 'queue' }, spec: { nodes: 3 } },
]
export function setup() {
  const clusters = {}
  const broker = {
    async diskOf(key, node) {
      return clusters[key]?.[node]?.disk
    },
    async forget(key, node) {
      delete clusters[key]?.[node]
    },
    async start(key, node, disk) {
      const known = ((clusters[key] ??= {})[node] ??= { disk })
      known.alone = known.disk !== disk
    },
    async drop(key) {
      delete clusters[key]
    },
  }
  return {
    broker,
    state: () =>
      Object.fromEntries(
        Object.entries(clusters).flatMap(([key, nodes]) =>
          Object.entries(nodes).map(([node, { alone }]) => [`${key}/${node}`, alone ? 'alone' : 'member']),
        ),
      ),
  }
}
export const controllers = ({ fakes: { broker }, repaired }) =>
  defineController(Broker, {
    owns: [PersistentVolumeClaim],
    finalizer: {
      name: 'rabbit.example.com/stop',
      cleanup: async (object) => {
        await broker.drop(keyOf(object))
      },
    },
    async reconcile(object, ctx) {
      const key = keyOf(object)
      for (let node = 0; node < object.spec.nodes; node++) {
        const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
        const claim = await ctx.apply(
          PersistentVolumeClaim,
          { metadata: { name: `${object.metadata.name}-${node}` }, spec },
          { initial: true },
        )
        if (claim.metadata.deletionTimestamp)
          return { waiting: 'for an old volume to go', requeueAfter: '10s' }
        const known = await broker.diskOf(key, node)
        if (repaired && known && known !== claim.metadata.uid) await broker.forget(key, node)
        await broker.start(key, node, claim.metadata.uid)
      }
      return { requeueAfter: '5m' }
    },
  })
