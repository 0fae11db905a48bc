// Submits a streaming job once and cancels it at deletion. Bug: each try has a new id, so a submission whose reply is lost leaves a second job running.
// After: https://github.com/GoogleCloudPlatform/flink-on-k8s-operator/issues/88
import { randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = (field) => field.meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] })
const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const SessionJob = defineResource({
  group: 'session-job.example.com',
  version: 'v1',
  kind: 'SessionJob',
  rules,
  spec: z.object({ jar: fixed(label) }),
  status: z.object({ jobId: z.string() }).partial(),
})

export const apply = [
  {
    apiVersion: 'session-job.example.com/v1',
    kind: 'SessionJob',
    metadata: { name: 'clicks' },
    spec: { jar: 'clicks' },
  },
]
export function setup() {
  const held = {}
  const flink = {
    async put(id, value) {
      held[id] = structuredClone(value)
    },
    async remove(id) {
      delete held[id]
    },
  }
  return { flink, state: () => structuredClone(held) }
}
export const controllers = ({ fakes: { flink }, repaired }) =>
  defineController(SessionJob, {
    finalizer: {
      name: 'session-job.example.com/cancel',
      cleanup: (o) => flink.remove(o.status?.jobId ?? o.metadata.uid),
    },
    async reconcile(o, ctx) {
      if (o.status?.jobId) return
      const jobId = repaired ? o.metadata.uid : randomUUID()
      await flink.put(jobId, { name: key(o), jar: o.spec.jar })
      await ctx.saveStatus({ jobId })
    },
  })
