import { classifyError } from '../../failure/index.js'
import { ResctrlError } from '../errors.js'
import type { PodSandbox } from '../nri/handler.js'
import type { Problem } from './events.js'
import type { Groups } from './groups.js'
import { Pass } from './pass.js'
import type { PodRecord, PodStore } from './pod-store.js'

/** What one retry pass did. Pods are given by UID, and containers by id. */
export interface RetrySummary {
  /** The pods that got their group. */
  groupsCreated: string[]
  /** The pods that still have none, whether or not they were tried. */
  podsWaiting: string[]
  containersReconciled: string[]
  /** The control groups in which the kernel refused an RMID. The root's name is empty. */
  refusedIn: string[]
  /** What keeps a pod waiting or a container `Partial`, other than a lack of RMIDs. */
  problems: (Problem & ({ podUid: string } | { containerId: string }))[]
}

/**
 * A retry pass has met an error other than a lack of RMIDs. It has the kind and the message of the first.
 *
 * @example
 * if (error instanceof RetryError) console.log(error.kind, error.summary.problems)
 */
export class RetryError extends ResctrlError {
  /** What the pass did. It went on to its end. */
  readonly summary: RetrySummary

  constructor(first: ResctrlError, summary: RetrySummary) {
    super(first.kind, first.message, { cause: first })
    this.summary = summary
  }
}

export type PriorityOf = (pod: PodSandbox) => number | Promise<number>

export interface RetryDeps {
  store: PodStore
  groups: Groups
  priorityOf: PriorityOf | undefined
}

export const isWaiting = (pod: PodRecord): boolean => pod.attempted && pod.groups.size === 0

const isFault = (problem: Problem | undefined): problem is Problem =>
  problem !== undefined && problem.kind !== 'Capacity'

/** Offers RMIDs to the waiting pods, and then retries each `Partial` container. */
export async function retryPass(deps: RetryDeps): Promise<RetrySummary> {
  const { store, groups } = deps
  const pass = new Pass()
  const waiting = await byPriority([...store.pods.values()].filter(isWaiting), deps)
  const homeOf = waiting.length > 0 ? await groups.controlGroupFinder() : undefined
  for (const pod of waiting) {
    try {
      pod.preferredControlGroup = (await homeOf?.(pod)) ?? pod.preferredControlGroup
      if (pass.mayAsk(pod.preferredControlGroup)) await groups.withPodLock(pod.uid, () => groups.ensure(pod))
    } catch (error) {
      groups.report(pod, error)
      pass.fail(error)
      if (classifyError(error) === 'Capacity') pass.refused.add(pod.preferredControlGroup)
    }
  }
  const partial = [...store.containers.values()].filter(({ state }) => state === 'Partial')
  for (const container of partial) await groups.retry('Partial', container, pass)
  const uidsOf = (pods: PodRecord[]): string[] =>
    pods.filter((pod) => store.hasPod(pod)).map(({ uid }) => uid)
  const summary: RetrySummary = {
    groupsCreated: uidsOf(waiting.filter((pod) => !isWaiting(pod))),
    podsWaiting: uidsOf(waiting.filter(isWaiting)),
    containersReconciled: partial.filter(({ state }) => state === 'Reconciled').map(({ id }) => id),
    refusedIn: [...pass.refused],
    problems: [
      ...waiting
        .filter((pod) => isWaiting(pod) && store.hasPod(pod))
        .flatMap(({ uid, problem }) => (isFault(problem) ? { podUid: uid, ...problem } : [])),
      ...partial
        .filter((container) => container.state === 'Partial' && store.hasContainer(container))
        .flatMap(({ id, problem }) => (isFault(problem) ? { containerId: id, ...problem } : [])),
    ],
  }
  const [first] = pass.errors
  if (first) throw new RetryError(first, summary)
  return summary
}

/** Highest first, and otherwise in the order given. A pod whose priority cannot be learnt has 0 until it can. */
export async function byPriority(pods: PodRecord[], { priorityOf, groups }: RetryDeps): Promise<PodRecord[]> {
  if (!priorityOf) return pods
  await Promise.all(
    pods.map(async (pod) => {
      try {
        pod.priority ??= await priorityOf(pod.latest)
      } catch (error) {
        groups.reportUnknownPriority(error)
      }
    }),
  )
  return pods.toSorted((a, b) => (b.priority ?? 0) - (a.priority ?? 0))
}
