// Registers a warehouse's replicas with a coordination service. Its cleanup takes any error for "already gone", so one failed call during a deletion leaves the entry behind for good.
// After: https://github.com/Altinity/clickhouse-operator/issues/2056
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
const Warehouse = defineResource({
  group: 'olap.example.com',
  version: 'v1',
  kind: 'Warehouse',
  rules: shortName,
  spec: z.object({ replicas: z.int().min(1).max(5) }),
})

export const apply = [
  {
    apiVersion: 'olap.example.com/v1',
    kind: 'Warehouse',
    metadata: { name: 'events' },
    spec: { replicas: 2 },
  },
]

export function setup() {
  const paths = new Map()
  const keeper = {
    async register(path, hosts) {
      paths.set(path, [...hosts])
    },
    async drop(path) {
      if (!paths.delete(path)) throw Object.assign(new Error(`no node ${path}`), { code: 'NONODE' })
    },
  }
  return { keeper, state: () => Object.fromEntries(paths) }
}

export const controllers = ({ fakes: { keeper }, repaired }) =>
  defineController(Warehouse, {
    owns: [StatefulSet],
    finalizer: {
      name: 'olap.example.com/unregister',
      async cleanup(warehouse, ctx) {
        try {
          await keeper.drop(idOf(warehouse))
        } catch (error) {
          if (repaired && error.code !== 'NONODE') throw error
          ctx.log.info('The entry seems to be gone already')
        }
      },
    },
    async reconcile(warehouse, ctx) {
      const [{ name }, { replicas }] = [warehouse.metadata, warehouse.spec]
      await keeper.register(
        idOf(warehouse),
        Array.from({ length: replicas }, (_, i) => `${name}-${i}`),
      )
      await ctx.apply(StatefulSet, {
        metadata: { name },
        spec: { replicas, serviceName: name, ...podsOf(name, { image: 'warehouse:24' }) },
      })
    },
  })
