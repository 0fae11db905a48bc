// The only code of the validator that calls the API server. The decisions are pure functions in ../decide.
import {
  ApiError,
  readStartProblem,
  type Context,
  type Kind,
  type KubeObject,
  type Result,
} from '../../index.js'
import { ConfigMap, Pod } from '../../kube/kinds.js'
import { startProblemOf, type StartProblem } from '../../workloads/index.js'
import { wantsRerun } from '../decide/conditions.js'
import { buildProgress, failedStepOf, type BuildDetails } from '../decide/build-progress.js'
import { metadataFor, nameFor, selectorFor } from '../manifests/children.js'
import { filesOfEarlierRelease } from '../manifests/earlier-releases.js'
import { pipelineRun, repositoryOf } from '../manifests/pipeline-run.js'
import { commitsOf, hasReport, isOver, podProgress } from '../decide/pod-progress.js'
import type { Progress } from '../decide/progress.js'
import { NotebookValidationJob, type Job } from '../resources/resource.js'
import type { Settings } from '../settings.js'
import type { BuildConfig } from '../resources/spec.js'
import { hasFinished, PipelineRun, succeededOf, TaskRun } from '../resources/tekton.js'
import {
  awaitTekton,
  begin,
  statusForProgress,
  isFinal,
  checkSpec,
  startValidation,
  finishedResult,
  timeToLive,
} from '../decide/transitions.js'
import { runnerContainer } from '../runner/report.js'
import { validationPod } from '../manifests/validation-pod.js'

export interface ReconcileDeps {
  settings: Settings
  podFiles: Record<string, string>
}

/** A pod or a build, of any attempt. */
interface Work {
  kind: Kind
  object: KubeObject
  finished: boolean
}

type Ctx = Context<Job>

/** A pod that starts within this time costs no request for its Events. */
const usualStartMs = 10_000

export async function reconcile(job: Job, ctx: Ctx, deps: ReconcileDeps): Promise<Result<Job>> {
  if (isFinal(job.status)) return afterFinish(job, ctx)
  const step = await nextStep(job, ctx, deps)
  if (!step.status || !isFinal(step.status)) return step
  // Deleting an unfinished pod or build loses its state, so the final status is stored first.
  if ((await unfinishedWork(job, ctx)).length > 0) await ctx.saveStatus(step.status)
  await cleanUp(job, ctx)
  const { phase, message = '' } = step.status
  ctx.event(`Validation${phase}`, message, { type: phase === 'Failed' ? 'Warning' : 'Normal' })
  return { ...step, requeueAfter: timeToLive(job, step.status, ctx.now()) }
}

async function afterFinish(job: Job, ctx: Ctx): Promise<Result<Job>> {
  if (wantsRerun(job)) {
    for (const { kind, object } of await workOf(job, ctx)) await ctx.delete(kind, object)
    return begin(job, ctx.now())
  }
  const left = timeToLive(job, job.status, ctx.now())
  if (left === 0) await ctx.delete(NotebookValidationJob, job)
  else await cleanUp(job, ctx)
  return { ...finishedResult(job), requeueAfter: left || undefined }
}

async function nextStep(job: Job, ctx: Ctx, deps: ReconcileDeps): Promise<Result<Job>> {
  const { phase, attempt } = job.status ?? {}
  const { buildConfig } = job.spec.podConfig
  if (attempt?.generation !== job.metadata.generation) {
    await stopWork(job, ctx)
    return begin(job, ctx.now())
  }
  if (phase === 'BuildComplete') return startValidation(job)
  if (phase === 'ValidationRunning') return validate(job, ctx, deps)
  if (phase !== 'Building' || !buildConfig) return checkSpec(job, deps.settings, ctx.now())
  if (!ctx.isServed(PipelineRun)) return awaitTekton(job, buildConfig.timeout, ctx.now())
  return build(job, ctx, buildConfig, deps)
}

async function build(job: Job, ctx: Ctx, config: BuildConfig, deps: ReconcileDeps): Promise<Result<Job>> {
  const name = nameFor('build', job)
  await applyRunnerFiles(job, ctx, name, deps)
  const run = await ctx.createOnce(PipelineRun, pipelineRun(job, config, deps.settings))
  const details = run ? await inspectBuild(job, run, ctx) : {}
  const progress = buildProgress(name, run, details, repositoryOf(job, config, deps.settings))
  if (run && progress.state === 'lost' && progress.discard) await ctx.delete(PipelineRun, run)
  if (job.status?.attempt?.blockedSince) await deleteEarlierBuilds(job, name, ctx)
  return applyProgress(job, ctx, progress, config.timeout)
}

