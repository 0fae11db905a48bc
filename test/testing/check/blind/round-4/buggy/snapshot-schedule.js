// Takes a snapshot of a search index at once and then at an interval; the service keeps the latest. Bug: the time of the
// next one is worked out only after a snapshot, so a shortened interval has no effect until the old one has run out.
// After: https://github.com/apache/solr-operator/pull/455
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const immutable = { rules: [{ rule: 'self == oldSelf', message: 'this field cannot change' }] }
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const SnapshotSchedule = defineResource({
  group: 'search.example.com',
  version: 'v1',
  kind: 'SnapshotSchedule',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ index: label.meta(immutable), everyHours: z.int().min(1).max(168) }),
  status: z.object({ lastRun: z.string().optional(), nextRun: z.string().optional() }),
})

export const apply = [
  {
    apiVersion: 'search.example.com/v1',
    kind: 'SnapshotSchedule',
    metadata: { name: 'products' },
    spec: { index: 'products', everyHours: 24 },
  },
]

export function setup() {
  const held = new Map()
  const snapshots = {
    async get(key) {
      return structuredClone(held.get(key))
    },
    async put(key, value) {
      held.set(key, structuredClone(value))
    },
    async delete(key) {
      held.delete(key)
    },
  }
  return { snapshots, state: () => structuredClone(Object.fromEntries(held)) }
}

export const controllers = ({ fakes: { snapshots }, repaired }) =>
  defineController(SnapshotSchedule, {
    finalizer: {
      name: 'search.example.com/snapshots',
      async cleanup(plan, ctx) {
        if (!ctx.dryRun) await snapshots.delete(keyOf(plan))
      },
    },
    async reconcile(plan, ctx) {
      if (ctx.dryRun) return
      const now = Number(ctx.now())
      const after = (time) => new Date(Date.parse(time) + plan.spec.everyHours * 3_600_000).toISOString()
      let lastRun = (await snapshots.get(keyOf(plan)))?.takenAt
      let nextRun =
        lastRun && ((!repaired && plan.status?.lastRun === lastRun && plan.status.nextRun) || after(lastRun))
      if (!nextRun || Date.parse(nextRun) <= now) {
        lastRun = new Date(now).toISOString()
        await snapshots.put(keyOf(plan), { index: plan.spec.index, takenAt: lastRun })
        nextRun = after(lastRun)
      }
      return { status: { lastRun, nextRun }, requeueAfter: Date.parse(nextRun) - now }
    },
  })
