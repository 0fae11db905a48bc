// Keeps a managed SQL instance. Its disk can grow, also by itself, and can never shrink, so the size in the spec is a floor: lowering it changes nothing,
// and the status gives the real size. Changes take a while in the cloud, and no new one is sent while one is running.
// After: https://cloud.google.com/config-connector/docs/reference/resource-docs/sql/sqlinstance (diskAutoresize)
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const SqlInstance = defineResource({
  group: 'managed.example.com',
  version: 'v1',
  kind: 'SqlInstance',
  spec: z.object({ tier: z.enum(['small', 'large']), minDiskGb: z.int().min(10).max(1000) }),
  status: z.object({ diskGb: z.int() }),
})

export const apply = [
  {
    apiVersion: 'managed.example.com/v1',
    kind: 'SqlInstance',
    metadata: { name: 'orders' },
    spec: { tier: 'small', minDiskGb: 20 },
  },
]

export function setup() {
  const instances = new Map() // A change ends after it has been seen running once.
  const cloud = {
    async get(id) {
      const seen = structuredClone(instances.get(id))
      if (seen) instances.get(id).busy = false
      return seen
    },
    async put(id, tier, diskGb) {
      if (instances.get(id)?.busy) throw new Error('409: a change is running')
      if (diskGb < instances.get(id)?.diskGb) throw new Error('400: a disk cannot shrink')
      instances.set(id, { tier, diskGb, busy: true })
    },
    async remove(id) {
      instances.delete(id)
    },
  }
  return {
    cloud,
    state: () => Object.fromEntries([...instances].map(([id, { tier, diskGb }]) => [id, { tier, diskGb }])),
  }
}

export const controllers = ({ fakes: { cloud } }) =>
  defineController(SqlInstance, {
    finalizer: { name: 'managed.example.com/remove', cleanup: (instance) => cloud.remove(idOf(instance)) },
    async reconcile(instance) {
      const { tier, minDiskGb } = instance.spec
      const found = await cloud.get(idOf(instance))
      const diskGb = Math.max(minDiskGb, found?.diskGb ?? 0)
      if (found && !found.busy && found.tier === tier && found.diskGb === diskGb)
        return { status: { diskGb }, requeueAfter: '10m' }
      if (!found?.busy) await cloud.put(idOf(instance), tier, diskGb)
      return { waiting: 'for the change in the cloud', requeueAfter: '1s' }
    },
  })
