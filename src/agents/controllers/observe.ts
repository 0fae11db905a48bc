import { checkedOutCommit } from '../../git/index.js'
import { readStartProblem, type Context } from '../../index.js'
import { Job, Pod } from '../../kube/kinds.js'
import type { Active, Ended } from '../decide/advance.js'
import { podSelectorOf, type Attempt } from '../decide/attempt.js'
import { finalVerdict, hasEnded, needsStopping, verdictOf, type Evidence } from '../decide/job-state.js'
import { withMaskedDetail, withoutTexts } from '../decide/masked-verdict.js'
import { cloneContainer } from '../decide/names.js'
import { isLive, lingers } from '../decide/pod-result.js'
import { progressOf, suspectOf } from '../decide/startup.js'
import type { GivenSecrets } from '../logs/given-secrets.js'
import { Masker } from '../logs/masking.js'
import type { Verdict } from '../resources/run-status.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'
import { keepLogs } from './logs.js'
import { releasePod } from './pod-release.js'

type Ctx = Context<AgentRun>

/** The state of an attempt that has been given its Job. Once it has a verdict, this keeps its log and stops it. */
export async function observeJob(
  run: AgentRun,
  attempt: Attempt,
  secrets: GivenSecrets,
  ctx: Ctx,
  settings: Settings,
): Promise<Active | Ended> {
  let evidence = await gather(run, attempt, ctx, false)
  let verdict = run.status?.stopping
  // A cache may lag, so a verdict rests on what the server says.
  if (verdict ?? verdictOf(evidence)) evidence = await gather(run, attempt, ctx, true)
  const { job, pods } = evidence
  for (const pod of pods) await secrets.settle(ctx.client, pod)
  const seen = {
    job,
    hasPod: pods.length > 0,
    commit: pods.map((pod) => checkedOutCommit(pod, cloneContainer)).findLast(Boolean),
  }

  if (job && !verdict && !verdictOf(evidence)) {
    // The Job replaces a failed pod only once its sidecar has stopped too.
    for (const pod of pods.filter(lingers)) await ctx.patch(Pod, pod, { spec: { activeDeadlineSeconds: 1 } })
    const suspect = suspectOf(run, job, pods, ctx.now())
    const progress = progressOf(
      run,
      job,
      pods,
      suspect && (await readStartProblem(ctx.client, suspect)),
      settings,
      ctx.now(),
    )
    if (!('outcome' in progress)) return { is: 'active', ...seen, ...progress }
    verdict = progress
  }
  return { ...seen, ...(await conclude(run, attempt, evidence, verdict, secrets, ctx, settings)) }
}

async function conclude(
  run: AgentRun,
  attempt: Attempt,
  found: Evidence,
  earlier: Verdict | undefined,
  secrets: GivenSecrets,
  ctx: Ctx,
  settings: Settings,
): Promise<Pick<Active, 'is' | 'reason' | 'message'> | Pick<Ended, 'is' | 'verdict'>> {
  const logs = await keepLogs(run, attempt, found.pods, secrets, ctx, settings)
  const last = found.pods.at(-1)
  const masker = last ? await secrets.maskFor(ctx.client, last) : new Masker([])
  const evidence = { ...found, logs, mask: masker instanceof Masker ? masker.mask : undefined }
  // What status holds has been masked.
  const shown = (verdict: Verdict): Verdict =>
    verdict === run.status?.stopping
      ? verdict
      : masker instanceof Masker
        ? withMaskedDetail(verdict, masker.mask)
        : withoutTexts(verdict, attempt, masker.because)
  const decided = earlier ?? verdictOf(evidence)
  if (!decided) throw new Error(`Job ${attempt.jobName} has no verdict`)
  const verdict = shown(finalVerdict(evidence, decided))
  if (!needsStopping(evidence) && !run.status?.stopping) return { is: 'ended', verdict }

  // Stopping destroys the evidence, and would look like a disruption, so the verdict is stored first.
  const isStillRunning = found.pods.some(isLive)
  if (!run.status?.stopping || !isStillRunning)
    await ctx.saveStatus({ stopping: isStillRunning && !decided.runner ? shown(decided) : verdict })
  if (found.job && (isStillRunning || !hasEnded(found.job))) await ctx.delete(Job, found.job)
  const left = await stopPods(run, attempt.jobName, ctx)
  // A pod that has stopped only now is read again, for its last words.
  if (isStillRunning || left.some(isLive))
    return {
      is: 'active',
      reason: 'Stopping',
      message: `Waiting for the pods of Job ${attempt.jobName} to stop`,
    }
  for (const pod of left) await releasePod(pod, ctx)
  return { is: 'ended', verdict }
}

async function gather(run: AgentRun, { jobName: name }: Attempt, ctx: Ctx, live: boolean): Promise<Evidence> {
  const cancelled = run.spec.cancel === true
  const job = await ctx.child(Job, name, { live: live && cancelled })
  const { runtimeRef } = run.status ?? {}
  const uid = job?.metadata.uid ?? (runtimeRef?.name === name ? runtimeRef.uid : undefined)
  // An earlier run of this name may have left pods. An orphaned one has no owner.
  const pods = (await podsOf(run, name, ctx, live)).filter(
    ({ metadata: { ownerReferences = [] } }) => !uid || ownerReferences.every((owner) => owner.uid === uid),
  )
  pods.sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp))
  return {
    name,
    job: job && (hasEnded(job) || !job.metadata.deletionTimestamp) ? job : undefined,
    pods,
    cancelled,
  }
}

/** Deletes a Job's live pods, which outlive the Job after an orphaning delete. Returns the pods that remain. */
export async function stopPods(run: AgentRun, jobName: string, ctx: Ctx): Promise<Pod[]> {
  const pods = await podsOf(run, jobName, ctx, true)
  const notYetDeleted = pods.filter((pod) => isLive(pod) && !pod.metadata.deletionTimestamp)
  for (const pod of notYetDeleted) await ctx.delete(Pod, pod)
  return notYetDeleted.length > 0 ? podsOf(run, jobName, ctx, true) : pods
}

export const podsOf = (run: AgentRun, jobName: string, ctx: Ctx, live: boolean): Promise<Pod[]> =>
  ctx.list(Pod, { live, selector: podSelectorOf(run, jobName), index: { name: 'job', value: jobName } })
