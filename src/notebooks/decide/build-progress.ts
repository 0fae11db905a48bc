import type { Pod } from '../../kube/kinds.js'
import { disruptionOf, lastLines, type StartProblem } from '../../workloads/index.js'
import { fetchStep } from '../manifests/pipeline-run.js'
import { cloneFailure, isImageRefused, startProgress, type Progress } from './progress.js'
import { succeededOf, type PipelineRun, type Step, type TaskRun } from '../resources/tekton.js'

/** What a PipelineRun does not say itself. */
export interface BuildDetails {
  task?: TaskRun
  /** The task's pod, and what keeps it from starting. They are read only while the task is not running. */
  pod?: Pod
  problem?: StartProblem
  /** The end of the failed step's log. */
  log?: string
}

const retriableReasons = ['PodEvicted', 'TaskRunImagePullFailed', 'PodCreationFailed', 'CreateRunFailed']
const quotaFix =
  "The quota wants resources on every container. Set buildConfig.resources for the steps, and a LimitRange or Tekton's default-container-resource-requirements for Tekton's own."
const networkError =
  /connection (refused|reset|timed out|broken)|i\/o timeout|handshake timeout|read timed out|unexpected EOF|no such host|name resolution|network is unreachable|no route to host|too ?many ?requests|50[0234] (internal server error|bad gateway|service unavailable|gateway time)/i

/** The first step that failed. Tekton gives the steps after it a bad exit code too. */
export const failedStepOf = (task: TaskRun | undefined): Step | undefined =>
  task?.status?.steps?.find(({ terminated }) => terminated?.exitCode)

/** What a PipelineRun says of the attempt. Its image is in `repository`. */
export function buildProgress(
  name: string,
  run: PipelineRun | undefined,
  details: BuildDetails,
  repository: string,
): Progress {
  if (!run || run.metadata.deletionTimestamp)
    return { state: 'lost', message: `Build ${name} was deleted before it ended.` }
  const condition = succeededOf(run)
  if (condition?.status === 'False') return failure(name, run, details)
  if (!condition) {
    const message = `Build ${name} is waiting for Tekton's controller.`
    return { state: 'waiting', reason: 'BuildPending', message, started: false }
  }
  if (condition.status !== 'True') return unfinished(name, details)

  const result = (wanted: string): string =>
    String(run.status?.results?.find((each) => each.name === wanted)?.value).trim()
  const [digest, commit] = [result('IMAGE_DIGEST'), result('COMMIT')]
  return /^sha256:[0-9a-f]{64}$/.test(digest) && /^[0-9a-f]{40,64}$/.test(commit)
    ? { state: 'built', imageReference: `${repository}@${digest}`, commit }
    : {
        state: 'failed',
        reason: 'BuildFailed',
        message: `Build ${name} ended, but named no image and commit.`,
      }
}

function unfinished(name: string, { task, pod, problem }: BuildDetails): Progress {
  if (!task) {
    // Tekton keeps trying, and puts the refusal in no status.
    const message = `Build ${name} waits for Tekton to create its TaskRun. If this lasts, a quota of TaskRuns may be full.`
    return { state: 'queued', reason: 'BuildPending', message }
  }
  const { status = 'Unknown', reason, message = '' } = succeededOf(task) ?? {}
  if (status !== 'Unknown') return { state: 'unchanged' }
  if (reason === 'ExceededResourceQuota')
    return {
      state: 'queued',
      reason: 'Capacity',
      message: `Build ${name} waits for quota: ${lastLines(message)}`,
    }
  if (reason === 'Running')
    return { state: 'waiting', reason: 'BuildRunning', message: `Build ${name} is running.`, started: true }
  return pod ? startProgress(`Build ${name}`, pod, problem) : { state: 'unchanged' }
}

function failure(name: string, run: PipelineRun, { task, pod, log = '' }: BuildDetails): Progress {
  const runReason = succeededOf(run)?.reason
  const { reason = 'Failed', message = '' } =
    (runReason === 'Failed' && succeededOf(task)) || succeededOf(run) || {}
  const summary = `Build ${name} failed (${reason}): ${lastLines(message)}`
  const failed = (text: string): Progress => ({ state: 'failed', reason: 'BuildFailed', message: text })
  if (reason.endsWith('Timeout')) return { state: 'timedOut' }
  if (/failed quota: .* must specify/.test(message)) return failed(`${summary}\n${quotaFix}`)
  if (isOutage(reason, message)) {
    const time = Date.parse(run.status?.completionTime ?? run.metadata.creationTimestamp)
    return {
      state: 'blocked',
      reason,
      message: `Build ${name} cannot start yet: ${lastLines(message)}`,
      time,
    }
  }
  if (retriableReasons.includes(reason)) return { state: 'lost', message: summary }
  if (runReason !== 'Failed' || /Validation|Config|Admission/.test(reason)) return failed(summary)

  const step = failedStepOf(task)
  if (reason === 'StepOOM' || step?.terminated?.reason === 'OOMKilled')
    return {
      state: 'lost',
      message: `Build ${name} ran out of memory. Raise buildConfig.resources.limits.memory.`,
    }
  const exitCode = step?.terminated?.exitCode
  // A step that was signalled exits with 255, as a RUN line may too, so only the pod can tell them apart.
  const disruption = pod && (!step || ranIn(pod, step)) ? disruptionOf(pod) : 'was deleted before it ended.'
  // Tekton may have made the pod again just before it saw the failure, and would leave that one running.
  if (disruption) return { state: 'lost', message: `The pod of build ${name} ${disruption}`, discard: true }
  if (!exitCode || exitCode === 137 || exitCode === 143) return { state: 'lost', message: summary }

  const subject = `Build ${name} failed in step ${step.name}`
  if (step.name === fetchStep) return cloneFailure(subject, exitCode, log)
  const output = lastLines(log)
  const stepMessage = `${subject}: ${output || `exit code ${exitCode}`}`
  return networkError.test(output) ? { state: 'lost', message: stepMessage } : failed(stepMessage)
}

/** Tekton gives up at once where the kubelet, or this runtime, would try again. */
const isOutage = (reason: string, message: string): boolean =>
  reason === 'TaskRunImagePullFailed'
    ? !isImageRefused(message) && !/invalid reference format|InvalidImageName/.test(message)
    : /Creat/.test(reason) && message.includes('failed calling webhook')

/** Whether this is the pod that ran the step, and not a later one of the same name. */
const ranIn = ({ status }: Pod, { container, terminated }: Step): boolean =>
  [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].some(
    ({ name, state }) =>
      name === container && state?.terminated && state.terminated.containerID === terminated?.containerID,
  )
