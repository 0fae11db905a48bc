// Runs the nodes of a log store as bare pods. Bug: a pod that exists counts as a node whatever its phase, so one that
// was evicted is never replaced.
// After: https://github.com/humio/humio-operator/issues/512
import { defineController, defineResource } from 'evenkeel'
import { Pod } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const LogStore = defineResource({
  group: 'logs.example.com',
  version: 'v1',
  kind: 'LogStore',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ image, nodes: z.int().min(1).max(8) }),
})

export const apply = [
  {
    apiVersion: 'logs.example.com/v1',
    kind: 'LogStore',
    metadata: { name: 'audit' },
    spec: { image: 'logstore:1.4', nodes: 2 },
  },
]

export const controllers = ({ repaired }) =>
  defineController(LogStore, {
    owns: [{ kind: Pod, prune: true, ready: true }],
    async reconcile({ metadata, spec }, ctx) {
      let replacing = false
      for (let index = 0; index < spec.nodes; index++) {
        const name = `${metadata.name}-node-${index}`
        const pod = await ctx.child(Pod, name)
        const ended = repaired && ['Failed', 'Succeeded'].includes(pod?.status?.phase)
        if (ended) await ctx.deleteChild(Pod, name)
        if (ended || pod?.metadata.deletionTimestamp) replacing = true
        else
          await ctx.apply(Pod, {
            metadata: { name, labels: { logstore: metadata.name } },
            spec: { containers: [{ name: 'node', image: spec.image }] },
          })
      }
      if (replacing) return { waiting: 'for an old pod to go', requeueAfter: '5s', prune: true }
    },
  })
