import { defineController, type Context, type Controller } from '../../index.js'
import { Pod } from '../../kube/kinds.js'
import { isUnderWay } from '../decide/attempt.js'
import { childSelector, jobNameLabel, podFinalizer, runAnnotation } from '../decide/names.js'
import { isLive } from '../decide/pod-result.js'
import { AgentRun, isFinished } from '../resources/run.js'
import type { Settings } from '../settings.js'

/** Lets a pod go once its run no longer needs it. It reconciles pods, since one can outlast its Job and its run. */
export const podReleaseController = ({ conflictRetry }: Settings): Controller =>
  defineController(Pod, {
    name: 'agentrun-pod',
    selector: childSelector,
    watches: [AgentRun],
    conflictRetry,
    // A pod that has ended is released before its deletion, so that removing this controller leaves none stuck.
    async reconcile(pod, ctx) {
      const isHeld = pod.metadata.finalizers?.includes(podFinalizer)
      if (isHeld && !isLive(pod) && !(await isNeeded(pod, ctx))) await releasePod(pod, ctx)
    },
    finalizer: {
      name: podFinalizer,
      // The Job's template adds it.
      when: () => false,
      cleanup: async (pod, ctx) =>
        (await isNeeded(pod, ctx)) ? { waiting: 'for its run to read its result' } : {},
    },
  })

async function isNeeded(
  { metadata: { annotations, labels } }: Pod,
  ctx: Pick<Context, 'get'>,
): Promise<boolean> {
  const name = annotations?.[runAnnotation]
  if (!name) return false
  const isNeededBy = (run: AgentRun | undefined): boolean =>
    run !== undefined &&
    !run.metadata.deletionTimestamp &&
    isUnderWay(run, { jobName: labels?.[jobNameLabel] ?? '' })
  const cached = await ctx.get(AgentRun, name)
  if (cached && isFinished(cached)) return false
  // The cache may not have the run's latest attempt yet, and then this pod would seem to be of an old one.
  return isNeededBy(cached) || isNeededBy(await ctx.get(AgentRun, name, { live: true }))
}

export async function releasePod(pod: Pod, ctx: Pick<Context, 'patch'>): Promise<void> {
  await ctx.patch(Pod, pod, ({ metadata: { finalizers = [] } }) =>
    finalizers.includes(podFinalizer)
      ? { metadata: { finalizers: finalizers.filter((name) => name !== podFinalizer) } }
      : undefined,
  )
}
