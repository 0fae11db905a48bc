import { hasReason } from '../../failure/api-error.js'
import type { ProbedPools } from './probed-pools.js'
import { quotaPool } from '../../failure/classify-api-error.js'
import type { KubeObject } from '../../kube/kind.js'
import { ResourceQuota } from '../../kube/kinds.js'
import { parseQuantity } from '../../workloads/quantity.js'
import type { Logger } from '../../observe/logger.js'
import type { Cache } from '../cache/cache.js'
import type { Informer } from '../cache/informer.js'
import { decode } from '../cache/decode.js'

export interface QuotaWatchOptions {
  cache: Cache
  pools: ProbedPools
  log: Logger
  run: (informer: Informer, signal: AbortSignal) => Promise<void>
}

/** Returns a function that starts the watch. Most controllers never meet a quota, so they never pay for one. */
export function quotaWatch({ cache, pools, log, run }: QuotaWatchOptions): () => void {
  let started = false
  return () => {
    if (started) return
    started = true
    const giveUp = new AbortController()
    const informer = cache.informer(ResourceQuota)
    informer.listen({
      onChange({ object, previous, deleted }) {
        if (deleted || gainedRoom(previous, object))
          pools.wake(quotaPool(object.metadata.namespace, object.metadata.name))
      },
      onError(error) {
        // A watch that has worked is kept, since a restarting server refuses it for a moment too.
        if (!hasReason(error, 'Forbidden') || informer.synced || giveUp.signal.aborted) return
        log.info('Not allowed to watch resourcequotas, so parked objects notice room only by probing')
        giveUp.abort()
      },
    })
    void run(informer, giveUp.signal)
  }
}

// Our own creates change a quota too. Waking on those would send a refused write after each one.
function gainedRoom(before: KubeObject | undefined, after: KubeObject): boolean {
  const [was, now] = [before ? roomIn(before) : new Map<string, number>(), roomIn(after)]
  return (
    [...was.keys()].some((name) => !now.has(name)) ||
    [...now].some(([name, room]) => room > 0 && !(room <= (was.get(name) ?? 0)))
  )
}

function roomIn(quota: KubeObject): Map<string, number> {
  const { hard = {}, used = {} } = decode(ResourceQuota, quota).status ?? {}
  return new Map(
    Object.entries(hard).map(([name, limit]) => [
      name,
      parseQuantity(limit) - parseQuantity(used[name] ?? ''),
    ]),
  )
}
