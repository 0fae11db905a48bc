// Submits a driver pod through a Job and follows it to its end. A run whose driver is deleted has failed.
// Bug: a driver that is not in the cache is taken for lost, so when the cache lags, a run that was just submitted fails for good.
// After: https://github.com/kubeflow/spark-operator/issues/795
import { defineController, defineResource } from 'evenkeel'
import { Job, Pod } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const image = z
  .string()
  .max(100)
  .regex(/^[a-z][a-z0-9]*:[a-z0-9][a-z0-9.-]*$/)
const SparkRun = defineResource({
  group: 'spark.example.com',
  version: 'v1',
  kind: 'SparkRun',
  rules: [shortName],
  spec: z.object({
    image: image.meta({ rules: [{ rule: 'self == oldSelf', message: 'a run cannot change' }] }),
  }),
  status: z.object({ phase: z.enum(['Submitted', 'Completed', 'Failed']) }),
})
export const apply = [
  {
    apiVersion: 'spark.example.com/v1',
    kind: 'SparkRun',
    metadata: { name: 'pi' },
    spec: { image: 'spark:3' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(SparkRun, {
    owns: [Job],
    watches: [Pod],
    async reconcile({ metadata: { name, uid }, spec, status }, ctx) {
      const ended = (phase) =>
        phase === 'Failed'
          ? { status: { phase }, failed: 'the driver failed or was not found' }
          : { status: { phase } }
      const running = { status: { phase: 'Submitted' }, waiting: 'for the driver', requeueAfter: '3s' }
      if (status?.phase === 'Completed' || status?.phase === 'Failed') return ended(status.phase)
      const template = {
        metadata: { labels: { run: uid } },
        spec: { restartPolicy: 'Never', containers: [{ name: 'driver', image: spec.image }] },
      }
      const job = await ctx.createOnce(Job, { metadata: { name }, spec: { backoffLimit: 0, template } })
      if (!job) return ended('Failed')
      const { active, succeeded, failed } = job.status ?? {}
      if (!status?.phase) return active || succeeded || failed ? running : { waiting: 'for the submission' }
      if (!repaired && (await ctx.list(Pod, { selector: { run: uid } })).length === 0) return ended('Failed')
      return succeeded ? ended('Completed') : failed ? ended('Failed') : running
    },
  })
