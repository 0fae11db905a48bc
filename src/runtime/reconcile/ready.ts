import { TerminalError } from '../../failure/errors.js'
import { isOfKind, type KubeObject } from '../../kube/kind.js'
import { describeUnready, firstUnready, standingWhileWaiting, type Unready } from '../children/readiness.js'
import type { Feature } from './feature.js'
import { isFinished, keepAttempts } from './outcome.js'
import { circumstancesOf, type Reconciliation } from './reconciliation.js'
import { EarlyReturn } from './user-call.js'

/** `ctx.ready`. The user's code may catch its error, so it also gives `use` a feature that keeps the owner from Ready. */
export function stopUnlessReady(
  run: Reconciliation,
  children: readonly (KubeObject | undefined)[],
  use: (feature: Feature) => void,
): Promise<void> {
  if (!children.every((child) => child === undefined || child?.metadata))
    throw new TerminalError('ctx.ready takes objects. Await each ctx call before you pass its result.')
  const stopped = run.userCall
    .track(() => check(run, children, use))
    .then((stop) => {
      if (stop) throw stop.error
    })
  // Without this, a call that nothing awaits would end the process.
  stopped.catch(() => {})
  return stopped
}

/** Resolves to the error that ends the user's code, if any. */
async function check(
  { deps, scope }: Reconciliation,
  children: readonly (KubeObject | undefined)[],
  use: (feature: Feature) => void,
): Promise<{ error: unknown } | undefined> {
  try {
    const unready = await firstUnready(scope, children)
    if (!unready) return undefined
    const { child } = unready
    if (child && !deps.watches.entries.some(({ kind }) => isOfKind(kind, child))) {
      throw new TerminalError(
        `ctx.ready would wait for ever, since ${child.kind} is not watched. Add it to the controller's owns or watches.`,
      )
    }
    use(waitingFor(unready))
    return { error: new EarlyReturn(describeUnready(unready)) }
  } catch (error) {
    use({
      after() {
        throw error
      },
    })
    return { error }
  }
}

const waitingFor = (unready: Unready): Feature => ({
  async after(run, outcome, { progressed }) {
    const stoppedAt = describeUnready(unready)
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
