import { checkedOutCommit } from '../../git/index.js'
import type { ContainerStatus, Pod } from '../../kube/kinds.js'
import {
  disruptionOf,
  hasPodEnded,
  lastLines,
  missingCommandOf,
  startProblemOf,
} from '../../workloads/index.js'
import { cloneFailure, startProgress, type Progress } from './progress.js'
import { findReport, runnerOf, type NotebookReport } from '../runner/report.js'
import { cloneContainers } from '../manifests/validation-pod.js'

type Termination = NonNullable<NonNullable<ContainerStatus['state']>['terminated']>

const cloneOf = (pod: Pod, container: string): ContainerStatus | undefined =>
  pod.status?.initContainerStatuses?.find(({ name }) => name === container)

/** By name, since a mesh's sidecar is an init container too, and may crash and come back. */
const clonesOf = (pod: Pod): ContainerStatus[] =>
  Object.values(cloneContainers).flatMap((name) => cloneOf(pod, name) ?? [])

const failedCloneOf = (pod: Pod): ContainerStatus | undefined =>
  clonesOf(pod).find(({ state }) => state?.terminated?.exitCode)

/** The commits that the pod has checked out so far. */
export function commitsOf(pod: Pod | undefined): { commit?: string; goldenCommit?: string } {
  const [commit, goldenCommit] = [cloneContainers.notebook, cloneContainers.golden].map(
    (name) => pod && checkedOutCommit(pod, name),
  )
  return { commit, goldenCommit }
}

/** Whether none of our containers will run again. The pod's phase takes some seconds longer to say so. */
export const isOver = (pod: Pod): boolean =>
  hasPodEnded(pod) || runnerOf(pod)?.state?.terminated !== undefined || failedCloneOf(pod) !== undefined

/** Whether the pod's log should end in a report that is worth reading. */
export const hasReport = (pod: Pod): boolean =>
  !disruptionOf(pod) && (runnerOf(pod)?.state?.terminated?.message?.startsWith('sha256:') ?? false)

/** What a validation pod, and its log if it has a report, say of the attempt. */
export function podProgress(
  name: string,
  pod: Pod | undefined,
  log: string,
  timeout: string,
  problem = pod && startProblemOf(pod),
): Progress {
  const lost = (what: string): Progress => ({ state: 'lost', message: `Pod ${name} ${what}` })
  if (!pod) return lost('was deleted before it gave a result.')
  const disruption = disruptionOf(pod)
  if (disruption) return lost(disruption)

  const termination = runnerOf(pod)?.state?.terminated
  const report = findReport(log, termination?.message)
  if (report?.outcome === 'passed' && termination?.exitCode === 0) return { state: 'passed', report }
  if (termination?.reason === 'OOMKilled')
    return lost('ran out of memory. Raise podConfig.resources.limits.memory.')
  if (pod.status?.reason === 'DeadlineExceeded' && !hasConclusiveFailure(report))
    return timedOut(timeout, report)
  if (report && report.outcome !== 'passed' && report.reason !== 'Interrupted')
    return { state: 'failed', reason: report.reason, message: report.message, report }

  const missing = missingProgram(name, pod)
  if (missing) return missing
  // If the runner was interrupted, wait for the pod to end, because only its status says why.
  if (termination && (!report || hasPodEnded(pod))) return withoutResult(name, termination)
  const failedClone = failedCloneOf(pod)
  if (failedClone?.state?.terminated) {
    const { exitCode, message = '' } = failedClone.state.terminated
    return cloneFailure(`Pod ${name} failed in ${failedClone.name}`, exitCode, message)
  }
  if (hasPodEnded(pod))
    return lost(`ended before the notebook ran: ${pod.status?.message ?? pod.status?.reason}`)
  if (pod.status?.phase !== 'Running') return startProgress(`Pod ${name}`, pod, problem)
  return {
    state: 'waiting',
    reason: 'PodRunning',
    message: `Pod ${name} is running the notebook.`,
    started: true,
  }
}

const hasConclusiveFailure = (report: NotebookReport | undefined): boolean =>
  report?.outcome === 'failed' && report.reason !== 'Interrupted'

function timedOut(timeout: string, report: NotebookReport | undefined): Progress {
  const cell = report?.results.find(({ status }) => status === 'Failure')
  const where = cell ? ` Cell ${cell.cellIndex} was still running.` : ''
  const message = `The notebook did not finish within its timeout of ${timeout}.${where}`
  return { state: 'failed', reason: 'ExecutionTimeout', message, report }
}

function missingProgram(name: string, pod: Pod): Progress | undefined {
  const noShell = clonesOf(pod).map(missingCommandOf).find(Boolean)
  if (noShell) {
    const message = `Pod ${name} cannot clone. Set GIT_INIT_IMAGE to an image with git and sh. ${lastLines(noShell)}`
    return { state: 'failed', reason: 'CloneFailed', message }
  }
  const runner = runnerOf(pod)
  const { exitCode, message = '' } = runner?.state?.terminated ?? {}
  // A wrapper script in place of python3 says the same by its exit code.
  const noPython = exitCode === 126 || exitCode === 127 ? message : runner && missingCommandOf(runner)
  if (noPython === undefined) return undefined
  const fix = 'Use an image that has python3 on its PATH.'
  return {
    state: 'failed',
    reason: 'RunnerMissing',
    message: `Pod ${name} cannot start Python. ${fix} ${lastLines(noPython)}`,
  }
}

function withoutResult(name: string, { exitCode, message = '' }: Termination): Progress {
  const output = message.startsWith('sha256:') ? '' : lastLines(message)
  const what = `Pod ${name} exited with code ${exitCode}, but its result cannot be read. ${output}`
  return { state: 'lost', message: what.trim() }
}
