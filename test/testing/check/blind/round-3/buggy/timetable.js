// Writes a timetable for a scheduler, keeping the last good one on bad input. Bug: the state Rejected has no way out, so correcting the time zone does nothing.
// After: https://github.com/kubeflow/spark-operator/issues/3174
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Timetable = defineResource({
  group: 'timetable.example.com',
  version: 'v1',
  kind: 'Timetable',
  rules,
  spec: z.object({ hour: z.int().min(0).max(23), timeZone: z.string().min(1).max(64) }),
  status: z.object({ state: z.enum(['Scheduled', 'Rejected']) }).partial(),
})

export const apply = [
  {
    apiVersion: 'timetable.example.com/v1',
    kind: 'Timetable',
    metadata: { name: 'reports' },
    spec: { hour: 6, timeZone: 'Europe/Paris' },
  },
]
function isZone(timeZone) {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }))
  } catch {
    return false
  }
}
export const controllers = ({ repaired }) =>
  defineController(Timetable, {
    owns: [ConfigMap],
    async reconcile({ metadata: { name }, spec, status }, ctx) {
      const rejected = {
        status: { state: 'Rejected' },
        failed: { reason: 'UnknownZone', message: 'the time zone is not known' },
      }
      if (!repaired && status?.state === 'Rejected') return rejected
      if (!isZone(spec.timeZone)) return rejected
      await ctx.apply(ConfigMap, {
        metadata: { name },
        data: { cron: `0 ${spec.hour} * * *`, timeZone: spec.timeZone },
      })
      return { status: { state: 'Scheduled' } }
    },
  })
