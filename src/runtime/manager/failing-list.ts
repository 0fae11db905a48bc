import { isUnserved } from '../../kube/client.js'
import { resourceName } from '../../kube/kind.js'
import type { Clock } from '../../observe/clock.js'
import type { Informer } from '../cache/informer.js'
import type { Observer } from '../telemetry/observer.js'

const failingAfterMs = 20_000
// A list that hangs takes three minutes to fail.
const longestGapMs = 300_000

export interface FailingListOptions {
  clock: Clock
  observer: Pick<Observer, 'listFailing'>
  /** Says whether none of the informers can see any object. */
  onBlind: (isBlind: boolean) => void
}

/** Reports which of these informers cannot list. */
export function reportFailingLists(
  informers: readonly Informer[],
  { clock, observer, onBlind }: FailingListOptions,
): void {
  const failing = new Set<Informer>()
  // Of several namespaces, the others may still be seen.
  const isBlind = (informer: Informer): boolean =>
    failing.has(informer) && (informer.scope.namespaces?.length ?? 1) === 1
  for (const informer of informers) {
    const resource = resourceName(informer.scope.kind)
    observer.listFailing(resource, false)
    onFailingList(informer, clock, (isFailing) => {
      if (isFailing) failing.add(informer)
      else failing.delete(informer)
      observer.listFailing(
        resource,
        [...failing].some(({ scope }) => resourceName(scope.kind) === resource),
      )
      onBlind(informers.every(isBlind))
    })
  }
}

/** Tells when an informer has kept failing, and when it has listed again. */
function onFailingList(informer: Informer, clock: Clock, onChange: (isFailing: boolean) => void): void {
  let firstErrorAt = 0
  let lastErrorAt = -Infinity
  let isChecking = false

  // A watch that has recovered may be silent, so only a list can tell.
  async function check(): Promise<void> {
    isChecking = true
    await informer.catchUp({ unlessItFails: true })
    if (!informer.current) {
      onChange(true)
      await informer.catchUp()
      onChange(false)
    }
    lastErrorAt = -Infinity
    isChecking = false
  }

  informer.listen({
    onError(error) {
      if (isChecking || isUnserved(error)) return
      const now = clock.monotonic()
      if (now - lastErrorAt > longestGapMs) firstErrorAt = now
      lastErrorAt = now
      if (now - firstErrorAt >= failingAfterMs) void check()
    },
  })
}
