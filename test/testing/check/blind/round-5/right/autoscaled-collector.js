// Runs a collector. Right: while an autoscaler is asked for, the Deployment's replicas are left to it; when it is switched
// off, the autoscaler goes first and the controller takes the field back.
// After: https://github.com/open-telemetry/opentelemetry-operator
import { defineController, defineResource } from 'evenkeel'
import { Deployment, HorizontalPodAutoscaler } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const image = z
  .string()
  .max(100)
  .regex(/^[a-z][a-z0-9]*:[a-z0-9][a-z0-9.-]*$/)
const workload = (name, container, replicas = 1) => ({
  metadata: { name },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'main', ...container }] } },
  },
})
const Collector = defineResource({
  group: 'otel.example.com',
  version: 'v1',
  kind: 'Collector',
  rules: [shortName],
  spec: z.object({ image, replicas: z.int().min(1).max(3), autoscaleTo: z.int().min(3).max(10).optional() }),
})
export const apply = [
  {
    apiVersion: 'otel.example.com/v1',
    kind: 'Collector',
    metadata: { name: 'gateway' },
    spec: { image: 'collector:1', replicas: 1, autoscaleTo: 4 },
  },
]
export const controllers = () =>
  defineController(Collector, {
    owns: [HorizontalPodAutoscaler, { kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const deployment = workload(
        name,
        { image: spec.image, resources: { requests: { cpu: '100m' } } },
        spec.replicas,
      )
      if (!spec.autoscaleTo) {
        await ctx.deleteChild(HorizontalPodAutoscaler, name)
        await ctx.apply(Deployment, deployment)
        return
      }
      await ctx.apply(Deployment, deployment, { initial: ['spec.replicas'] })
      const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name }
      await ctx.apply(HorizontalPodAutoscaler, {
        metadata: { name },
        spec: { scaleTargetRef, minReplicas: spec.replicas, maxReplicas: spec.autoscaleTo },
      })
    },
  })
