// Runs a training once. Bug: its Job is kept like any other child, so when a finished Job is cleared away the training runs again.
// After: https://github.com/kubeflow/trainer/issues/3737
import { defineController, defineResource } from 'evenkeel'
import { Job } from 'evenkeel/kinds'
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
const TrainJob = defineResource({
  group: 'train-job.example.com',
  version: 'v1',
  kind: 'TrainJob',
  rules,
  spec: z.object({ image: fixed(image), epochs: fixed(z.int().min(1).max(1000)) }),
})

export const apply = [
  {
    apiVersion: 'train-job.example.com/v1',
    kind: 'TrainJob',
    metadata: { name: 'digits' },
    spec: { image: 'trainer:1', epochs: 3 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(TrainJob, {
    owns: [{ kind: Job, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const containers = [{ name: 'train', image: spec.image, args: [`--epochs=${spec.epochs}`] }]
      const job = {
        metadata: { name },
        spec: { backoffLimit: 0, template: { spec: { restartPolicy: 'Never', containers } } },
      }
      await ctx.ready(repaired ? await ctx.runJob(job) : await ctx.apply(Job, job))
    },
  })
