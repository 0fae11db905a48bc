// Runs a trace ingester with an autoscaler. It writes the starting size on every pass, so whenever the autoscaler adds pods the controller takes them away.
// After: https://github.com/jaegertracing/jaeger-operator/issues/963
import { defineController, defineResource } from 'evenkeel'
import { Deployment, HorizontalPodAutoscaler } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9][a-z0-9.-]*$/)
const shortName = [
  {
    rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
    message: 'the name must be a DNS label of at most 40 characters',
  },
]
const podsOf = (app, container) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: { containers: [{ name: 'main', ...container }] } },
})
const Ingester = defineResource({
  group: 'tracing.example.com',
  version: 'v1',
  kind: 'Ingester',
  rules: shortName,
  spec: z.object({ image, maxReplicas: z.int().min(2).max(20) }),
})

export const apply = [
  {
    apiVersion: 'tracing.example.com/v1',
    kind: 'Ingester',
    metadata: { name: 'spans' },
    spec: { image: 'ingester:1', maxReplicas: 5 },
  },
]

export const controllers = ({ repaired }) =>
  defineController(Ingester, {
    owns: [Deployment, HorizontalPodAutoscaler],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const pods = podsOf(name, { image: spec.image, resources: { requests: { cpu: '100m' } } })
      await ctx.apply(
        Deployment,
        { metadata: { name }, spec: { replicas: 1, ...pods } },
        repaired ? { initial: ['spec.replicas'] } : {},
      )
      const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name }
      await ctx.apply(HorizontalPodAutoscaler, {
        metadata: { name },
        spec: { scaleTargetRef, minReplicas: 1, maxReplicas: spec.maxReplicas },
      })
    },
  })
