// Runs one bare pod for each broker. Bug: a pod that exists counts as a broker even after the kubelet has evicted it, so it is
// never replaced.
// After: https://github.com/banzaicloud/koperator/issues/326
import { defineController, defineResource } from 'evenkeel'
import { Pod } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const BrokerSet = defineResource({
  group: 'queues.example.com',
  version: 'v1',
  kind: 'BrokerSet',
  rules: [shortName],
  spec: z.object({ image, brokers: z.int().min(1).max(5) }),
})

export const apply = [
  {
    apiVersion: 'queues.example.com/v1',
    kind: 'BrokerSet',
    metadata: { name: 'queue' },
    spec: { image: 'broker:3.9', brokers: 2 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(BrokerSet, {
    owns: [{ kind: Pod, ready: true, prune: true }],
    async reconcile({ metadata, spec }, ctx) {
      for (let id = 0; id < spec.brokers; id++) {
        const name = `${metadata.name}-${id}`
        const pod = await ctx.child(Pod, name)
        if (repaired && ['Failed', 'Succeeded'].includes(pod?.status?.phase)) {
          await ctx.deleteChild(Pod, name)
          return { waiting: `for ${name} to be replaced`, requeueAfter: '1s' }
        }
        await ctx.apply(Pod, {
          metadata: { name, labels: { 'queues.example.com/set': metadata.name } },
          spec: { containers: [{ name: 'broker', image: spec.image, args: [`--id=${id}`] }] },
        })
      }
    },
  })
