// The push of a run's work. It has a Job of its own, which starts only once the agent's success is in the status. So
// the agent never shares a pod with it, and a push that must be tried again does not run the agent again.
import { checkoutFailure, push, pushedCommit } from '../../git/index.js'
import type { ManifestOf } from '../../index.js'
import type { Container, Job, Pod } from '../../kube/kinds.js'
import { jobFailureOf, type StartProblem } from '../../workloads/index.js'
import type { RunStatus } from '../resources/run-status.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'
import type { RunState } from './conditions.js'
import { hasEnded } from './job-state.js'
import { mergedResources, podSettingsOf } from './manifests.js'
import { childName, labelsFor } from './names.js'
import { describeProblem, isAboutQuota } from './startup.js'
import type { Task } from './task.js'
import { authorOf, checkoutFolder, claimNameOf, workspaceMount } from './workspace.js'

const pushContainer = 'git-push'
/** With the Job's own backoff, these outlast an outage of five minutes. */
const retries = 5
const podTimeoutSeconds = 3600

export type PushStatus = NonNullable<RunStatus['push']>

/** Where a push stands. */
export interface Pushing {
  is: 'pushing'
  runState: RunState
  push: PushStatus
  recheckMs?: number
}

export const pushJobName = (run: AgentRun): string => childName(run, 'push')

export const pushing = ({ branch }: PushStatus, detail?: string): RunState => ({
  phase: 'Running',
  reason: 'Pushing',
  message: [`Pushing to the branch ${branch}`, detail].filter(Boolean).join(': '),
})

/** The status with which a run's push begins, if it asks for one. */
export function firstPushStatus({ spec }: AgentRun, now: number): PushStatus | undefined {
  const branch = spec.workspace?.git?.push
  return branch === undefined ? undefined : { branch, startedAt: new Date(now).toISOString() }
}

export function pushJobFor(
  task: Task,
  { branch, startedAt }: PushStatus,
  settings: Settings,
): ManifestOf<typeof Job> {
  const { run, agent, config } = task
  const { git } = run.spec.workspace ?? {}
  const claimName = claimNameOf(run)
  if (!git || !claimName) throw new Error('The run has no repository to push from')
  const { initContainers, containers, volumes } = push(git, {
    name: pushContainer,
    workspace: workspaceMount,
    folder: checkoutFolder,
    branch,
    base: run.status?.workspace?.commit,
    remainder: {
      author: authorOf(run),
      message: `Add the changes of agent run ${run.metadata.name}`,
      time: new Date(startedAt),
    },
    image: settings.gitImage,
    runAsUser: settings.gitRunAsUser,
  })
  const resources = mergedResources(task, settings)
  const labels = labelsFor({ 'agent-run': run.metadata.name, agent: agent.metadata.name })
  return {
    metadata: { name: pushJobName(run), labels },
    spec: {
      backoffLimit: retries,
      podFailurePolicy: {
        rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }],
      },
      podReplacementPolicy: 'Failed',
      template: {
        metadata: { labels: { ...config.podLabels, ...labels }, annotations: config.podAnnotations },
        spec: {
          ...podSettingsOf(task, settings),
          restartPolicy: 'Never',
          automountServiceAccountToken: false,
          activeDeadlineSeconds: podTimeoutSeconds,
          initContainers: initContainers.map((reader) => ({ ...asAgent(reader, task), resources })),
          containers: containers.map((container) => ({ ...container, resources })),
          volumes: [{ name: workspaceMount.name, persistentVolumeClaim: { claimName } }, ...volumes],
        },
      },
    },
  }
}

/** The agent may have left files that only it can read. The container that reads them has no credentials. */
function asAgent(container: Container, { config: { podSecurityContext, securityContext } }: Task): Container {
  const { runAsUser, runAsNonRoot } = { ...podSecurityContext, ...securityContext }
  if (runAsUser) return { ...container, securityContext: { ...container.securityContext, runAsUser } }
  if (runAsNonRoot) return container
  return { ...container, securityContext: { ...securityContext, readOnlyRootFilesystem: undefined } }
}

/** A finished run's Job is deleted if it is still active, and the push's log with it. So the run waits for the Job. */
export const isAboutToComplete = (job: Job, pods: readonly Pod[]): boolean =>
  !hasEnded(job) &&
  pods.some(
    (pod) => pushedCommit(pod, pushContainer) && pod.status?.phase !== 'Failed' && !isHeldBySidecar(pod),
  )

/** The run's end, once a pod has reported the commit. */
export function pushSuccess(run: AgentRun, status: PushStatus, pods: readonly Pod[]): Pushing | undefined {
  const commit = pods.map((pod) => pushedCommit(pod, pushContainer)).find(Boolean)
  if (!commit) return undefined
  const hasChanged = commit !== run.status?.workspace?.commit
  const message = hasChanged
    ? `Pushed ${commit} to the branch ${status.branch}`
    : 'The agent succeeded and changed nothing, so nothing was pushed'
  return {
    is: 'pushing',
    runState: { phase: 'Succeeded', reason: 'Completed', message },
    push: hasChanged ? { ...status, commit } : status,
  }
}

/** Why the latest try has failed, if one has, and whether it was the last. */
export function pushFailure(job: Job, pods: readonly Pod[]): { message: string; final: boolean } | undefined {
  const ends = pods
    .toSorted((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp))
    .flatMap(({ status }) => [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])])
    .flatMap(({ name, state }) => (name.startsWith(pushContainer) && state?.terminated) || [])
  const last = ends.findLast(({ exitCode }) => exitCode !== 0)
  const failure = last && checkoutFailure(last.exitCode, last.message)
  const ofJob = jobFailureOf(job)
  if (ofJob) return { message: (failure ?? ofJob).message, final: true }
  if (pods.some(({ status }) => status?.phase === 'Succeeded'))
    return { message: 'Its pod reported no commit.', final: true }
  return failure
}

/** Whether the push has ended in this pod, and only an injected sidecar keeps the Job from trying again. */
export function isHeldBySidecar({ status }: Pod): boolean {
  const { containerStatuses = [] } = status ?? {}
  return (
    containerStatuses.some(({ name, state }) => name === pushContainer && state?.terminated) &&
    containerStatuses.some(({ state }) => state?.running)
  )
}

/** The state of a push whose Job or pod cannot start. As for the agent, only a wait for quota has no limit. */
export function notStarted(
  run: AgentRun,
  status: PushStatus,
  { metadata }: Job | Pod,
  problem: StartProblem,
  { startTimeoutSeconds }: Settings,
  now: number,
): RunState {
  const cause = describeProblem(problem)
  const seconds = run.spec.runtime.config?.startTimeoutSeconds ?? startTimeoutSeconds
  const isLate = seconds > 0 && now - Date.parse(metadata.creationTimestamp) >= seconds * 1000
  return isLate && !isAboutQuota(cause)
    ? pushFailed(run, status, `Job ${pushJobName(run)} did not start within ${seconds} s: ${cause}`)
    : pushing(status, cause)
}

export const pushFailed = (run: AgentRun, { branch }: PushStatus, cause: string): RunState => ({
  phase: 'Failed',
  reason: 'PushFailed',
  message: `The push to the branch ${branch} failed: ${cause}\nThe work is kept in the claim ${claimNameOf(run)}. To push it, run: evenkeel agent run --resume ${run.metadata.name} --push BRANCH`,
})
