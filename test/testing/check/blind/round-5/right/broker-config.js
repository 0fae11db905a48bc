// Runs message brokers. Right: a change of configuration rolls the pods, but a change of the Service's type does not.
// The schema refuses a scale-down, which would lose queues, and a disruption budget exists only where a quorum can survive one.
// After: https://github.com/rabbitmq/cluster-operator
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, PodDisruptionBudget, Service, StatefulSet } from 'evenkeel/kinds'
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
const Rabbit = defineResource({
  group: 'brokers.example.com',
  version: 'v1',
  kind: 'Rabbit',
  rules: [shortName],
  spec: z.object({
    image,
    logLevel: z.enum(['info', 'debug']),
    serviceType: z.enum(['ClusterIP', 'NodePort']),
    replicas: z
      .int()
      .min(1)
      .max(5)
      .meta({ rules: [{ rule: 'self >= oldSelf', message: 'brokers cannot be removed' }] }),
  }),
})
export const apply = [
  {
    apiVersion: 'brokers.example.com/v1',
    kind: 'Rabbit',
    metadata: { name: 'bus' },
    spec: { image: 'rabbitmq:3', logLevel: 'info', serviceType: 'ClusterIP', replicas: 3 },
  },
]
export const controllers = () =>
  defineController(Rabbit, {
    owns: [ConfigMap, Service, PodDisruptionBudget, { kind: StatefulSet, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const config = await ctx.apply(ConfigMap, { metadata: { name }, data: { LOG_LEVEL: spec.logLevel } })
      await ctx.apply(Service, {
        metadata: { name },
        spec: { type: spec.serviceType, selector: { app: name }, ports: [{ name: 'amqp', port: 5672 }] },
      })
      const set = workload(name, { image: spec.image, envFrom: [{ configMapRef: { name } }] }, spec.replicas)
      await ctx.apply(
        StatefulSet,
        { ...set, spec: { ...set.spec, serviceName: name, podManagementPolicy: 'Parallel' } },
        { restartOn: [config] },
      )
      if (spec.replicas < 3) await ctx.deleteChild(PodDisruptionBudget, name)
      else
        await ctx.apply(PodDisruptionBudget, {
          metadata: { name },
          spec: { maxUnavailable: 1, selector: set.spec.selector },
        })
    },
  })
