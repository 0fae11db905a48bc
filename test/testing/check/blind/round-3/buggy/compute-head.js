// Keeps the head pod of a compute cluster running. Bug: an evicted pod still counts as the head, so it is never replaced.
// After: https://github.com/ray-project/kuberay/issues/372
import { defineController, defineResource } from 'evenkeel'
import { Pod } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([-./][a-z0-9]+)*(:[a-z0-9][-.a-z0-9]*)?$/)
const fixed = (field) => field.meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] })
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const ComputeCluster = defineResource({
  group: 'compute-head.example.com',
  version: 'v1',
  kind: 'ComputeCluster',
  rules,
  spec: z.object({ image: fixed(image) }),
})

export const apply = [
  {
    apiVersion: 'compute-head.example.com/v1',
    kind: 'ComputeCluster',
    metadata: { name: 'lab' },
    spec: { image: 'ray:2' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(ComputeCluster, {
    owns: [Pod],
    async reconcile({ metadata, spec }, ctx) {
      const name = `${metadata.name}-head`
      const head = await ctx.child(Pod, name)
      if (head?.metadata.deletionTimestamp) return { waiting: 'for the old head to go' }
      if (repaired && ['Failed', 'Succeeded'].includes(head?.status?.phase)) {
        await ctx.deleteChild(Pod, name)
        return { waiting: 'for a new head', requeueAfter: '1s' }
      }
      const pod = await ctx.apply(Pod, {
        metadata: { name },
        spec: { containers: [{ name: 'head', image: spec.image }] },
      })
      if (!pod.status?.conditions?.some((c) => c.type === 'Ready' && c.status === 'True'))
        return { waiting: 'for the head' }
    },
  })
