// Uploads one archive for each Backup. It takes InProgress to mean that an upload is running, so a Backup whose process died in mid-upload stays InProgress for ever.
// After: https://github.com/velero-io/velero/issues/3852
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = { rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Backup = defineResource({
  group: 'archive.example.com',
  version: 'v1',
  kind: 'Backup',
  spec: z.object({ app: label.meta(fixed) }),
  status: z.object({ phase: z.enum(['InProgress', 'Completed']) }),
})

export const apply = [
  {
    apiVersion: 'archive.example.com/v1',
    kind: 'Backup',
    metadata: { name: 'before-upgrade' },
    spec: { app: 'shop' },
  },
]

export function setup() {
  const archives = new Map()
  const store = {
    async uploadIfAbsent(key, app) {
      if (!archives.has(key)) archives.set(key, { app })
    },
    async remove(key) {
      archives.delete(key)
    },
  }
  return { store, state: () => Object.fromEntries(archives) }
}

export const controllers = ({ fakes: { store }, repaired }) =>
  defineController(Backup, {
    finalizer: { name: 'archive.example.com/remove', cleanup: (backup) => store.remove(idOf(backup)) },
    async reconcile(backup, ctx) {
      const phase = backup.status?.phase
      if (phase === 'Completed') return
      if (phase === 'InProgress' && !repaired) return { waiting: 'for the upload to end' }
      await ctx.saveStatus({ phase: 'InProgress' })
      try {
        await store.uploadIfAbsent(idOf(backup), backup.spec.app)
      } catch (error) {
        await ctx.saveStatus({ phase: undefined })
        throw error
      }
      await ctx.saveStatus({ phase: 'Completed' })
    },
  })
