// Runs a telemetry collector on the chosen nodes. It lays the wanted node selector over the stored one, so a key that is dropped from the spec stays on the pods.
// After: https://github.com/open-telemetry/opentelemetry-operator/issues/2940
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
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
const Collector = defineResource({
  group: 'telemetry.example.com',
  version: 'v1',
  kind: 'Collector',
  rules: shortName,
  spec: z.object({
    image,
    nodeSelector: z
      .object({ disk: label.optional(), zone: label.optional(), pool: label.optional() })
      .optional(),
  }),
})

export const apply = [
  {
    apiVersion: 'telemetry.example.com/v1',
    kind: 'Collector',
    metadata: { name: 'traces' },
    spec: { image: 'collector:1', nodeSelector: { pool: 'infra' } },
  },
]

export const controllers = ({ repaired }) =>
  defineController(Collector, {
    owns: [Deployment],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const stored = repaired ? undefined : await ctx.child(Deployment, name)
      const nodeSelector = { ...stored?.spec.template.spec.nodeSelector, ...spec.nodeSelector }
      const pods = podsOf(name, { image: spec.image })
      pods.template.spec.nodeSelector = nodeSelector
      await ctx.apply(Deployment, { metadata: { name }, spec: { replicas: 1, ...pods } })
    },
  })
