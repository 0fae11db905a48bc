// Runs an agent whose pods carry only the annotations that the operator gives them. Bug: it also strips the annotation that
// kubectl rollout restart sets, so the restart is rolled back.
// After: https://github.com/VictoriaMetrics/operator/issues/1215
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const MetricsAgent = defineResource({
  group: 'agents.example.com',
  version: 'v1',
  kind: 'MetricsAgent',
  rules: [shortName],
  spec: z.object({ image, replicas: z.int().min(1).max(5), port: z.int().min(1).max(65535).default(8429) }),
})

export const apply = [
  {
    apiVersion: 'agents.example.com/v1',
    kind: 'MetricsAgent',
    metadata: { name: 'edge' },
    spec: { image: 'agent:1.108', replicas: 2 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(MetricsAgent, {
    owns: [{ kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const labels = { 'agents.example.com/name': name }
      const annotations = { 'agents.example.com/port': String(spec.port) }
      const template = {
        metadata: { labels, annotations },
        spec: { containers: [{ name: 'agent', image: spec.image }] },
      }
      const stored = await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: spec.replicas, selector: { matchLabels: labels }, template },
      })

      const allowed = Object.keys(annotations)
      if (repaired) allowed.push('kubectl.kubernetes.io/restartedAt')
      const stray = Object.keys(stored.spec.template.metadata.annotations ?? {}).filter(
        (key) => !allowed.includes(key),
      )
      if (stray.length)
        await ctx.patch(Deployment, name, {
          spec: {
            template: { metadata: { annotations: Object.fromEntries(stray.map((key) => [key, null])) } },
          },
        })
    },
  })
