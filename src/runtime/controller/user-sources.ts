import { messageOf } from '../../base/usage-error.js'
import { backoffDelay } from '../../failure/backoff.js'
import { retryBackoff } from '../../failure/policy.js'
import { addressOf, keyOf, parseKey, type ObjectRef } from '../../kube/kind.js'
import type { Source } from '../define/controller-types.js'
import type { ControllerDeps } from '../reconcile/deps.js'
import type { EventSource } from '../watches/event-source.js'

type Deps = Pick<ControllerDeps, 'config' | 'watches' | 'world' | 'log'>

/** Runs one of a controller's `sources`, and starts it again when it throws. */
export const userSource =
  (deps: Deps, source: Source): EventSource =>
  ({ enqueue, signal }) => {
    const { log } = deps
    const { clock, random } = deps.world
    let cancelRestart = (): void => {}
    signal.addEventListener('abort', () => cancelRestart())

    async function run(failures: number): Promise<void> {
      const ended = new AbortController()
      signal.addEventListener('abort', () => ended.abort(), { signal: ended.signal })
      const enqueueRef = (ref?: ObjectRef): void => {
        if (!ended.signal.aborted) for (const key of keysOf(deps, ref)) enqueue(key, 'source')
      }
      const startedAt = clock.monotonic()
      try {
        const running = source({ enqueue: enqueueRef, signal: ended.signal })
        // Whatever happened while the source was down is unknown.
        if (failures > 0) enqueueRef()
        await running
      } catch (error) {
        ended.abort()
        if (signal.aborted) return
        const inARow = clock.monotonic() - startedAt > retryBackoff.maxMs ? 1 : failures + 1
        const retryInMs = backoffDelay(retryBackoff, inARow, random)
        log.warn({ error: messageOf(error), retryInMs }, 'A source failed, and will be started again')
        cancelRestart = clock.after(retryInMs, () => void run(inARow), 'retry')
      }
    }
    void run(0)
  }

/** An outside service seldom knows namespaces, so a bare name means every object of that name. */
function keysOf({ config: { kind }, watches }: Deps, ref: ObjectRef | undefined): string[] {
  if (ref === undefined) return watches.keys()
  const address = typeof ref === 'string' ? parseKey(ref) : addressOf(kind, ref)
  if (kind.namespaced && !address.namespace)
    return watches.keys().filter((key) => parseKey(key).name === address.name)
  return watches.object(keyOf(address)) ? [keyOf(address)] : []
}
