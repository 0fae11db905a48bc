// Runs a telemetry collector. Bug: the version label is part of the Deployment's selector, which cannot change, so an upgrade
// is refused and the old version keeps running.
// After: https://github.com/open-telemetry/opentelemetry-operator/issues/840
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
const Collector = defineResource({
  group: 'telemetry.example.com',
  version: 'v1',
  kind: 'Collector',
  rules: [shortName],
  spec: z.object({
    image,
    replicas: z.int().min(0).max(5).default(1),
    logLevel: z.enum(['info', 'debug']).default('info'),
  }),
})

export const apply = [
  {
    apiVersion: 'telemetry.example.com/v1',
    kind: 'Collector',
    metadata: { name: 'traces' },
    spec: { image: 'collector:0.49.0' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Collector, {
    owns: [{ kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const identity = { 'app.kubernetes.io/name': 'collector', 'app.kubernetes.io/instance': name }
      const labels = { ...identity, 'app.kubernetes.io/version': spec.image.split(':')[1] }
      const template = {
        metadata: { labels },
        spec: { containers: [{ name: 'collector', image: spec.image, args: [`--log=${spec.logLevel}`] }] },
      }
      await ctx.apply(Deployment, {
        metadata: { name, labels },
        spec: { replicas: spec.replicas, selector: { matchLabels: repaired ? identity : labels }, template },
      })
    },
  })
