// Takes backups at an interval and keeps the newest few. Bug: failed backups count among those kept, so a run of failures pushes out
// every good one.
// After: https://github.com/pingcap/tidb-operator/issues/3660
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const BackupPlan = defineResource({
  group: 'backuprotation.example.com',
  version: 'v1',
  kind: 'BackupPlan',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    everyHours: z.int().min(1).max(168),
    keep: z.int().min(1).max(10),
  }),
})
export const apply = [
  {
    apiVersion: 'backuprotation.example.com/v1',
    kind: 'BackupPlan',
    metadata: { name: 'demo' },
    spec: { everyHours: 24, keep: 2 },
  },
]
export function setup() {
  const held = new Map()
  return {
    vault: {
      held,
      async list(id) {
        return structuredClone(held.get(id)?.backups ?? [])
      },
      async begin(id, at) {
        if (!held.has(id)) held.set(id, { backups: [], protected: false })
        held.get(id).backups.push({ at, complete: false })
      },
      async upload(id, at) {
        const plan = held.get(id)
        plan.backups.find((b) => b.at === at).complete = plan.protected = true
      },
      async expire(id, at) {
        const plan = held.get(id)
        if (plan) plan.backups = plan.backups.filter((b) => b.at !== at)
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
export const invariants = {
  'a plan that has had a good backup still has one': async ({ fakes }) =>
    [...fakes.vault.held.values()].every((plan) => !plan.protected || plan.backups.some((b) => b.complete)),
}
export const controllers = ({ fakes, repaired }) =>
  defineController(BackupPlan, {
    finalizer: {
      name: 'backuprotation.example.com/cleanup',
      async cleanup({ metadata }) {
        await fakes.vault.remove(metadata.uid)
      },
    },
    async reconcile({ metadata: { uid }, spec }, ctx) {
      const now = Number(ctx.now())
      const dueAfter = (backup) => backup.at + (backup.complete ? spec.everyHours * 3_600_000 : 60_000)
      const last = (await fakes.vault.list(uid)).at(-1)
      if (!last || dueAfter(last) <= now) {
        await fakes.vault.begin(uid, now)
        try {
          await fakes.vault.upload(uid, now)
        } catch {
          /* the catalogue shows it as incomplete, and another follows soon */
        }
      }
      const all = await fakes.vault.list(uid)
      const newest = all.at(-1)
      const kept = all.filter((backup) => !repaired || backup.complete).slice(-spec.keep)
      for (const backup of all)
        if (backup !== newest && !kept.includes(backup)) await fakes.vault.expire(uid, backup.at)
      const requeueAfter = Math.max(dueAfter(newest) - now, 1000)
      return newest.complete ? { requeueAfter } : { waiting: 'to try a failed backup again', requeueAfter }
    },
  })
