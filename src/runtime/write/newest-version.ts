import type { KubeObject } from '../../kube/kind.js'
import { sleep } from '../../observe/clock.js'
import { readReconciledLive } from './reads.js'
import type { ClientScope } from './scope.js'

// A write that names an old version of the reconciled object is refused. The watch usually has the newest one,
// so these functions save that refusal, and the read after it.

type Test = (newer: KubeObject) => boolean

const quietMs = 50
const mostQuietWaits = 4

/**
 * Moves the reconciled object on to the cache's version, and says whether that was newer. A change that makes the
 * result stale is left for the server to refuse, so that it is logged and counted as a conflict.
 */
export function takeFromWatch({ reconciled, watches }: ClientScope, isHarmless?: Test): boolean {
  const cached = watches.primary.get(reconciled.address)
  if (!reconciled.canMoveTo(cached) || isHarmless?.(cached) === false) return false
  reconciled.update(cached, 'read')
  return true
}

/** Another writer that has just changed the object is often not done. This waits a moment for it to pause. */
export async function waitForOtherWriters(scope: ClientScope, isHarmless: Test): Promise<void> {
  for (let waits = 0; waits < mostQuietWaits; waits++) {
    // It waits for the network, so a test's clock must not hold it up.
    await sleep(scope.world.processClock, quietMs)
    if (!takeFromWatch(scope, isHarmless)) return
  }
}

/** Only the first retry trusts the watch, since one that lags would waste every retry. */
export async function refreshAfterConflict(scope: ClientScope, attempt: number): Promise<void> {
  if (attempt > 1 || !takeFromWatch(scope)) await readReconciledLive(scope)
}
