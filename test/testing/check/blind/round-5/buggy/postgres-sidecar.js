// Runs database instances with an optional sidecar; a changed spec stops the old pods and starts new ones.
// Bug: a sidecar with no image is not refused first, so the running instances are stopped and none can be made again.
// After: https://github.com/zalando/postgres-operator/pull/2977
import { defineController, defineResource, readinessOf } from 'evenkeel'
import { Pod } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const image = z
  .string()
  .max(100)
  .regex(/^[a-z][a-z0-9]*:[a-z0-9][a-z0-9.-]*$/)
const Database = defineResource({
  group: 'postgres.example.com',
  version: 'v1',
  kind: 'Database',
  rules: [shortName],
  spec: z.object({
    image,
    instances: z.int().min(1).max(4),
    sidecar: z.object({ image: image.optional() }).optional(),
  }),
})
export const apply = [
  {
    apiVersion: 'postgres.example.com/v1',
    kind: 'Database',
    metadata: { name: 'orders' },
    spec: { image: 'postgres:16', instances: 2, sidecar: { image: 'exporter:1' } },
  },
]
/** Keeps one pod, and replaces it if it is outdated or has ended. True if it is ready. */
async function keepPod(ctx, name, spec) {
  const [pod, revision] = [await ctx.child(Pod, name), JSON.stringify(spec)]
  if (pod?.metadata.deletionTimestamp) return false
  if (
    pod &&
    (pod.metadata.annotations?.revision !== revision || ['Failed', 'Succeeded'].includes(pod.status?.phase))
  ) {
    await ctx.deleteChild(Pod, name)
    return false
  }
  return (
    readinessOf(await ctx.apply(Pod, { metadata: { name, annotations: { revision } }, spec })).state ===
    'Ready'
  )
}
export const controllers = ({ repaired }) =>
  defineController(Database, {
    owns: [{ kind: Pod, prune: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      if (repaired && spec.sidecar && !spec.sidecar.image) return { failed: 'the sidecar needs an image' }
      const containers = [
        { name: 'db', image: spec.image },
        ...(spec.sidecar ? [{ name: 'sidecar', image: spec.sidecar.image }] : []),
      ]
      const up = await Promise.all(
        Array.from({ length: spec.instances }, (_, i) => keepPod(ctx, `${name}-${i}`, { containers })),
      )
      return up.every(Boolean)
        ? { prune: true }
        : { waiting: 'for the instances', requeueAfter: '10s', prune: true }
    },
  })
