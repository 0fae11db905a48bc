// Keeps object stores and their accounts. By design, a store that is deleted stays, and goes on serving, for as long as an Account names it.
// After: https://github.com/rook/rook/pull/8112
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = (field) => field.meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] })
const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const ObjectStore = defineResource({
  group: 'store-dependents.example.com',
  version: 'v1',
  kind: 'ObjectStore',
  rules,
  spec: z.object({ copies: z.int().min(1).max(5) }),
})
const Account = defineResource({
  group: 'store-dependents.example.com',
  version: 'v1',
  kind: 'Account',
  rules,
  spec: z.object({ store: fixed(label), maxBuckets: z.int().min(0).max(1000) }),
})

export const apply = [
  {
    apiVersion: 'store-dependents.example.com/v1',
    kind: 'ObjectStore',
    metadata: { name: 'media' },
    spec: { copies: 3 },
  },
  {
    apiVersion: 'store-dependents.example.com/v1',
    kind: 'Account',
    metadata: { name: 'uploads' },
    spec: { store: 'media', maxBuckets: 5 },
  },
]
export function setup() {
  const stores = {}
  const ceph = {
    async putStore(id, copies) {
      stores[id] = { accounts: {}, ...stores[id], copies }
    },
    async removeStore(id) {
      return Object.keys(stores[id]?.accounts ?? {}).length === 0 && delete stores[id]
    },
    async putAccount(id, name, maxBuckets) {
      if (stores[id]) stores[id].accounts[name] = { maxBuckets }
      return id in stores
    },
    async removeAccount(id, name) {
      delete stores[id]?.accounts[name]
    },
  }
  return { ceph, state: () => structuredClone(stores) }
}
const storeOf = (o) => `${o.metadata.namespace}/${o.spec.store}`
export const controllers = ({ fakes: { ceph } }) => [
  defineController(ObjectStore, {
    watches: [Account],
    finalizer: {
      name: 'store-dependents.example.com/store',
      async cleanup(o, ctx) {
        const named = (await ctx.list(Account)).some((a) => a.spec.store === o.metadata.name)
        if (named || !(await ceph.removeStore(key(o))))
          return { waiting: 'for its accounts to be deleted', requeueAfter: '30s' }
      },
    },
    async reconcile(o) {
      await ceph.putStore(key(o), o.spec.copies)
    },
  }),
  defineController(Account, {
    watches: [ObjectStore],
    finalizer: {
      name: 'store-dependents.example.com/account',
      cleanup: (o) => ceph.removeAccount(storeOf(o), o.metadata.name),
    },
    async reconcile(o, ctx) {
      const store = await ctx.get(ObjectStore, o.spec.store)
      if (!store || !(await ceph.putAccount(storeOf(o), o.metadata.name, o.spec.maxBuckets)))
        return { waiting: 'for the store', requeueAfter: '30s' }
    },
  }),
]
