import { setMaxListeners } from 'node:events'
import type { Registry } from 'prom-client'
import { toMs } from '../../base/duration.js'
import { keepHeapSmall } from '../../base/heap.js'
import { UsageError } from '../../base/usage-error.js'
import { TransientError } from '../../failure/errors.js'
import { SharedPause } from '../../failure/pause.js'
import { findClusterConfig } from '../../kube/auth/kubeconfig.js'
import { ApiClient } from '../../kube/client.js'
import { connect } from '../../kube/real-world.js'
import { traced } from '../../kube/traced.js'
import { Batcher } from '../../kube/transport/batcher.js'
import { Transport, type TransportOptions } from '../../kube/transport/transport.js'
import type { Server, World } from '../../kube/world.js'
import { resourceName } from '../../kube/kind.js'
import { sleep, systemClock } from '../../observe/clock.js'
import { createLogger, withSizeLimit, type Logger } from '../../observe/logger.js'
import { serveMetrics, serveProbes } from '../../observe/serve.js'
import { Warnings } from '../../observe/warnings.js'
import { Cache } from '../cache/cache.js'
import { ProbedPools } from '../capacity/probed-pools.js'
import { quotaWatch } from '../capacity/quota-watch.js'
import { ControllerLoop } from '../controller/controller.js'
import type { Activity, ObjectState } from '../controller/inspection.js'
import { configOf } from '../define/define-controller.js'
import { controllersIn } from '../define/definitions.js'
import { webhookSite } from '../define/webhook-site.js'
import { Election } from '../leader/election.js'
import { defaultLeaseName } from '../leader/lease-name.js'
import { electionSettings } from '../leader/options.js'
import { leasePermissions, permissionsOf } from '../rbac/permissions.js'
import type { ManagerDeps } from '../reconcile/deps.js'
import { EventRecorder } from '../telemetry/event-recorder.js'
import { Metrics } from '../telemetry/metrics.js'
import type { Observer } from '../telemetry/observer.js'
import { Controllers } from './controllers.js'
import { Informers } from './informers.js'
import { checkManagerOptions } from './options.js'
import { checkConnection, checkPermissions } from './preflight.js'
import { Runnables, server } from './runnables.js'
import { blameOutage, serverState } from './outage.js'
import type { Manager, ManagerOptions } from './types.js'
import { ManagedWebhooks } from './webhooks.js'

/**
 * Makes a manager, for programs that run controllers themselves instead of through `evenkeel run`.
 *
 * @example
 * const manager = createManager({ controllers: [greetings], metricsAddress: ':8080' })
 * await manager.start()
 * process.once('SIGTERM', () => void manager.stop())
 * await manager.stopped
 */
export function createManager(options: ManagerOptions): Manager {
  checkManagerOptions(options)
  keepHeapSmall()
  const { world, server } = connect(findClusterConfig(options), options)
  return new ControllerManager(options, world, server)
}

/** Owns what controllers share, and the order in which everything starts and stops. */
export class ControllerManager implements Manager {
  readonly stopped: Promise<void>
  readonly registry: Registry
  readonly #options: ManagerOptions
  readonly #world: World
  readonly #server: Server
  readonly #log: Logger
  readonly #warnings: Warnings
  readonly #observer: Observer
  readonly #client: ApiClient
  readonly #leaseClient: ApiClient | undefined
  readonly #election: Election | undefined
  readonly #webhooks: ManagedWebhooks | undefined
  readonly #pause: SharedPause
  readonly #pools: ProbedPools
  readonly #events: EventRecorder
  readonly #informers: Informers
  readonly #controllers: Controllers
  readonly #runnables = new Runnables()
  readonly #draining = new AbortController()
  readonly #halted = new AbortController()
  #markStopped: (failure?: Error) => void = () => {}
  #starting: Promise<void> | undefined
  #stopping: Promise<void> | undefined
  #halting: Promise<void> | undefined
  #synced = false
  #working = false

