import { toMs } from '../../base/duration.js'
import { findClusterConfig } from '../../kube/auth/kubeconfig.js'
import { keyOf } from '../../kube/kind.js'
import { connect } from '../../kube/real-world.js'
import type { Server, World } from '../../kube/world.js'
import { createLogger, withSizeLimit } from '../../observe/logger.js'
import { serveMetrics, serveProbes } from '../../observe/serve.js'
import { isTracing } from '../../observe/tracing.js'
import { Warnings } from '../../observe/warnings.js'
import { Cache } from '../cache/cache.js'
import { ProbedPools } from '../capacity/probed-pools.js'
import { quotaWatch } from '../capacity/quota-watch.js'
import type { Pass } from '../controller/pass.js'
import { configOf } from '../define/define-controller.js'
import { controllersIn } from '../define/definitions.js'
import type { ManagerDeps } from '../reconcile/deps.js'
import { EventRecorder } from '../telemetry/event-recorder.js'
import { Metrics } from '../telemetry/metrics.js'
import { withSpans } from '../telemetry/spans.js'
import { Clients } from './clients.js'
import { Controllers } from './controllers.js'
import { reportFailingLists } from './failing-list.js'
import { Informers, ownKinds } from './informers.js'
import { Leadership } from './leadership.js'
import { Lifecycle } from './lifecycle.js'
import { checkManagerOptions, placeOf } from './options.js'
import { preflight } from './preflight.js'
import { server as httpServer } from './runnables.js'
import type { Manager, ManagerOptions } from './types.js'
import { ManagedWebhooks } from './webhooks.js'
import { Work } from './work.js'

/**
 * Makes a manager, for programs that run controllers themselves instead of through `evenkeel run`. It changes nothing
 * in the process: no V8 flag, and no listener for a signal.
 *
 * @example
 * const manager = createManager({ controllers: [greetings], metricsAddress: ':8080' })
 * await manager.start()
 * process.once('SIGTERM', () => void manager.stop())
 * await manager.stopped
 */
export function createManager(options: ManagerOptions): Manager {
  checkManagerOptions(options)
  const { world, server } = connect(findClusterConfig(options), options)
  return managerIn(world, server, options)
}

/** Wires a manager's parts together, and puts them in order. All state belongs to a part. */
export function managerIn(world: World, server: Server, options: ManagerOptions, pass?: Pass): Manager {
  const { controllers: definitions, namespaces, requestTimeout, watchTimeout, throttle = true } = options
  const { metricsAddress = '0', healthProbeAddress = '0', shutdownTimeout = '25s' } = options
  const place = pass ? undefined : placeOf(options, server.namespace, world)
  const { election, site } = place ?? {}
  const log = options.log ? withSizeLimit(options.log) : createLogger()
  const warnings = new Warnings(log)
  const observer = new Metrics(world.processClock)
  const { registry } = observer

  const lifecycle = new Lifecycle({
    clock: world.processClock,
    log,
    shutdownTimeoutMs: toMs(shutdownTimeout),
    running: () => controllers.activity().running,
  })
  const { draining, halted, cutOff } = lifecycle
  const isLeading = (): boolean => leadership?.leading ?? true
  const clients: Clients = new Clients({
    world,
    server,
    requestTimeout,
    lifecycle,
    observer,
    warnings,
    log,
    isSynced: () => informers.synced,
    mayWrite: isLeading,
  })
  const client = clients.fenced
  const informers = new Informers({
    client,
    watchTimeout,
    clock: world.connectionClock,
    log,
    entries: () => controllers.watchEntries,
    onFailure: lifecycle.fail,
  })

  const cache = new Cache(namespaces)
  const pools = new ProbedPools(world.clock, world.random)
  const events = new EventRecorder(client, world, log)
  const runInformer: ManagerDeps['runInformer'] = (informer, cancel) => informers.run(informer, cancel)
  const watchQuotas = quotaWatch({ cache, pools, log, run: runInformer })
  const configs = controllersIn(definitions).map(configOf)
  const names = configs.map(({ name }) => name)
  const shared: ManagerDeps = {
    world,
    client,
    dryRunClient: client.asDryRun(),
    host: server.url.host,
    program: { id: election ? keyOf(election.lease) : server.namespace, controllers: names },
    runInformer,
    throttle,
    pause: clients.pause,
    cache,
    events,
    log,
    warnings,
    isLeading,
    draining,
    halted,
    ...pass?.deps,
  }
  const controllers: Controllers = new Controllers({
    configs,
    shared,
    pools,
    observer: isTracing()
      ? { controller: (config, snapshot) => withSpans(observer.controller(config, snapshot), config) }
      : observer,
    onParked: (error) => error.class === 'Capacity' && error.isQuota && watchQuotas(),
    shards: election?.shards ?? 1,
    pass,
  })
  const isElected = election !== undefined
  const work = new Work({ controllers, names, informers, events, clients, isElected, halted, log })

  const webhooks =
    site &&
    new ManagedWebhooks({
      ...options.webhooks,
      client: clients.forWebhooks(),
      definitions,
      site,
      namespaces,
      world,
      log,
      registry,
      isElected,
      draining,
      cutOff,
    })
  const leadership: Leadership | undefined =
    election &&
    new Leadership({
      settings: election,
      client: clients.forLease(),
      namespaces: namespaces ?? [],
      worker: {
        start: async (shards, term) =>
          void (await Promise.all([shards.includes(0) && webhooks?.lead(), work.begin(shards, term)])),
        stop: (shard) => (shard === 0 && webhooks?.follow(), work.handOver(shard)),
        interrupt: () => (webhooks?.follow(), work.interrupt()),
      },
      definitions,
      world,
      lifecycle,
      observer,
      log,
    })
  reportFailingLists(ownKinds(controllers.watchEntries), {
    clock: world.connectionClock,
    observer,
    onBlind: (isBlind) => leadership?.standBy(isBlind),
  })

  const whyNotReady = (): string | undefined => {
    if (draining.aborted) return 'shutting down'
    // The Service leads only to ready pods, and a list may need a conversion from this very one.
    return informers.synced || webhooks?.serving ? undefined : 'caches are not synced'
  }
  lifecycle.add(
    httpServer(() => serveProbes(healthProbeAddress, { readyz: whyNotReady })),
    httpServer(() => serveMetrics(metricsAddress, registry)),
    clients,
    place && preflight(clients, options, place, world, log),
    // Before the informers, whose lists may need a conversion.
    webhooks,
    { start: () => controllers.prepare() },
    // Every replica runs them, so that a standby is known to be able to work.
    informers,
    work,
    // Last, so that a shutdown releases the Lease before it waits for the webhooks' callers.
    leadership,
  )

  return {
    registry,
    stopped: lifecycle.stopped,
    start: () => lifecycle.start(),
    stop: () => lifecycle.stop(),
    abort: () => lifecycle.abort(),
    [Symbol.asyncDispose]: () => lifecycle.stop(),
    wake: (pool) => pools.wake(pool),
    activity: () => controllers.activity(),
    inspect: () => controllers.inspect(),
  }
}
