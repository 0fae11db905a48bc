import { isOfKind, type KubeObject } from '../../kube/kind.js'
import { childStalled, type Standing } from '../../resource/conditions.js'
import { causeOf } from '../../workloads/causes.js'
import { countOldPods, isPodOwner, mayHideOldPods, type PodOwner } from '../../workloads/pod-owners.js'
import { isCustom, readinessOf, readinessWithoutSubresource } from '../../workloads/readiness.js'
import { withCause } from '../../workloads/refusals.js'
import { withOldPods, withoutReplicaFailure } from '../../workloads/rollouts.js'
import { notObserved, ready, reconciling, sentence } from '../../workloads/standings.js'
import { decodeOrRaw } from '../cache/decode.js'
import type { Owned } from '../define/controller-types.js'
import type { ChildScope } from './scope.js'
import { hasStatusSubresource } from './status-subresource.js'
import { waitsOf } from './waits.js'
import { readOldPods, readRevision } from './workload-reads.js'

/** The child that keeps its owner from being Ready. There is no `child` if it does not exist. */
export interface Unready {
  child?: KubeObject
  standing: Standing
}

interface Explained {
  standing: Standing
  cause?: Standing
}

/** For the rare wait whose end no watch would show. */
const lookAgainMs = 5000

function ruleFor(owns: readonly Owned[], child: KubeObject): (() => Standing) | undefined {
  const { kind, ready: rule } = owns.find((entry) => entry.ready && isOfKind(entry.kind, child)) ?? {}
  if (!kind || typeof rule !== 'function' || child.metadata.deletionTimestamp) return undefined
  return () => {
    const answer = rule(decodeOrRaw(kind, child))
    if (typeof answer === 'object' && answer) return answer
    return answer ? ready('Ready') : reconciling('NotReady', 'not ready yet')
  }
}

/** What a child itself shows: by the function in its entry of `owns`, or else by `readinessOf`. */
export const readinessFor = (owns: readonly Owned[], child: KubeObject): Standing =>
  ruleFor(owns, child)?.() ?? readinessOf(child)

/** The first of these children that is Stalled, or else the first that is not Ready. */
export async function firstUnready(
  scope: ChildScope,
  children: readonly (KubeObject | undefined)[],
): Promise<Unready | undefined> {
  const unready: Unready[] = []
  for (const child of children) {
    const standing = child
      ? (ruleFor(scope.deps.config.owns, child)?.() ?? (await readinessInCluster(scope, child)))
      : reconciling('Missing', 'A child does not exist yet')
    if (standing.state !== 'Ready') unready.push({ child, standing })
  }
  return unready.find(({ standing }) => standing.state === 'Stalled') ?? unready[0]
}

/** As `readinessOf`, with what the object alone cannot show. */
async function readinessInCluster(scope: ChildScope, child: KubeObject): Promise<Standing> {
  const standing = readinessOf(child)
  if (standing.state === 'Ready')
    return mayHideOldPods(child) ? withOldPods(await followOldPods(scope, child)) : standing
  if (!isCustom(child)) return standing
  const otherwise = readinessWithoutSubresource(child)
  if (otherwise.reason === standing.reason) return standing
  const hasSubresource = await hasStatusSubresource(scope, child)
  if (hasSubresource === undefined) scope.deps.queue.defer(scope.reconciled.key, lookAgainMs)
  return hasSubresource === false ? otherwise : standing
}

/** The server gives the count, since a watch may lag behind the workload's status. The watch tells when it changes. */
async function followOldPods(scope: ChildScope, workload: PodOwner): Promise<number> {
  const count = await readOldPods(scope, workload)
  if (count === 0) return 0
  const watched = await waitsOf(scope.deps).ask(scope, workload, 'old pods', ({ pods }) =>
    countOldPods(workload, pods),
  )
  if (watched?.answer) return count
  // They may have gone before the watch began.
  const left = watched ? await readOldPods(scope, workload) : count
  if (left > 0) scope.deps.queue.defer(scope.reconciled.key, lookAgainMs)
  return left
}

export const describeUnready = ({ child, standing }: Unready): string =>
  sentence(child && `${child.kind} ${child.metadata.name}`, standing.message || standing.reason)

/** The standing of an owner that waits for a child, with the deepest cause that is known. */
export async function standingWhileWaiting(scope: ChildScope, unready: Unready): Promise<Standing> {
  const { child } = unready
  waitsOf(scope.deps).begin(scope)
  const { standing, cause }: Explained =
    child && isPodOwner(child) ? await explain(scope, child, unready.standing) : unready
  const { state, message } = withCause({ ...standing, message: describeUnready({ child, standing }) }, cause)
  return state === 'Stalled'
    ? { state, reason: childStalled, message }
    : { state: 'Reconciling', reason: cause?.reason ?? 'WaitingForChild', message }
}

/** Splits a workload's standing from its cause, of which the pods and the Events know more than its status. */
async function explain(scope: ChildScope, workload: PodOwner, standing: Standing): Promise<Explained> {
  if (!workload.spec?.selector || workload.metadata.deletionTimestamp) return { standing }
  // Until its controller has seen the spec, all that there is to see is about an earlier one.
  if (readinessOf(workload) === notObserved) return { standing }
  const revision = await readRevision(scope, workload)
  const watched = await waitsOf(scope.deps).ask(scope, workload, 'cause', (view) =>
    causeOf(workload, view, revision),
  )
  if (!watched) return { standing }
  const bare = ruleFor(scope.deps.config.owns, workload)
    ? standing
    : readinessOf(withoutReplicaFailure(workload))
  return { standing: bare.state === 'Ready' ? standing : bare, cause: watched.answer }
}
