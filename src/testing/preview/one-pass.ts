import { setMaxListeners } from 'node:events'
import { SharedPause } from '../../failure/pause.js'
import { ApiClient } from '../../kube/client.js'
import { keyOf, oldestFirst, type KubeObject } from '../../kube/kind.js'
import { Transport } from '../../kube/transport/transport.js'
import type { Server, World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import { Warnings } from '../../observe/warnings.js'
import { normalised, type Standing } from '../../resource/conditions.js'
import { Cache } from '../../runtime/cache/cache.js'
import { assemble } from '../../runtime/controller/parts.js'
import { noStreak } from '../../runtime/controller/scheduler.js'
import type { ControllerConfig } from '../../runtime/define/define-controller.js'
import { Informers, type InformersOptions } from '../../runtime/manager/informers.js'
import type { ControllerDeps, ManagerDeps } from '../../runtime/reconcile/deps.js'
import type { Feature } from '../../runtime/reconcile/feature.js'
import { reconcileKey } from '../../runtime/reconcile/reconcile.js'
import { createReconciliation } from '../../runtime/reconcile/reconciliation.js'
import { Metrics } from '../../runtime/telemetry/metrics.js'

export interface PassOptions {
  /** Its `send` decides what becomes of a write. */
  world: World
  server: Server
  log: Logger
  namespaces?: readonly string[]
  dryRun?: boolean
  /** The names of all of the program's controllers. Default: this one's. */
  controllers?: readonly string[]
  isChosen: (object: KubeObject) => boolean
}

/** How a reconcile that nothing follows has ended. */
export interface SingleReconcile {
  /** As it was before. */
  object: KubeObject
  standing: Standing | undefined
  error: string | undefined
  /** The child at which `ctx.ready` ended it. */
  stoppedAt: string | undefined
  awaitsRollout: boolean | undefined
}

/** Fills a controller's caches, and reconciles each chosen object once. It records no Event and takes no Lease. */
export async function onePass(config: ControllerConfig, options: PassOptions): Promise<SingleReconcile[]> {
  const { world, server, log, namespaces, dryRun, isChosen, controllers = [config.name] } = options
  const { clock, random } = world
  const warnings = new Warnings(log)
  const client = new ApiClient(new Transport(world, server, { warnings }))
  const stopped = new AbortController()
  const { signal } = stopped
  setMaxListeners(0, signal)
  const informersWith = (entries: InformersOptions['entries']): Informers =>
    new Informers({
      client,
      log,
      entries,
      watchTimeout: undefined,
      clock: world.connectionClock,
      onFailure: (error) => log.error({ error: error.message }, 'A watch failed'),
    })
  const informers = informersWith(() => [...deps.watches.entries])
  const onDemand = informersWith(() => [])
  const shared: ManagerDeps = {
    world,
    client,
    log,
    warnings,
    dryRun,
    program: { id: undefined, controllers },
    dryRunClient: client.asDryRun(),
    host: server.url.host,
    cache: new Cache(namespaces),
    events: { record() {} },
    pause: new SharedPause({ probe: () => Promise.resolve('ready'), onChange() {}, signal, clock, random }),
    runInformer: (informer, cancel) => onDemand.run(informer, cancel),
    throttle: false,
    draining: signal,
    halted: signal,
  }
  const { deps, features } = assemble(shared, {
    config,
    queue: { add() {}, wake() {}, defer: () => false },
    isHeld: () => true,
    observer: new Metrics(clock).controller(config, () => ({
      queued: 0,
      backlog: 0,
      parked: 0,
      runningMs: [],
    })),
  })
  try {
    await informers.start()
    // The pass sees the cluster as it was at this moment.
    informers.stop()
    const objects = deps.watches.primary.all().sort(oldestFirst)
    for (const feature of features) feature.start?.(objects, () => true)
    const waiting = objects.filter(isChosen).entries()
    const results: SingleReconcile[] = []
    const work = async (): Promise<void> => {
      for (const [index, object] of waiting) results[index] = await reconcileAlone(deps, features, object)
    }
    await Promise.all(Array.from({ length: config.concurrency }, work))
    return results
  } finally {
    informers.stop()
    onDemand.stop()
    stopped.abort()
    await client.close()
  }
}

async function reconcileAlone(
  deps: ControllerDeps,
  features: Feature[],
  object: KubeObject,
): Promise<SingleReconcile> {
  const key = keyOf(object.metadata)
  const run = createReconciliation(deps, features, {
    key,
    reason: 'startup',
    queuedMs: 0,
    streak: noStreak,
    timer: 'ended',
  })
  const { state, error, stoppedAt, awaitsRollout } = await reconcileKey(run, features)
  const result = { object, stoppedAt, awaitsRollout, error: error?.message }
  if (state) return { ...result, standing: normalised(state.standing) }
  // A real manager would record this error only if it kept coming.
  if (error?.class === 'Transient')
    return { ...result, standing: { state: 'Reconciling', reason: 'Transient', message: error.message } }
  return { ...result, standing: run.reconciled.current && deps.status.read(run.reconciled.current).standing }
}
