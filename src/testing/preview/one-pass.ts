import { setMaxListeners } from 'node:events'
import { SharedPause } from '../../failure/pause.js'
import { ApiClient } from '../../kube/client.js'
import type { KubeObject } from '../../kube/kind.js'
import { Transport } from '../../kube/transport/transport.js'
import type { Server, World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import { Warnings } from '../../observe/warnings.js'
import { Cache } from '../../runtime/cache/cache.js'
import { ProbedPools } from '../../runtime/capacity/probed-pools.js'
import { ControllerLoop, type SingleReconcile } from '../../runtime/controller/controller.js'
import type { ControllerConfig } from '../../runtime/define/define-controller.js'
import { Informers } from '../../runtime/manager/informers.js'
import { Metrics } from '../../runtime/telemetry/metrics.js'

export interface PassOptions {
  /** Its `send` decides what becomes of a write. */
  world: World
  server: Server
  log: Logger
  namespaces?: readonly string[]
  dryRun?: boolean
  isChosen: (object: KubeObject) => boolean
}

/** Fills a controller's caches, and reconciles each chosen object once. It records no Event and takes no Lease. */
export async function onePass(config: ControllerConfig, options: PassOptions): Promise<SingleReconcile[]> {
  const { world, server, log, namespaces, dryRun, isChosen } = options
  const { clock, random } = world
  const warnings = new Warnings(log)
  const client = new ApiClient(new Transport(world, server, { warnings }))
  const stopped = new AbortController()
  const { signal } = stopped
  setMaxListeners(0, signal)
  const loop = new ControllerLoop({
    config,
    shared: {
      client,
      dryRunClient: client.asDryRun(),
      lease: undefined,
      log,
      host: server.url.host,
      dryRun,
      draining: signal,
      halted: signal,
      world,
      cache: new Cache(namespaces),
      events: { record() {} },
      pause: new SharedPause({ probe: () => Promise.resolve('ready'), onChange() {}, signal, clock, random }),
      warnings,
    },
    observer: new Metrics(),
    pools: new ProbedPools(clock, random),
    watchQuotas() {},
    throttle: false,
  })
  const informers = new Informers({
    client,
    log,
    watchTimeout: undefined,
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
    await client.close()
  }
}
