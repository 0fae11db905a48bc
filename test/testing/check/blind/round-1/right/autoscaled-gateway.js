// Runs a gateway under an autoscaler. Right: the Deployment's replica count is set only at its creation and then belongs to the
// autoscaler, so a change to it is deliberately not undone. Everything else is repaired.
// After: https://github.com/open-telemetry/opentelemetry-operator
import { defineController, defineResource } from 'evenkeel'
import { Deployment, HorizontalPodAutoscaler } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const Gateway = defineResource({
  group: 'gateways.example.com',
  version: 'v1',
  kind: 'Gateway',
  rules: [shortName],
  spec: z.object({ image, minReplicas: z.int().min(1).max(10), maxReplicas: z.int().min(1).max(10) }).meta({
    rules: [{ rule: 'self.minReplicas <= self.maxReplicas', message: 'minReplicas is above maxReplicas' }],
  }),
})

export const apply = [
  {
    apiVersion: 'gateways.example.com/v1',
    kind: 'Gateway',
    metadata: { name: 'ingest' },
    spec: { image: 'gateway:1.4', minReplicas: 2, maxReplicas: 6 },
  },
]
export const controllers = () =>
  defineController(Gateway, {
    owns: [{ kind: Deployment, ready: true }, HorizontalPodAutoscaler],
    async reconcile({ metadata: { name }, spec: { image, minReplicas, maxReplicas } }, ctx) {
      const labels = { 'gateways.example.com/name': name }
      const template = {
        metadata: { labels },
        spec: { containers: [{ name: 'gateway', image, resources: { requests: { cpu: '100m' } } }] },
      }
      await ctx.apply(
        Deployment,
        { metadata: { name }, spec: { replicas: minReplicas, selector: { matchLabels: labels }, template } },
        { initial: ['spec.replicas'] },
      )
      const metrics = [
        {
          type: 'Resource',
          resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 80 } },
        },
      ]
      await ctx.apply(HorizontalPodAutoscaler, {
        metadata: { name },
        spec: {
          scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name },
          minReplicas,
          maxReplicas,
          metrics,
        },
      })
    },
  })
