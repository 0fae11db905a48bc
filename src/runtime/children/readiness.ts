import { isOfKind, type KubeObject } from '../../kube/kind.js'
import { childStalled, type Standing } from '../../resource/conditions.js'
import { readinessOf } from '../../workloads/readiness.js'
import { ready, reconciling, sentence } from '../../workloads/standings.js'
import { decodeOrRaw } from '../cache/decode.js'
import type { Owned } from '../define/controller-types.js'
import type { ChildScope } from './scope.js'
import { waitsOf } from './waits.js'

/** The child that keeps its owner from being Ready. There is no `child` if it does not exist. */
export interface Unready {
  child?: KubeObject
  standing: Standing
}

/** A child's readiness by the function in its entry of `owns`, or else by `readinessOf`. */
export function readinessFor(owns: readonly Owned[], child: KubeObject): Standing {
  const entry = owns.find(({ kind, ready }) => ready && isOfKind(kind, child))
  if (typeof entry?.ready !== 'function' || child.metadata.deletionTimestamp) return readinessOf(child)
  const answer = entry.ready(decodeOrRaw(entry.kind, child))
  if (typeof answer === 'object' && answer) return answer
  return answer ? ready('Ready') : reconciling('NotReady', 'not ready yet')
}

/** The first of these children that is Stalled, or else the first that is not Ready. */
export function firstUnready(
  owns: readonly Owned[],
  children: readonly (KubeObject | undefined)[],
): Unready | undefined {
  const unready = children
    .map((child) => ({
      child,
      standing: child ? readinessFor(owns, child) : reconciling('Missing', 'A child does not exist yet'),
    }))
    .filter(({ standing }) => standing.state !== 'Ready')
  return unready.find(({ standing }) => standing.state === 'Stalled') ?? unready[0]
}

export const describeUnready = ({ child, standing }: Unready): string =>
  sentence(child && `${child.kind} ${child.metadata.name}`, standing.message || standing.reason)

/** The standing of an owner that waits for a child, with the deepest cause that is known. */
export async function standingWhileWaiting(scope: ChildScope, unready: Unready): Promise<Standing> {
  const trouble = await waitsOf(scope.deps).begin(scope, unready.child)
  const message = sentence(describeUnready(unready), trouble?.message)
  return unready.standing.state === 'Stalled'
    ? { state: 'Stalled', reason: childStalled, message }
    : { state: 'Reconciling', reason: trouble?.reason ?? 'WaitingForChild', message }
}
