// Runs a head and workers, and tells clients in status.state whether they may submit work.
// Bug: the state is worked out even in a pass that failed, from the pods that it got to, so it is "ready" while workers cannot be made.
// After: https://github.com/ray-project/kuberay/pull/2622 (the details are my reading of a terse fix)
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
const RayCluster = defineResource({
  group: 'ray.example.com',
  version: 'v1',
  kind: 'RayCluster',
  rules: [shortName],
  spec: z.object({ image, workers: z.int().min(0).max(4) }),
  status: z.object({ state: z.enum(['pending', 'ready']) }),
})
export const apply = [
  {
    apiVersion: 'ray.example.com/v1',
    kind: 'RayCluster',
    metadata: { name: 'train' },
    spec: { image: 'ray:2', workers: 1 },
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
  defineController(RayCluster, {
    owns: [{ kind: Pod, prune: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const up = []
      let error
      try {
        for (let i = 0; i <= spec.workers; i++)
          up.push(
            await keepPod(ctx, `${name}-${i}`, {
              containers: [{ name: i ? 'worker' : 'head', image: spec.image }],
            }),
          )
      } catch (caught) {
        error = caught
      }
      const ready = up.length > 0 && up.every(Boolean) && !(repaired && error)
      await ctx.saveStatus({ state: ready ? 'ready' : 'pending' })
      if (error) throw error
      return ready ? { prune: true } : { waiting: 'for the pods', requeueAfter: '10s', prune: true }
    },
  })