  constructor(options: ManagerOptions, world: World, apiServer: Server) {
    const { controllers, watchTimeout } = options
    const { clock, random } = (this.#world = world)
    this.#server = apiServer
    const { metricsAddress = '0', healthProbeAddress = '0', throttle = true } = options
    const log = (this.#log = options.log ? withSizeLimit(options.log) : createLogger())
    const warnings = (this.#warnings = new Warnings(log))
    const metrics = new Metrics()
    this.#options = options
    this.#observer = metrics
    this.registry = metrics.registry
    this.stopped = new Promise(
      (resolve, reject) => (this.#markStopped = (failure) => (failure ? reject(failure) : resolve())),
    )
    this.stopped.catch(() => {})
    const [draining, halted] = [this.#draining.signal, this.#halted.signal]
    setMaxListeners(0, draining, halted)

    const client = (this.#client = this.#createClient())
    // Renewals never end, and would bury every other trace.
    if (options.leaderElection) this.#leaseClient = this.#createUnguardedClient({ untraced: true })
    const election = (this.#election = this.#leaseClient && this.#createElection(this.#leaseClient))
    this.#webhooks = this.#createWebhooks()
    const pause = (this.#pause = this.#createPause())
    const pools = (this.#pools = new ProbedPools(clock, random))
    const events = (this.#events = new EventRecorder(client, clock, log))
    const cache = new Cache(options.namespaces)
    const informers = (this.#informers = new Informers({
      client,
      watchTimeout,
      log,
      entries: () => this.#controllers.watchEntries,
      onFailure: (error) => void this.#halt(error),
    }))
    const watchQuotas = quotaWatch({
      cache,
      pools,
      log,
      run: (informer, cancel) => informers.run(informer, cancel),
    })
    const shared: ManagerDeps = {
      client,
      host: this.#server.url.host,
      cache,
      events,
      pause,
      world,
      dryRunClient: client.asDryRun(),
      lease: election?.settings.lease,
      log,
      warnings,
      draining,
      halted,
    }
    const loops = controllersIn(controllers).map(
      (controller) =>
        new ControllerLoop({
          config: configOf(controller),
          shared,
          observer: metrics,
          pools,
          watchQuotas,
          throttle,
          shards: election?.settings.shards,
          isLeading: election && (() => election.leading),
        }),
    )
    this.#controllers = new Controllers(loops)

    this.#runnables.add(
      'servers',
      server(() => serveProbes(healthProbeAddress, { readyz: () => this.#whyNotReady() })),
      server(() => serveMetrics(metricsAddress, this.registry)),
    )
    this.#runnables.add('caches', informers)
  }

  start(): Promise<void> {
    return (this.#starting ??= this.#start().catch(async (error: Error) => {
      if (this.#draining.signal.aborted) return
      await this.#halt(error)
      throw error
    }))
  }

  stop(): Promise<void> {
    return (this.#stopping ??= this.#stop())
  }

  abort(): Promise<void> {
    this.#webhooks?.abort()
    return this.#halt()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop()
  }

  wake(pool: string): void {
    this.#pools.wake(pool)
  }

  activity(): Activity {
    return this.#controllers.activity()
  }

  inspect(): ObjectState[] {
    return this.#controllers.inspect()
  }

  async #start(): Promise<void> {
    const draining = this.#draining.signal
    draining.throwIfAborted()
    await this.#runnables.start('servers')
    draining.throwIfAborted()
    await this.#checkAccess()
    // Before the caches, whose lists may need conversion.
    await this.#webhooks?.start(!this.#election)
    draining.throwIfAborted()
    await Promise.race([this.#runnables.start('caches'), this.stopped])
    draining.throwIfAborted()
    this.#synced = true

    if (this.#election) this.#election.start()
    else await this.#startWork([0])
  }

  async #checkAccess(): Promise<void> {
    const { controllers, namespaces = [] } = this.#options
    const lease = this.#election?.settings.lease
    const permissions = [
      ...controllers.flatMap(permissionsOf),
      ...(lease ? leasePermissions(lease.namespace) : []),
      ...(this.#webhooks?.permissions() ?? []),
    ]
    await Promise.all([
      checkConnection(this.#client),
      checkPermissions(this.#client, permissions, namespaces, this.#log),
    ])
  }

  async #startWork(shards: readonly number[]): Promise<void> {
    // A lone leader works from its warm cache, so that a failover takes no time for a list.
    const isSharded = (this.#election?.settings.shards ?? 1) > 1
    await this.#controllers.start(shards, isSharded ? this.#informers.catchUp() : undefined)
    const controllers = controllersIn(this.#options.controllers).map(({ name }) => name)
    if (!this.#working) this.#log.info({ controllers }, 'Started')
    this.#working = true
  }

  /** Lets the reconciles under way end, up to `shutdownTimeout`, and then halts. */
  async #stop(): Promise<void> {
    const timeoutMs = toMs(this.#options.shutdownTimeout ?? '25s')
    const reason = new TransientError('The manager is shutting down')
    this.#draining.abort(reason)
    void this.#webhooks?.drain()
    const cancelCutOff = systemClock.after(timeoutMs, () => this.#webhooks?.abort())
    const drained = this.#controllers.stop(reason).then(() => this.#events.flushed())
    const timedOut = sleep(systemClock, timeoutMs, { signal: this.#halted.signal }).catch(() => {})
    await Promise.race([drained, timedOut])
    const { running } = this.activity()
    if (running > 0) this.#log.warn({ running }, 'Stopping although some reconciles have not ended')
    // A reconcile that is still running could overlap the next leader's, so then the lease is left to expire.
    await this.#halt(undefined, running === 0)
    cancelCutOff()
  }

  /** Stops everything at once. From here on, nothing but the release of the lease is written. */
  #halt(failure?: Error, releaseLease = false): Promise<void> {
    return (this.#halting ??= (async () => {
      const reason = new TransientError(failure?.message ?? 'The manager has stopped')
      this.#draining.abort(reason)
      this.#halted.abort(reason)
      void this.#webhooks?.drain()
      this.#controllers.abort(reason)
      await Promise.all([this.#runnables.stop('caches'), this.#client.close()])
      if (releaseLease) await this.#election?.release()
      await this.#leaseClient?.close()
      await this.#webhooks?.stop()
      await this.#server.close?.()
      await this.#runnables.stop('servers')
      this.#markStopped(failure)
    })())
  }

  #whyNotReady(): string | undefined {
    if (this.#draining.signal.aborted) return 'shutting down'
    // The Service leads only to ready pods, and a list may need a conversion from this very one.
    return this.#synced || this.#webhooks?.serving ? undefined : 'caches are not synced'
  }

  #createClient(): ApiClient {
    return this.#clientWith(false, {
      warnings: this.#warnings,
      beforeWrite: () => {
        this.#halted.signal.throwIfAborted()
        // Before the caches have synced, the only writes are the reviews of our own permissions.
        if (this.#synced && this.#election && !this.#election.leading)
          throw new TransientError('This replica no longer holds the lease')
      },
      onResponse: (method, code) => {
        this.#observer.request({ method, code, host: this.#server.url.host })
        if (code === 0 && this.#synced) this.#pause.begin()
      },
      rethrow: async (error) => {
        throw this.#synced ? await blameOutage(error, this.#pause) : error
      },
    })
  }

  /** For the Lease and the webhooks, which need the server before we lead and after we halt. */
  #createUnguardedClient({ untraced = false } = {}): ApiClient {
    return this.#clientWith(untraced, {
      warnings: this.#warnings,
      onResponse: (method, code) => this.#observer.request({ method, code, host: this.#server.url.host }),
    })
  }

  #clientWith(untraced: boolean, options: TransportOptions): ApiClient {
    const { send, connectionClock } = this.#world
    const world = { ...this.#world, send: untraced ? send : traced(send, this.#server.url) }
    const transport = new Transport(world, this.#server, {
      ...options,
      batcher: new Batcher(connectionClock),
    })
    return new ApiClient(transport, { timeout: this.#options.requestTimeout })
  }

  #createWebhooks(): ManagedWebhooks | undefined {
    const { controllers: definitions, webhooks = {}, namespaces } = this.#options
    const { clock, connectionClock } = this.#world
    const home = { namespace: this.#client.namespace, name: defaultLeaseName(definitions) }
    const site = webhookSite(definitions, webhooks, this.#election?.settings.lease ?? home)
    if (!site) return undefined
    return new ManagedWebhooks({
      ...{ ...webhooks, definitions, site, namespaces, clock, connectionClock },
      client: this.#createUnguardedClient(),
      log: this.#log,
      registry: this.registry,
    })
  }

  #createElection(client: ApiClient): Election {
    const { leaderElection, controllers } = this.#options
    const { connectionClock, random } = this.#world
    const defaults = { namespace: client.namespace, name: defaultLeaseName(controllers) }
    return new Election(
      electionSettings(typeof leaderElection === 'object' ? leaderElection : {}, defaults),
      {
        ...{ client, clock: connectionClock, random, log: this.#log },
        controllers: controllersIn(controllers)
          .map(configOf)
          .map(({ name, kind, sharded }) => ({ name, resource: resourceName(kind), sharded })),
        namespaces: this.#options.namespaces ?? [],
        worker: {
          start: async (shards) =>
            void (await Promise.all([shards.includes(0) && this.#webhooks?.lead(), this.#startWork(shards)])),
          stop: (shard) => this.#controllers.handOver(shard).then(() => this.#events.flushed()),
        },
        onLeading: (lease, leading) => this.#observer.leading(lease, leading),
        onLost: (lease) => {
          const message = `Lost the lease ${lease}, so this replica has stopped. Restart it, and it will stand by.`
          void this.#halt(new UsageError(message))
        },
        onFailure: (error) => void this.#halt(error),
        draining: this.#draining.signal,
        halted: this.#halted.signal,
      },
    )
  }

  #createPause(): SharedPause {
    const { host } = this.#server.url
    const { connectionClock, random } = this.#world
    return new SharedPause({
      probe: () => serverState(this.#client),
      onChange: (paused) => {
        this.#observer.paused(paused)
        if (paused) this.#log.warn({ host }, 'The API server is out of reach, so every controller is paused')
        else this.#log.info({ host }, 'The API server is back')
      },
      signal: this.#draining.signal,
      clock: connectionClock,
      random,
    })
  }
}
