// Gives each store of a database a volume, which is kept after a scale-in for safety. Bug: scaling out again reuses the retired volume, which can never rejoin.
// After: https://github.com/pingcap/tidb-operator/pull/26
import { defineController, defineResource } from 'evenkeel'
import { PersistentVolumeClaim } from 'evenkeel/kinds'
import { z } from 'zod'

const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const KvCluster = defineResource({
  group: 'kv-stores.example.com',
  version: 'v1',
  kind: 'KvCluster',
  rules,
  spec: z.object({ stores: z.int().min(1).max(7) }),
})

export const apply = [
  {
    apiVersion: 'kv-stores.example.com/v1',
    kind: 'KvCluster',
    metadata: { name: 'kv' },
    spec: { stores: 3 },
  },
]
export function setup() {
  const clusters = {}
  const placement = {
    async stores(id) {
      return { ...clusters[id] }
    },
    async join(id, volume) {
      return ((clusters[id] ??= {})[volume] ??= 'Up')
    },
    async retire(id, volume) {
      if (clusters[id]) clusters[id][volume] = 'Retired'
    },
    async drop(id) {
      delete clusters[id]
    },
  }
  return { placement, state: () => structuredClone(clusters) }
}
export const controllers = ({ fakes: { placement }, repaired }) =>
  defineController(KvCluster, {
    owns: [PersistentVolumeClaim],
    finalizer: { name: 'kv-stores.example.com/stores', cleanup: (o) => placement.drop(key(o)) },
    async reconcile(o, ctx) {
      const wanted = []
      for (let i = 0; i < o.spec.stores; i++) {
        const name = `${o.metadata.name}-${i}`
        const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
        const { metadata } = await ctx.apply(
          PersistentVolumeClaim,
          { metadata: { name }, spec },
          { initial: true },
        )
        if (metadata.deletionTimestamp) return { waiting: `for the old volume ${name} to go` }
        if ((await placement.join(key(o), metadata.uid)) !== 'Up') {
          if (repaired) await ctx.deleteChild(PersistentVolumeClaim, name)
          return { waiting: `for store ${name} to join`, requeueAfter: '5s' }
        }
        wanted.push(metadata.uid)
      }
      for (const [volume, state] of Object.entries(await placement.stores(key(o)))) {
        if (state === 'Up' && !wanted.includes(volume)) await placement.retire(key(o), volume)
      }
    },
  })
