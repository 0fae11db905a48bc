// Runs workers whose number belongs to an autoscaler after the start. Bug: the starting number is enforced for ever, which undoes each scaling.
// After: https://github.com/ray-project/kuberay/issues/532
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([-./][a-z0-9]+)*(:[a-z0-9][-.a-z0-9]*)?$/)
const fixed = (field) => field.meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] })
function workload(name, replicas, container, more) {
  const labels = { 'elastic-workers.example.com/name': name }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', ...container }] } }
  return { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template, ...more } }
}
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const WorkerGroup = defineResource({
  group: 'elastic-workers.example.com',
  version: 'v1',
  kind: 'WorkerGroup',
  rules,
  spec: z.object({ image, initialWorkers: fixed(z.int().min(0).max(8)) }),
})

export const apply = [
  {
    apiVersion: 'elastic-workers.example.com/v1',
    kind: 'WorkerGroup',
    metadata: { name: 'tune' },
    spec: { image: 'ray:2', initialWorkers: 1 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(WorkerGroup, {
    owns: [{ kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const workers = workload(name, spec.initialWorkers, { image: spec.image })
      await ctx.apply(Deployment, workers, repaired ? { initial: ['spec.replicas'] } : {})
    },
  })
