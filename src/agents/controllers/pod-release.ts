import { defineController, type Context, type Controller } from '../../index.js'
import { Pod } from '../../kube/kinds.js'
import { currentAttempt } from '../decide/attempt.js'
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
    async reconcile(pod, ctx) {
      const { finalizers, annotations, labels, deletionTimestamp } = pod.metadata
      if (!finalizers?.includes(podFinalizer) || (isLive(pod) && !deletionTimestamp)) return
      const name = annotations?.[runAnnotation] ?? ''
      const isNeededBy = (run: AgentRun | undefined): boolean =>
        run !== undefined &&
        !run.metadata.deletionTimestamp &&
        !isFinished(run) &&
        currentAttempt(run).jobName === labels?.[jobNameLabel]
      // The cache may not have the run's latest attempt yet, and then this pod would seem to be of an old one.
      const cached = await ctx.get(AgentRun, name)
      if (isNeededBy(cached)) return
      if ((cached && isFinished(cached)) || !isNeededBy(await ctx.get(AgentRun, name, { live: true })))
        await releasePod(pod, ctx)
    },
  })

export async function releasePod(pod: Pod, ctx: Pick<Context, 'patch'>): Promise<void> {
  await ctx.patch(Pod, pod, ({ metadata: { finalizers = [] } }) =>
    finalizers.includes(podFinalizer)
      ? { metadata: { finalizers: finalizers.filter((name) => name !== podFinalizer) } }
      : undefined,
  )
}
