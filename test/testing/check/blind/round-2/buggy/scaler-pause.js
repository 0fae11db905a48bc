// Makes an autoscaler for the Deployment of the same name; the annotation scaling.example.com/paused-replicas holds it at one size.
// The size is copied to the status and read back from there, so removing the annotation does not end the pause.
// After: https://github.com/kedacore/keda/issues/5526
import { defineController, defineResource } from 'evenkeel'
import { HorizontalPodAutoscaler } from 'evenkeel/kinds'
import { z } from 'zod'

const podsOf = (app, container) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: { containers: [{ name: 'main', ...container }] } },
})
const ScaledApp = defineResource({
  group: 'scaling.example.com',
  version: 'v1',
  kind: 'ScaledApp',
  spec: z
    .object({ min: z.int().min(1).max(50), max: z.int().min(1).max(50) })
    .meta({ rules: [{ rule: 'self.min <= self.max', message: 'min is above max' }] }),
  status: z.object({ pausedAt: z.int() }),
})

export const apply = [
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'worker' },
    spec: podsOf('worker', { image: 'worker:1' }),
  },
  {
    apiVersion: 'scaling.example.com/v1',
    kind: 'ScaledApp',
    metadata: { name: 'worker' },
    spec: { min: 1, max: 8 },
  },
]

export const controllers = ({ repaired }) =>
  defineController(ScaledApp, {
    owns: [HorizontalPodAutoscaler],
    async reconcile({ metadata: { name, annotations }, spec, status }, ctx) {
      const text = annotations?.['scaling.example.com/paused-replicas']
      if (text !== undefined && !/^[1-9]\d?$/.test(text))
        return { failed: 'paused-replicas must be from 1 to 99' }
      let pausedAt = repaired ? undefined : status?.pausedAt
      if (text !== undefined) pausedAt = Number(text)
      const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name }
      await ctx.apply(HorizontalPodAutoscaler, {
        metadata: { name },
        spec: { scaleTargetRef, minReplicas: pausedAt ?? spec.min, maxReplicas: pausedAt ?? spec.max },
      })
      return { status: { pausedAt } }
    },
  })
