import { classifyError, readStartProblem, type Context } from '../../index.js'
import { Job, PersistentVolumeClaim, Pod } from '../../kube/kinds.js'
import { messageOf } from '../../observe/index.js'
import { isBeingSetUp } from '../../workloads/index.js'
import { currentAttempt } from '../decide/attempt.js'
import { checkTask } from '../decide/checks.js'
import type { RunState } from '../decide/conditions.js'
import { cancelRequested, hasEnded, isOwnedBy } from '../decide/job-state.js'
import { podSpecsOf } from '../decide/plan.js'
import { hasAgentStarted, isLive } from '../decide/pod-result.js'
import {
  isAboutToComplete,
  isHeldBySidecar,
  notStarted,
  pushFailed,
  pushFailure,
  pushing,
  pushJobFor,
  pushJobName,
  pushSuccess,
  type Pushing,
  type PushStatus,
} from '../decide/push.js'
import type { Refusal, Wait } from '../decide/refusal.js'
import { pollMs } from '../decide/startup.js'
import { resolveTask, type Definitions } from '../decide/task.js'
import { claimOnlyForPush } from '../decide/workspace.js'
import { GivenSecrets } from '../logs/given-secrets.js'
import { Masker } from '../logs/masking.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'
import { podsOf, stopPods } from './observe.js'
import { withSecretVersions } from './submit.js'

type Ctx = Context<AgentRun>

/** Takes a push one step further. A push is safe to repeat, so a Job whose result is lost is simply made again. */
export async function advancePush(
  run: AgentRun,
  stored: PushStatus,
  definitions: Definitions,
  secrets: GivenSecrets,
  ctx: Ctx,
  settings: Settings,
): Promise<Pushing | Refusal | Wait> {
  const jobName = pushJobName(run)
  const job = (await ctx.child(Job, jobName)) ?? (await ctx.child(Job, jobName, { live: true }))
  const push = job ? { ...stored, jobName } : stored
  const state = (runState: RunState, recheckMs?: number): Pushing => ({
    is: 'pushing',
    runState,
    push,
    recheckMs,
  })
  if (run.spec.cancel) return cancelPush(run, push, job, ctx)

  if (!job) {
    const task = resolveTask(run, currentAttempt(run), definitions, settings)
    if (task.is === 'waiting') return task
    const refused = checkTask(task)
    if (refused) return refused
    try {
      await ctx.apply(Job, await withSecretVersions(pushJobFor(task, push, settings), secrets, ctx))
    } catch (error) {
      if (classifyError(error) !== 'Terminal') throw error
      return state(pushFailed(run, push, `Job ${jobName} could not be created: ${messageOf(error)}`))
    }
    return { ...state(pushing(push), pollMs), push: { ...push, jobName } }
  }

  const pods = (await podsOf(run, jobName, ctx, hasEnded(job))).filter((pod) => isOwnedBy(pod, job))
  if (isAboutToComplete(job, pods)) return state(pushing(push))
  const success = pushSuccess(run, push, pods)
  if (success) return success
  const failure = pushFailure(job, pods)
  if (failure && pods[0])
    failure.message = await masked(failure.message, pods[0], run, definitions, secrets, ctx, settings)
  if (failure?.final) return state(pushFailed(run, push, failure.message))
  if (hasEnded(job)) {
    // It has succeeded, but its pod was deleted before the commit was read.
    await ctx.delete(Job, job)
    return state(pushing(push), 1000)
  }

  for (const pod of pods.filter(isHeldBySidecar))
    await ctx.patch(Pod, pod, { spec: { activeDeadlineSeconds: 1 } })
  const pod = pods.find(isLive)
  const suspect = pod ?? (failure ? undefined : job)
  const problem = suspect && (await readStartProblem(ctx.client, suspect))
  if (problem) {
    const runState = notStarted(run, push, suspect, problem, settings, ctx.now())
    return state(runState, runState.phase === 'Running' ? pollMs : undefined)
  }
  const detail = failure && `trying again after: ${failure.message}`
  return state(pushing(push, detail), !pod || isBeingSetUp(pod) ? pollMs : undefined)
}

/**
 * A git server may quote the credentials that it refuses, or a secret that it has found in the work. That may be from any
 * step, also one whose pod is gone.
 */
async function masked(
  message: string,
  pod: Pod,
  run: AgentRun,
  definitions: Definitions,
  secrets: GivenSecrets,
  ctx: Ctx,
  settings: Settings,
): Promise<string> {
  const ofAgent = new GivenSecrets(run.metadata.namespace)
  const agentPod = (await podsOf(run, currentAttempt(run).jobName, ctx, false)).find(hasAgentStarted)
  const maskers = [
    await secrets.maskFor(ctx.client, pod),
    ...(agentPod ? [await ofAgent.maskFor(ctx.client, agentPod)] : []),
    await ofAgent.maskOfPresent(ctx.client, podSpecsOf(run, definitions, settings)),
  ]
  for (const masker of maskers) {
    if (!(masker instanceof Masker)) return `its message could not be masked: ${masker.because}`
    message = masker.mask(message)
  }
  return message
}

async function cancelPush(run: AgentRun, push: PushStatus, job: Job | undefined, ctx: Ctx): Promise<Pushing> {
  const jobName = pushJobName(run)
  const before = await podsOf(run, jobName, ctx, true)
  const success =
    job &&
    pushSuccess(
      run,
      push,
      before.filter((pod) => isOwnedBy(pod, job)),
    )
  if (success) return success
  if (job) {
    await ctx.saveStatus({ push })
    await ctx.delete(Job, job)
  }
  if ((await stopPods(run, jobName, ctx)).some(isLive)) {
    const message = `Waiting for the pods of Job ${jobName} to stop`
    return { is: 'pushing', push, runState: { phase: 'Running', reason: 'Stopping', message } }
  }
  const doubt = push.jobName ? ` during the push. Check whether the branch ${push.branch} has the work.` : ''
  const { reason, message } = cancelRequested
  return { is: 'pushing', push, runState: { phase: 'Cancelled', reason, message: message + doubt } }
}

/** A claim that only carried the work to the push must not use up storage for as long as the run is kept. */
export async function releaseClaim(run: AgentRun, ctx: Ctx): Promise<void> {
  const name = run.status?.phase === 'Succeeded' && claimOnlyForPush(run)
  if (name) await ctx.deleteChild(PersistentVolumeClaim, name)
}
