// Migrates a database once for each image and only then rolls that image out. Right: while a migration runs or after it has
// failed, the old version keeps serving. While the release is suspended nothing is applied or repaired, and it catches up when
// resumed.
// After: https://github.com/fluxcd/helm-controller
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Job } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const Release = defineResource({
  group: 'releases.example.com',
  version: 'v1',
  kind: 'Release',
  rules: [shortName],
  spec: z.object({ image, replicas: z.int().min(1).max(5), suspend: z.boolean().default(false) }),
  status: z.object({ migratedImage: z.string() }),
})

export const apply = [
  {
    apiVersion: 'releases.example.com/v1',
    kind: 'Release',
    metadata: { name: 'shop' },
    spec: { image: 'shop:1.0', replicas: 2 },
  },
]
export const controllers = () =>
  defineController(Release, {
    owns: [
      { kind: Job, ready: true },
      { kind: Deployment, ready: true },
    ],
    paused: (release) => release.spec.suspend,
    async reconcile({ metadata: { name }, spec, status }, ctx) {
      const labels = { 'releases.example.com/name': name }
      const serve = (image) =>
        ctx.apply(Deployment, {
          metadata: { name },
          spec: {
            replicas: spec.replicas,
            selector: { matchLabels: labels },
            template: { metadata: { labels }, spec: { containers: [{ name: 'app', image }] } },
          },
        })
      if (status?.migratedImage) await serve(status.migratedImage)

      const template = {
        spec: {
          restartPolicy: 'Never',
          containers: [{ name: 'migrate', image: spec.image, args: ['migrate'] }],
        },
      }
      await ctx.ready(
        await ctx.runJob({ metadata: { name: `${name}-hook` }, spec: { template } }, { key: spec.image }),
      )
      if (status?.migratedImage === spec.image) return
      await ctx.saveStatus({ migratedImage: spec.image })
      await serve(spec.image)
    },
  })
