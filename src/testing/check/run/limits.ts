// When a run gives up on a controller, or on Kubernetes.
import { Divergence, problem } from '../scenario/problem.js'
import type { Run } from './run.js'

const maxWritesPerTarget = 100
const maxWrites = 2000

// The garbage collector can take 30 s to learn of a kind, and a Job waits 10 s and then 20 s after a failed pod.
export const kubernetesTimeoutMs = (isBrief: boolean): number => (isBrief ? 4000 : 35_000)

/** How many retries in a row may change nothing. */
export const maxRetriesOf = ({ supervisor }: Run, isBrief: boolean): number =>
  isBrief
    ? 2
    : 10 + Math.max(0, ...supervisor.controllers.map(({ options }) => options.retry?.delays?.length ?? 0))

export function refuseEndlessWriting({ traffic }: Run): void {
  const writes = traffic.writes.filter(({ call }) => !call)
  const latest = writes.at(-1)?.target
  const repeats = writes.filter(({ target }) => target === latest).length
  if (repeats <= maxWritesPerTarget && writes.length <= maxWrites) return
  const what =
    repeats > maxWritesPerTarget ? `${latest} more than ${maxWritesPerTarget}` : `more than ${maxWrites}`
  throw new Divergence([problem('endless-writing', `The controller wrote ${what} times in one step`)])
}

export function neverSettles(after: string, isReconciling: boolean): Divergence {
  const what = isReconciling
    ? 'a reconcile is still running'
    : 'things still change, or a step of yours has not returned'
  return new Divergence([problem('stuck', `After ${after}, ${what}`)])
}
