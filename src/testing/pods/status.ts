import type { Container, ContainerStatus, Pod } from '../../kube/kinds.js'
import { UsageError } from '../../observe/index.js'
import type { ContainerOutcome, PodOutcome } from './outcome.js'

export type PodStatus = NonNullable<Pod['status']>

/** An outcome from a script, or the pod's deletion. `kill` ends a pod that has outlasted its grace period. */
export type FinalOutcome = Omit<PodOutcome, 'ends'> & { ends?: PodOutcome['ends'] | 'deletion' | 'kill' }

interface Times {
  startedAt: string
  now: string
}

/** What the kubelet knows of a pod beside its outcome. */
interface Health {
  /** How often each container has been started again for a new image. */
  restarted: ReadonlyMap<string, number>
  /** Whether the readiness probes pass. */
  isReady: boolean
}

const kills = {
  eviction: { exitCode: 137, reason: 'Evicted', message: 'The node was low on resource: memory.' },
  deadline: {
    exitCode: 137,
    reason: 'DeadlineExceeded',
    message: 'Pod was active on the node longer than the specified deadline',
  },
  deletion: { exitCode: 143, reason: undefined, message: undefined },
  kill: { exitCode: 137, reason: undefined, message: undefined },
}

export function outcomeFor(pod: Pod, outcome: FinalOutcome, container: string): ContainerOutcome {
  return outcome.containers?.[container] ?? (container === pod.spec?.containers[0]?.name ? outcome : {})
}

export function checkOutcome(pod: Pod, outcome: PodOutcome): void {
  const { containers = [], initContainers = [] } = pod.spec ?? {}
  const names = [...initContainers, ...containers].map(({ name }) => name)
  const unknownName = Object.keys(outcome.containers ?? {}).find((name) => !names.includes(name))
  if (unknownName)
    throw new UsageError(
      `Pod ${pod.metadata.name} has no container "${unknownName}". It has ${names.join(', ')}.`,
    )
  if (!['exit', 'eviction', 'deadline', 'never'].includes(outcome.ends ?? 'exit'))
    throw new UsageError(`A pod cannot end by "${outcome.ends}". Use exit, eviction, deadline or never.`)
}

/** Whether the pod gets as far as running. */
export const startsUp = (pod: Pod, outcome: PodOutcome): boolean =>
  outcome.waiting === undefined &&
  !pod.spec?.initContainers?.some(({ name }) => outcomeFor(pod, outcome, name).exitCode)

/** The status that a kubelet would report for a pod with this outcome. */
export function statusOf(
  pod: Pod,
  outcome: FinalOutcome,
  times: Times,
  { restarted, isReady }: Health,
): PodStatus {
  const { containers = [], initContainers = [], restartPolicy } = pod.spec ?? {}
  const { ends = 'exit' } = outcome
  const kill = ends === 'exit' || ends === 'never' ? undefined : kills[ends]
  let blocked = outcome.waiting !== undefined
  const exitCodes: number[] = []

  function run(container: Container, isInit: boolean): ContainerStatus {
    const { name, image = '' } = container
    const restartCount = restarted.get(name) ?? 0
    const containerID = blocked ? undefined : `scripted://${pod.metadata.uid}-${name}-${restartCount}`
    const base = { name, image, imageID: '', containerID, restartCount, ready: false, started: false }
    if (blocked)
      return {
        ...base,
        state: {
          waiting: {
            reason: outcome.waiting ?? 'PodInitializing',
            message: outcome.waiting && outcome.message,
          },
        },
      }
    const runsBeforeMain = isInit && container.restartPolicy !== 'Always'
    if (ends === 'never' && !runsBeforeMain)
      return { ...base, ready: isReady, started: true, state: { running: { startedAt: times.startedAt } } }

    const terminated = termination(
      outcomeFor(pod, outcome, name),
      runsBeforeMain ? 0 : (kill?.exitCode ?? 0),
      times,
    )
    const failed = terminated.exitCode !== 0
    if (runsBeforeMain && failed) blocked = true
    const restarts = !kill && (failed ? restartPolicy !== 'Never' : restartPolicy === 'Always' && !isInit)
    if (restarts)
      return {
        ...base,
        restartCount: restartCount + 1,
        lastState: { terminated },
        state: { waiting: { reason: 'CrashLoopBackOff' } },
      }
    if (runsBeforeMain || !isInit) exitCodes.push(terminated.exitCode)
    return { ...base, ready: runsBeforeMain && !failed, state: { terminated } }
  }

  const initContainerStatuses = initContainers.map((container) => run(container, true))
  const containerStatuses = containers.map((container) => run(container, false))
  const failed = exitCodes.some((code) => code !== 0)
  const allEnded = containerStatuses.every(({ state }) => state?.terminated)
  const phase =
    kill || (failed && (blocked || allEnded))
      ? 'Failed'
      : blocked
        ? 'Pending'
        : allEnded
          ? 'Succeeded'
          : 'Running'

  const condition = (type: string, holds: boolean, reason?: string) => ({
    type,
    status: holds ? 'True' : 'False',
    reason,
    lastTransitionTime: times.now,
  })
  const ready = containerStatuses.every((status) => status.ready)
  const conditions = [
    condition('Initialized', !blocked || initContainers.length === 0),
    condition('ContainersReady', ready),
    condition('Ready', ready),
    ...(ends === 'eviction' ? [condition('DisruptionTarget', true, 'TerminationByKubelet')] : []),
  ]
  const { reason, message } = kill ?? {}
  return {
    phase,
    reason,
    message,
    startTime: times.startedAt,
    conditions,
    initContainerStatuses,
    containerStatuses,
  }
}

function termination(outcome: ContainerOutcome, defaultCode: number, { startedAt, now }: Times) {
  const { exitCode = defaultCode, reason = exitCode === 0 ? 'Completed' : 'Error' } = outcome
  const message = outcome.message && Buffer.from(outcome.message).subarray(-4096).toString()
  return { exitCode, reason, message, startedAt, finishedAt: now }
}
