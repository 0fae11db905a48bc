// Runs a step in at most one pod. By design the first recorded outcome is final: a lost pod is a failure and is not made again, and a late cancel changes nothing.
// After: https://github.com/tektoncd/pipeline/issues/4358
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
const StepRun = defineResource({
  group: 'cancellable-run.example.com',
  version: 'v1',
  kind: 'StepRun',
  rules,
  spec: z.object({
    image: fixed(image),
    cancelled: z
      .boolean()
      .default(false)
      .meta({ rules: [{ rule: 'self || !oldSelf', message: 'a cancel cannot be taken back' }] }),
  }),
  status: z.object({ outcome: z.enum(['Succeeded', 'Failed', 'Cancelled']) }).partial(),
})

export const apply = [
  {
    apiVersion: 'cancellable-run.example.com/v1',
    kind: 'StepRun',
    metadata: { name: 'build' },
    spec: { image: 'builder:1' },
  },
]
export const controllers = () =>
  defineController(StepRun, {
    owns: [Pod],
    async reconcile({ metadata, spec, status }, ctx) {
      const name = `${metadata.name}-step`
      let outcome = status?.outcome
      if (!outcome) {
        const wanted = {
          metadata: { name },
          spec: { restartPolicy: 'Never', containers: [{ name: 'step', image: spec.image }] },
        }
        const pod = spec.cancelled ? await ctx.child(Pod, name) : await ctx.createOnce(Pod, wanted)
        if (['Succeeded', 'Failed'].includes(pod?.status?.phase)) outcome = pod.status.phase
        else if (spec.cancelled) outcome = 'Cancelled'
        else if (!pod) outcome = 'Failed'
        else return { waiting: 'for the pod to end' }
        await ctx.saveStatus({ outcome })
      }
      if (outcome === 'Cancelled') await ctx.deleteChild(Pod, name)
      if (outcome !== 'Succeeded') return { failed: { reason: outcome, message: 'the step did not succeed' } }
    },
  })