/** An outage leaves a failed build each minute, whose pod may still start once the outage is over. */
async function deleteEarlierBuilds(job: Job, current: string, ctx: Ctx): Promise<void> {
  for (const run of await ctx.list(PipelineRun, { selector: selectorFor('build', job) }))
    if (run.metadata.name !== current) await ctx.delete(PipelineRun, run)
}

async function inspectBuild(job: Job, run: PipelineRun, ctx: Ctx): Promise<BuildDetails> {
  const state = succeededOf(run)?.status
  const taskName = run.status?.childReferences?.[0]?.name
  if (!taskName || state === 'True') return {}
  // The cache may not have the task's last status yet.
  const task = await ctx.get(TaskRun, taskName, { live: state === 'False' })
  const podName = task?.status?.podName
  if (!podName || succeededOf(task)?.reason === 'Running') return { task }
  const container = state === 'False' ? failedStepOf(task)?.container : undefined
  // The log comes first, so that a pod which goes meanwhile is not taken for one that failed in silence.
  const log = container && (await tailLog(ctx, podName, container))
  const pod = await ctx.get(Pod, podName, { live: true })
  return { task, log, pod, problem: pod && (await problemOf(job, pod, ctx)) }
}

async function validate(job: Job, ctx: Ctx, deps: ReconcileDeps): Promise<Result<Job>> {
  const name = nameFor('validation', job)
  await applyRunnerFiles(job, ctx, name, deps)
  const pod = await ctx.createOnce(Pod, validationPod(job, deps.settings))
  const log = pod && hasReport(pod) ? await tailLog(ctx, name, runnerContainer) : ''
  const { timeout } = job.spec
  const progress = podProgress(name, pod, log, timeout, pod && (await problemOf(job, pod, ctx)))
  return applyProgress({ ...job, status: { ...job.status, ...commitsOf(pod) } }, ctx, progress, timeout)
}

async function applyProgress(job: Job, ctx: Ctx, progress: Progress, timeout: string): Promise<Result<Job>> {
  if (progress.state === 'lost') await stopWork(job, ctx)
  return statusForProgress(job, progress, timeout, ctx.now())
}

async function problemOf(job: Job, pod: Pod, ctx: Ctx): Promise<StartProblem | undefined> {
  const isSlow = ctx.now() - Date.parse(job.status?.attempt?.startTime ?? '') >= usualStartMs
  return isSlow ? readStartProblem(ctx.client, pod) : startProblemOf(pod)
}

async function applyRunnerFiles(
  job: Job,
  ctx: Ctx,
  child: string,
  { podFiles }: ReconcileDeps,
): Promise<void> {
  const work = (await workOf(job, ctx)).find(({ object }) => object.metadata.name === child)
  const metadata = metadataFor('runner', job)
  // After an upgrade, new files would mix with those that a running pod has loaded.
  if (work && (work.finished || (await ctx.child(ConfigMap, metadata.name)))) return
  await ctx.apply(ConfigMap, { metadata, data: { ...podFiles, ...filesOfEarlierRelease(work?.object) } })
}

/** A log that no longer exists reads as empty. */
async function tailLog(ctx: Ctx, pod: string, container: string): Promise<string> {
  try {
    // The kubelet counts each 16 KiB of a long line as a line, and a report has up to 15 of those.
    return await ctx.client.logs(pod, { container, tailLines: 100, limitBytes: 2 ** 21 })
  } catch (error) {
    if (error instanceof ApiError && (error.code === 400 || error.code === 404)) return ''
    throw error
  }
}

async function workOf(job: Job, ctx: Ctx): Promise<Work[]> {
  const pods = await ctx.list(Pod, { selector: selectorFor('validation', job) })
  const runs = ctx.isServed(PipelineRun)
    ? await ctx.list(PipelineRun, { selector: selectorFor('build', job) })
    : []
  return [
    ...pods.map((object) => ({ kind: Pod, object, finished: isOver(object) })),
    ...runs.map((object) => ({ kind: PipelineRun, object, finished: hasFinished(object) })),
  ]
}

const unfinishedWork = async (job: Job, ctx: Ctx): Promise<Work[]> =>
  (await workOf(job, ctx)).filter(({ object, finished }) => !finished && !object.metadata.deletionTimestamp)

async function stopWork(job: Job, ctx: Ctx): Promise<void> {
  for (const { kind, object } of await unfinishedWork(job, ctx)) await ctx.delete(kind, object)
}

/** Deletes unfinished work and the runner's files. Finished pods and builds stay, for their logs. */
async function cleanUp(job: Job, ctx: Ctx): Promise<void> {
  await stopWork(job, ctx)
  for (const files of await ctx.list(ConfigMap, { selector: selectorFor('runner', job) }))
    await ctx.delete(ConfigMap, files)
}
