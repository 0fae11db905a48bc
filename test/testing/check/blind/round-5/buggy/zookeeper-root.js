// Runs an ensemble and records its size in a node inside it. With reclaim: Retain, the data outlives the object.
// Bug: finding that node already there is an error, so an ensemble that is made again on its old data never becomes ready.
// After: https://github.com/pravega/zookeeper-operator/issues/216
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const workload = (name, container, replicas = 1) => ({
  metadata: { name },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'main', ...container }] } },
  },
})
const Ensemble = defineResource({
  group: 'zookeeper.example.com',
  version: 'v1',
  kind: 'Ensemble',
  rules: [shortName],
  spec: z.object({ size: z.int().min(1).max(5), reclaim: z.enum(['Delete', 'Retain']) }),
  status: z.object({ rootCreated: z.boolean() }),
})
export const apply = [
  {
    apiVersion: 'zookeeper.example.com/v1',
    kind: 'Ensemble',
    metadata: { name: 'zk' },
    spec: { size: 1, reclaim: 'Delete' },
  },
]
export function setup() {
  const nodes = {}
  const zk = {
    async create(key) {
      if (nodes[key]) throw Object.assign(new Error('the node exists'), { code: 'NodeExists' })
      nodes[key] = {}
    },
    async set(key, size) {
      nodes[key] = { size }
    },
    async wipe(key) {
      delete nodes[key]
    },
  }
  return { zk, state: () => structuredClone(nodes) }
}
export const controllers = ({ fakes: { zk }, repaired }) =>
  defineController(Ensemble, {
    owns: [{ kind: Deployment, ready: true }],
    finalizer: {
      name: 'zookeeper.example.com/data',
      cleanup: async (object) => {
        if (object.spec.reclaim === 'Delete') await zk.wipe(keyOf(object))
      },
    },
    async reconcile(object, ctx) {
      await ctx.ready(
        await ctx.apply(
          Deployment,
          workload(object.metadata.name, { image: 'zookeeper:3.6' }, object.spec.size),
        ),
      )
      if (!object.status?.rootCreated) {
        await zk.create(keyOf(object)).catch((error) => {
          if (!repaired || error.code !== 'NodeExists') throw error
        })
        await ctx.saveStatus({ rootCreated: true })
      }
      await zk.set(keyOf(object), object.spec.size)
    },
  })
