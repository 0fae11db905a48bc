import { TerminalError } from '../../failure/errors.js'
import { isOfKind, type KubeObject } from '../../kube/kind.js'
import { describeUnready, firstUnready, standingWhileWaiting } from '../children/readiness.js'
import type { Feature } from './feature.js'
import { isFinished, keepAttempts } from './outcome.js'
import { circumstancesOf, type Reconciliation } from './reconciliation.js'
import { EarlyReturn } from './user-call.js'

/** `ctx.ready`. The user's code may catch its error, so it also gives `use` a feature that keeps the owner from Ready. */
export function stopUnlessReady(
  { deps }: Reconciliation,
  children: readonly (KubeObject | undefined)[],
  use: (feature: Feature) => void,
): Promise<void> {
  if (!children.every((child) => child === undefined || child?.metadata))
    throw new TerminalError('ctx.ready takes objects. Await each ctx call before you pass its result.')
  const unready = firstUnready(deps.config.owns, children)
  if (!unready) return Promise.resolve()
  const { child } = unready
  if (child && !deps.watches.entries.some(({ kind }) => isOfKind(kind, child))) {
    throw new TerminalError(
      `ctx.ready would wait for ever, since ${child.kind} is not watched. Add it to the controller's owns or watches.`,
    )
  }

  const stoppedAt = describeUnready(unready)
  use({
    async after(run, outcome, { progressed }) {
      run.scope.asked.doubt ??= stoppedAt
      if (!isFinished(outcome)) return outcome
      const attempts = progressed ? { retryCount: 0 } : circumstancesOf(run).before
      return {
        ...outcome,
        stoppedAt,
        state: keepAttempts(attempts, await standingWhileWaiting(run.scope, unready)),
      }
    },
  })
  const refusal = Promise.reject(new EarlyReturn(stoppedAt))
  // Without this, a call that nothing awaits would end the process.
  refusal.catch(() => {})
  return refusal
}
