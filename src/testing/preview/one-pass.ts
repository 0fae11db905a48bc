import { setMaxListeners } from 'node:events'
import { SharedPause } from '../../failure/pause.js'
import type { KubeObject } from '../../kube/kind.js'
import { realWorld } from '../../kube/real-world.js'
import type { Clock } from '../../observe/clock.js'
import type { Logger } from '../../observe/logger.js'
import { Warnings } from '../../observe/warnings.js'
import type { Client } from '../../kube/client-types.js'
import { Cache } from '../../runtime/cache/cache.js'
import { ProbedPools } from '../../runtime/capacity/probed-pools.js'
import { ControllerLoop, type SingleReconcile } from '../../runtime/controller/controller.js'
import type { ControllerConfig } from '../../runtime/define/define-controller.js'
import { Informers } from '../../runtime/manager/informers.js'
import { Metrics } from '../../runtime/telemetry/metrics.js'

export interface PassOptions {
  /** Stands in for the cluster, and so decides what becomes of a write. */
  client: Client
  host: string
  clock: Clock
  log: Logger
  namespaces?: readonly string[]
  dryRun?: boolean
  isChosen: (object: KubeObject) => boolean
}

/** Fills a controller's caches, and reconciles each chosen object once. It records no Event and takes no Lease. */
export async function onePass(config: ControllerConfig, options: PassOptions): Promise<SingleReconcile[]> {
  const { client, host, clock, log, namespaces, dryRun, isChosen } = options
  const { random } = Math
  const stopped = new AbortController()
  const { signal } = stopped
  setMaxListeners(0, signal)
  const loop = new ControllerLoop({
    config,
    shared: {
      client,
      dryRunClient: client,
      lease: undefined,
      log,
      host,
      dryRun,
      draining: signal,
      halted: signal,
      world: realWorld(() => Promise.reject(new Error('A pass has no Send')), { clock }),
      cache: new Cache(namespaces),
      events: { record() {} },
      pause: new SharedPause({ probe: () => Promise.resolve('ready'), onChange() {}, signal, clock, random }),
      warnings: new Warnings(log),
    },
    observer: new Metrics(),
    pools: new ProbedPools(clock, random),
    watchQuotas() {},
    throttle: false,
  })
  const informers = new Informers({
    ...{ client, log, watchTimeout: undefined },
    entries: () => [...loop.watchEntries],
    onFailure: (error) => log.error({ error: error.message }, 'A watch failed'),
  })
  try {
    await informers.start()
    // The pass sees the cluster as it was at this moment.
    informers.stop()
    return await loop.reconcileOnce(isChosen)
  } finally {
    informers.stop()
    stopped.abort()
    await loop.stop()
  }
}
