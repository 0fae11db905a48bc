// Serves a model, with an autoscaler if maxReplicas is set. Bug: it writes the replica count even then, so it undoes
// every scale-up that the autoscaler makes.
// After: https://github.com/vllm-project/semantic-router/issues/4058
import { defineController, defineResource } from 'evenkeel'
import { Deployment, HorizontalPodAutoscaler } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const ModelServer = defineResource({
  group: 'serving.example.com',
  version: 'v1',
  kind: 'ModelServer',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z
    .object({ image, replicas: z.int().min(1).max(10), maxReplicas: z.int().min(1).max(20).optional() })
    .meta({
      rules: [
        {
          rule: '!has(self.maxReplicas) || self.maxReplicas >= self.replicas',
          message: 'maxReplicas is below replicas',
        },
      ],
    }),
})

export const apply = [
  {
    apiVersion: 'serving.example.com/v1',
    kind: 'ModelServer',
    metadata: { name: 'ranker' },
    spec: { image: 'ranker:2.1', replicas: 1, maxReplicas: 4 },
  },
]

export const controllers = ({ repaired }) =>
  defineController(ModelServer, {
    owns: [{ kind: Deployment, ready: true }, HorizontalPodAutoscaler],
    async reconcile({ metadata: { name }, spec: { image, replicas, maxReplicas } }, ctx) {
      if (!maxReplicas) await ctx.deleteChild(HorizontalPodAutoscaler, name)
      const labels = { model: name }
      const template = {
        metadata: { labels },
        spec: { containers: [{ name: 'server', image, resources: { requests: { cpu: '500m' } } }] },
      }
      const options = repaired && maxReplicas ? { initial: ['spec.replicas'] } : {}
      await ctx.apply(
        Deployment,
        { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template } },
        options,
      )
      if (!maxReplicas) return
      const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name }
      const metrics = [
        {
          type: 'Resource',
          resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 70 } },
        },
      ]
      await ctx.apply(HorizontalPodAutoscaler, {
        metadata: { name },
        spec: { scaleTargetRef, minReplicas: replicas, maxReplicas, metrics },
      })
    },
  })
