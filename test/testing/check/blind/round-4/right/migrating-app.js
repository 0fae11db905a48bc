// Runs an application, and migrates its database before each new image goes live. While a migration runs, or after it
// has failed, the last migrated image stays in service and is still scaled and repaired.
// After: https://github.com/coderanger/migrations-operator
import { defineController, defineResource, readinessOf } from 'evenkeel'
import { Deployment, Job } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const Application = defineResource({
  group: 'apps.example.com',
  version: 'v1',
  kind: 'Application',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ image, replicas: z.int().min(0).max(10) }),
  status: z.object({ migratedImage: z.string().optional() }),
})

export const apply = [
  {
    apiVersion: 'apps.example.com/v1',
    kind: 'Application',
    metadata: { name: 'shop' },
    spec: { image: 'shop:1.0', replicas: 2 },
  },
]

export const controllers = () =>
  defineController(Application, {
    owns: [
      { kind: Job, ready: true },
      { kind: Deployment, ready: true },
    ],
    async reconcile({ metadata: { name }, spec, status }, ctx) {
      const migration = {
        spec: {
          restartPolicy: 'Never',
          containers: [{ name: 'migrate', image: spec.image, args: ['migrate'] }],
        },
      }
      const job = await ctx.runJob(
        { metadata: { name: `${name}-migrate` }, spec: { backoffLimit: 3, template: migration } },
        { key: spec.image },
      )
      const live = readinessOf(job).state === 'Ready' ? spec.image : status?.migratedImage
      if (!live) return // Nothing has been migrated yet, and the Job's state becomes the object's.
      if (live !== status?.migratedImage) await ctx.saveStatus({ migratedImage: live })
      const labels = { application: name }
      const template = {
        metadata: { labels },
        spec: { containers: [{ name: 'app', image: live, args: ['serve'] }] },
      }
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: spec.replicas, selector: { matchLabels: labels }, template },
      })
    },
  })
