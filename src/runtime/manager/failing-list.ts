import { isUnserved } from '../../kube/client.js'
import { resourceName } from '../../kube/kind.js'
import type { Clock } from '../../observe/clock.js'
import type { Informer } from '../cache/informer.js'
import type { Observer } from '../telemetry/observer.js'
import { listAgain, owesEveryList } from './due-lists.js'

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
  const blind = new Set<Informer>()
  for (const informer of informers) {
    const resource = resourceName(informer.scope.kind)
    observer.listFailing(resource, false)
    onFailingList(informer, clock, (lists) => {
      if (lists === 'none') failing.delete(informer)
      else failing.add(informer)
      if (lists === 'all') blind.add(informer)
      else blind.delete(informer)
      observer.listFailing(
        resource,
        [...failing].some(({ scope }) => resourceName(scope.kind) === resource),
      )
      onBlind(blind.size === informers.length)
    })
  }
}

/** Tells which of an informer's lists keep failing. It has one for each watched namespace. */
function onFailingList(
  informer: Informer,
  clock: Clock,
  onChange: (lists: 'none' | 'some' | 'all') => void,
): void {
  let firstErrorAt = 0
  let lastErrorAt = -Infinity
  let isChecking = false

  // A watch that has recovered may be silent, so only a list can tell.
  async function check(): Promise<void> {
    isChecking = true
    const due = listAgain(informer)
    await informer.catchUp({ unlessItFails: true })
    if (!informer.current) {
      while (due.size > 0) {
        onChange(owesEveryList(informer, due) ? 'all' : 'some')
        await Promise.race(due.values())
      }
      onChange('none')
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
