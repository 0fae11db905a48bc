// Starts a batch application at an interval. Bug: the next time is only worked out after a run, so a new interval is ignored until the old one has passed.
// After: https://github.com/kubeflow/spark-operator/pull/857
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const ScheduledApp = defineResource({
  group: 'scheduled-app.example.com',
  version: 'v1',
  kind: 'ScheduledApp',
  rules,
  spec: z.object({ everyMinutes: z.int().min(10).max(10080) }),
  status: z.object({ runs: z.int(), lastRun: z.string(), nextRun: z.string() }).partial(),
})

export const apply = [
  {
    apiVersion: 'scheduled-app.example.com/v1',
    kind: 'ScheduledApp',
    metadata: { name: 'nightly' },
    spec: { everyMinutes: 1440 },
  },
]
export function setup() {
  const runs = {}
  const spark = {
    async submit(app, number) {
      if (!(runs[app] ??= []).includes(number)) runs[app].push(number)
    },
    async forget(app) {
      delete runs[app]
    },
  }
  return { spark, state: () => structuredClone(runs) }
}
export const controllers = ({ fakes: { spark }, repaired }) =>
  defineController(ScheduledApp, {
    finalizer: { name: 'scheduled-app.example.com/runs', cleanup: (o) => spark.forget(key(o)) },
    async reconcile(o, ctx) {
      const [now, every] = [Number(ctx.now()), o.spec.everyMinutes * 60_000]
      let due = Date.parse(o.status?.lastRun ?? o.metadata.creationTimestamp) + every
      if (!repaired && o.status?.nextRun) due = Date.parse(o.status.nextRun)
      if (now >= due) {
        const runs = (o.status?.runs ?? 0) + 1
        await spark.submit(key(o), runs)
        due = now + every
        await ctx.saveStatus({
          runs,
          lastRun: new Date(now).toISOString(),
          nextRun: new Date(due).toISOString(),
        })
      }
      return { status: { nextRun: new Date(due).toISOString() }, requeueAfter: due - now }
    },
  })
