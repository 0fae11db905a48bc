import { defineController, type Controller } from '../../index.js'
import { Job } from '../../kube/kinds.js'
import { currentAttempt, jobNamesOf, wasObserved } from '../decide/attempt.js'
import { hasEnded, isOwnedBy } from '../decide/job-state.js'
import { childSelector } from '../decide/names.js'
import { AgentRun, isFinished } from '../resources/run.js'
import type { Settings } from '../settings.js'

const [shortestTtl, longestTtl] = [30, 7 * 86_400]

/**
 * Sets a Job's TTL only once its result is stored in the run, so that Kubernetes cannot delete the Job first.
 * It reconciles Jobs and not runs, so it does no work for the many finished runs whose Jobs are gone.
 */
export const jobExpiryController = ({ jobTtlSeconds, conflictRetry }: Settings): Controller =>
  defineController(Job, {
    name: 'agentrun-job',
    selector: childSelector,
    watches: [AgentRun],
    verbs: ['delete'],
    conflictRetry,
    async reconcile(job, ctx) {
      const owner = job.metadata.ownerReferences?.find(({ kind }) => kind === AgentRun.kind)
      const run = owner && (await ctx.get(AgentRun, owner.name))
      if (!run || !isOwnedBy(job, run)) return
      const { name } = job.metadata
      // A create that was in flight when the run was cancelled can still succeed afterwards.
      if (isFinished(run) && !hasEnded(job) && !wasObserved(run, name)) return ctx.delete(Job, job)

      const recorded = isFinished(run) || (jobNamesOf(run).has(name) && currentAttempt(run).jobName !== name)
      const seconds = run.spec.runtime.config?.ttlSecondsAfterFinished ?? jobTtlSeconds
      if (!recorded || seconds === 0 || job.spec?.ttlSecondsAfterFinished !== undefined) return
      const ttlSecondsAfterFinished = Math.min(Math.max(seconds, shortestTtl), longestTtl)
      await ctx.patch(Job, job, { spec: { ttlSecondsAfterFinished } })
    },
  })
