// Runs a task in one pod and records how it ended. Bug: meeting its own pod on a second try at creating it marks the run as failed for good.
// After: https://github.com/tektoncd/pipeline/issues/4741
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
const TaskRun = defineResource({
  group: 'task-run.example.com',
  version: 'v1',
  kind: 'TaskRun',
  rules,
  spec: z.object({ image: fixed(image) }),
  status: z.object({ podName: z.string(), outcome: z.enum(['Succeeded', 'Failed']) }).partial(),
})

export const apply = [
  {
    apiVersion: 'task-run.example.com/v1',
    kind: 'TaskRun',
    metadata: { name: 'lint' },
    spec: { image: 'lint:1' },
  },
]
async function start(o, ctx, pod) {
  if (o.status?.podName) return ctx.get(Pod, o.status.podName, { live: true })
  const { name, namespace, uid } = o.metadata
  const ownerReferences = [
    { apiVersion: 'task-run.example.com/v1', kind: 'TaskRun', name, uid, controller: true },
  ]
  try {
    return await ctx.client.create(Pod, { ...pod, metadata: { ...pod.metadata, namespace, ownerReferences } })
  } catch (error) {
    if (error.reason !== 'AlreadyExists') throw error
  }
}
export const controllers = ({ repaired }) =>
  defineController(TaskRun, {
    owns: [Pod],
    async reconcile(o, ctx) {
      let outcome = o.status?.outcome
      if (!outcome) {
        const podName = `${o.metadata.name}-${o.metadata.uid.slice(0, 8)}`
        const wanted = {
          metadata: { name: podName },
          spec: { restartPolicy: 'Never', containers: [{ name: 'step', image: o.spec.image }] },
        }
        const pod = repaired ? await ctx.createOnce(Pod, wanted) : await start(o, ctx, wanted)
        outcome = pod ? pod.status?.phase : 'Failed'
        if (outcome !== 'Succeeded' && outcome !== 'Failed')
          return { status: { podName }, waiting: 'for the pod', requeueAfter: '30s' }
        await ctx.saveStatus({ podName, outcome })
      }
      if (outcome === 'Failed') return { failed: 'the task did not succeed' }
    },
  })
