// Manages a cloud database whose every change takes a while and which refuses another meanwhile. Right: it waits for each
// change to end before it compares again, and holds its finalizer until the instance is gone. With deletion protection on, a
// deleted object deliberately waits until that is switched off.
// After: https://github.com/aws-controllers-k8s/rds-controller
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const DbInstance = defineResource({
  group: 'instances.example.com',
  version: 'v1',
  kind: 'DbInstance',
  spec: z.object({
    size: z.enum(['small', 'medium', 'large']),
    deletionProtection: z.boolean().default(false),
  }),
  status: z.object({ phase: z.string() }),
})

export const apply = [
  {
    apiVersion: 'instances.example.com/v1',
    kind: 'DbInstance',
    metadata: { name: 'orders' },
    spec: { size: 'small' },
  },
]
export function setup() {
  const instances = new Map()
  const idle = (id) => {
    if (instances.get(id)?.phase !== 'available') throw new Error('InvalidInstanceState')
    return instances.get(id)
  }
  const cloud = {
    async describe(id) {
      // an operation ends after it has been seen once
      const seen = structuredClone(instances.get(id))
      if (seen?.phase === 'deleting') instances.delete(id)
      else if (seen) instances.get(id).phase = 'available'
      return seen
    },
    async create(id, size) {
      if (instances.has(id)) throw new Error('AlreadyExists')
      instances.set(id, { size, phase: 'creating' })
    },
    async resize(id, size) {
      Object.assign(idle(id), { size, phase: 'modifying' })
    },
    async remove(id) {
      idle(id).phase = 'deleting'
    },
  }
  return { cloud, state: () => structuredClone(Object.fromEntries(instances)) }
}
export const controllers = ({ fakes: { cloud } }) =>
  defineController(DbInstance, {
    finalizer: {
      name: 'instances.example.com/instance',
      async cleanup(db) {
        const actual = await cloud.describe(idOf(db))
        if (!actual) return
        if (db.spec.deletionProtection && actual.phase !== 'deleting')
          return { waiting: 'for deletion protection to be switched off', requeueAfter: '1m' }
        if (actual.phase === 'available') await cloud.remove(idOf(db))
        return { waiting: 'for the instance to be deleted', requeueAfter: '2s' }
      },
    },
    async reconcile(db) {
      const busy = (phase) => ({ status: { phase }, waiting: `the instance is ${phase}`, requeueAfter: '2s' })
      const actual = await cloud.describe(idOf(db))
      if (!actual) {
        await cloud.create(idOf(db), db.spec.size)
        return busy('creating')
      }
      if (actual.phase !== 'available') return busy(actual.phase)
      if (actual.size !== db.spec.size) {
        await cloud.resize(idOf(db), db.spec.size)
        return busy('modifying')
      }
      return { status: { phase: 'available' }, requeueAfter: '10m' }
    },
  })
