// Takes a point-in-time backup at most once. A backup that was interrupted is Failed and is not run again, since a later run would capture another moment.
// The phase is read live and stored before the work, the store has the last word on whether the archive landed, and deletion removes the archive.
// After: https://github.com/velero-io/velero/issues/7568
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = { rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Backup = defineResource({
  group: 'snapshots.example.com',
  version: 'v1',
  kind: 'Backup',
  spec: z.object({ app: label.meta(fixed) }),
  status: z.object({ phase: z.enum(['InProgress', 'Completed', 'Failed']) }),
})

export const apply = [
  {
    apiVersion: 'snapshots.example.com/v1',
    kind: 'Backup',
    metadata: { name: 'nightly' },
    spec: { app: 'shop' },
  },
]

export function setup() {
  const archives = new Map()
  const store = {
    async capture(key, app) {
      archives.set(key, { app })
    },
    async has(key) {
      return archives.has(key)
    },
    async remove(key) {
      archives.delete(key)
    },
  }
  return { store, state: () => Object.fromEntries(archives) }
}

export const controllers = ({ fakes: { store } }) =>
  defineController(Backup, {
    finalizer: { name: 'snapshots.example.com/remove', cleanup: (backup) => store.remove(idOf(backup)) },
    async reconcile(backup, ctx) {
      const live = await ctx.get(Backup, backup.metadata.name, { live: true })
      if (live?.metadata.uid !== backup.metadata.uid || live.metadata.deletionTimestamp)
        return { waiting: 'for the deletion' }
      let phase = live.status?.phase
      if (!phase && !(await store.has(idOf(backup)))) {
        await ctx.saveStatus({ phase: 'InProgress' })
        await store.capture(idOf(backup), backup.spec.app)
      }
      if (!phase || phase === 'InProgress') {
        phase = (await store.has(idOf(backup))) ? 'Completed' : 'Failed'
        await ctx.saveStatus({ phase })
      }
      if (phase === 'Failed')
        return { failed: { reason: 'Interrupted', message: 'The backup was interrupted. Create a new one.' } }
    },
  })
