// Runs a number of log servers as bare pods. Bug: a pod that has ended, as after an eviction, still counts as there, and is never
// replaced.
// After: https://github.com/humio/humio-operator/issues/512
import { defineController, defineResource } from 'evenkeel'
import { Pod } from 'evenkeel/kinds'
import { z } from 'zod'

const LogCluster = defineResource({
  group: 'logservers.example.com',
  version: 'v1',
  kind: 'LogCluster',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    servers: z.int().min(1).max(5),
  }),
})
export const apply = [
  {
    apiVersion: 'logservers.example.com/v1',
    kind: 'LogCluster',
    metadata: { name: 'demo' },
    spec: { servers: 2 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(LogCluster, {
    owns: [{ kind: Pod, ready: true, prune: true }],
    async reconcile({ metadata, spec }, ctx) {
      let replacing = false
      for (let i = 0; i < spec.servers; i++) {
        const name = `${metadata.name}-${i}`
        const ended = ['Failed', 'Succeeded'].includes((await ctx.child(Pod, name))?.status?.phase)
        if (ended && repaired) {
          await ctx.deleteChild(Pod, name)
          replacing = true
        } else
          await ctx.apply(Pod, {
            metadata: { name },
            spec: { containers: [{ name: 'main', image: 'logs:1' }] },
          })
      }
      if (replacing) return { waiting: 'for a server to be replaced', requeueAfter: '2s' }
    },
  })
