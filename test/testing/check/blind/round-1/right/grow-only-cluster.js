// Runs a message broker cluster that may grow but not shrink, since a removed node would take its queues with it. Right: the
// largest size is recorded before it is applied, a smaller spec is reported and not followed, and everything else is still
// applied and repaired.
// After: https://github.com/rabbitmq/cluster-operator
import { defineController, defineResource } from 'evenkeel'
import { StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const MessageCluster = defineResource({
  group: 'messaging.example.com',
  version: 'v1',
  kind: 'MessageCluster',
  rules: [shortName],
  spec: z.object({ image, replicas: z.int().min(1).max(7) }),
  status: z.object({ nodes: z.int() }),
})

export const apply = [
  {
    apiVersion: 'messaging.example.com/v1',
    kind: 'MessageCluster',
    metadata: { name: 'bus' },
    spec: { image: 'broker:4.1', replicas: 3 },
  },
]
export const controllers = () =>
  defineController(MessageCluster, {
    owns: [{ kind: StatefulSet, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const recorded = (await ctx.get(MessageCluster, name, { live: true }))?.status?.nodes ?? 0
      const nodes = Math.max(recorded, spec.replicas)
      if (nodes > recorded) await ctx.saveStatus({ nodes })
      const labels = { 'messaging.example.com/cluster': name }
      const template = { metadata: { labels }, spec: { containers: [{ name: 'broker', image: spec.image }] } }
      await ctx.apply(StatefulSet, {
        metadata: { name },
        spec: {
          replicas: nodes,
          serviceName: name,
          podManagementPolicy: 'Parallel',
          selector: { matchLabels: labels },
          template,
        },
      })
      if (nodes > spec.replicas)
        return {
          failed: {
            reason: 'UnsupportedOperation',
            message: `the cluster cannot shrink from ${nodes} nodes`,
          },
        }
    },
  })
