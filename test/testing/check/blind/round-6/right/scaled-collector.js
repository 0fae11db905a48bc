// Runs a collector whose size is left to an autoscaler. initialReplicas counts only when the Deployment is made, and a later change
// of the Deployment's size is not undone. The image and the configuration are enforced.
// After: https://github.com/open-telemetry/opentelemetry-operator
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const Collector = defineResource({
  group: 'scaledcollector.example.com',
  version: 'v1',
  kind: 'Collector',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    image: z
      .string()
      .max(200)
      .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[A-Za-z0-9][A-Za-z0-9._-]*)?$/),
    initialReplicas: z
      .int()
      .min(1)
      .max(5)
      .meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }),
    level: z.enum(['debug', 'info', 'warn']),
  }),
})
export const apply = [
  {
    apiVersion: 'scaledcollector.example.com/v1',
    kind: 'Collector',
    metadata: { name: 'demo' },
    spec: { image: 'collector:0.9', initialReplicas: 2, level: 'info' },
  },
]
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'scaledcollector.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
export const controllers = () =>
  defineController(Collector, {
    owns: [ConfigMap, { kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const config = await ctx.apply(ConfigMap, { metadata: { name }, data: { LEVEL: spec.level } })
      const collector = workload(name, spec.initialReplicas, {
        image: spec.image,
        envFrom: [{ configMapRef: { name } }],
      })
      await ctx.apply(
        Deployment,
        { metadata: { name }, spec: collector },
        { initial: ['spec.replicas'], restartOn: [config] },
      )
    },
  })
