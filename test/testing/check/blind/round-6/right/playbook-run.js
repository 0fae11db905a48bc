// Runs a playbook at most once. The playbook may not be safe to repeat, so a Job that fails or is deleted half-way leaves the object
// Stalled for good, and a finished Job that is removed is not made again. To run again, one makes a new object.
// After: https://github.com/ansible/awx-resource-operator/pull/64
import { defineController, defineResource } from 'evenkeel'
import { Job } from 'evenkeel/kinds'
import { z } from 'zod'

const PlaybookRun = defineResource({
  group: 'playbookrun.example.com',
  version: 'v1',
  kind: 'PlaybookRun',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z
    .object({
      playbook: z
        .string()
        .max(40)
        .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
    })
    .meta({ rules: [{ rule: 'self == oldSelf', message: 'the spec cannot change' }] }),
  status: z.object({ finished: z.boolean().optional() }),
})
export const apply = [
  {
    apiVersion: 'playbookrun.example.com/v1',
    kind: 'PlaybookRun',
    metadata: { name: 'demo' },
    spec: { playbook: 'rotate-logs' },
  },
]
export const controllers = () =>
  defineController(PlaybookRun, {
    owns: [{ kind: Job, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const template = {
        spec: {
          restartPolicy: 'Never',
          containers: [{ name: 'run', image: 'runner:2', args: [spec.playbook] }],
        },
      }
      await ctx.ready(
        await ctx.runJob({
          metadata: { name },
          spec: { backoffLimit: 0, ttlSecondsAfterFinished: 3600, template },
        }),
      )
      return { status: { finished: true } }
    },
  })
