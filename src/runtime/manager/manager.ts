import { setMaxListeners } from 'node:events'
import type { Registry } from 'prom-client'
import { toMs } from '../../base/duration.js'
import { UsageError } from '../../base/usage-error.js'
import { TransientError } from '../../failure/errors.js'
import { SharedPause } from '../../failure/pause.js'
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
import { LeaderElector } from '../leader/elector.js'
import { defaultLeaseName } from '../leader/lease-name.js'
import { leasePermissions, permissionsOf } from '../rbac/permissions.js'
import type { ManagerDeps } from '../reconcile/deps.js'
import { EventRecorder } from '../telemetry/event-recorder.js'
import { Metrics } from '../telemetry/metrics.js'
import type { Observer } from '../telemetry/observer.js'
import { httpConnection, type Connection, type ManagerClient } from './connection.js'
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
  return new ControllerManager(options, httpConnection(options))
}

// Most reconciles end well within this, and are better finished than interrupted.
const drainBeforeAbortMs = 2000

/** Owns what controllers share, and the order in which everything starts and stops. */
export class ControllerManager implements Manager {
  readonly stopped: Promise<void>
  readonly registry: Registry
  readonly #options: ManagerOptions
  readonly #log: Logger
  readonly #warnings: Warnings
  readonly #observer: Observer
  readonly #client: ManagerClient
  readonly #election: { elector: LeaderElector; client: ManagerClient } | undefined
  readonly #webhooks: ManagedWebhooks | undefined
  readonly #pause: SharedPause
  readonly #pools: ProbedPools
  readonly #events: EventRecorder
  readonly #controllers: ControllerLoop[]
  readonly #runnables = new Runnables()
  readonly #draining = new AbortController()
  readonly #halted = new AbortController()
  #markStopped: (failure?: Error) => void = () => {}
  #starting: Promise<void> | undefined
  #stopping: Promise<void> | undefined
  #halting: Promise<void> | undefined
  #synced = false

  constructor(options: ManagerOptions, connection: Connection) {
    const { controllers, clock = systemClock, random = Math.random, watchTimeout } = options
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

    const client = (this.#client = this.#createClient(connection))
    this.#election = this.#createElection(connection)
    this.#webhooks = this.#createWebhooks(connection)
    const pause = (this.#pause = this.#createPause(connection))
    const pools = (this.#pools = new ProbedPools(clock, random))
    const events = (this.#events = new EventRecorder(client, clock, log))
    const cache = new Cache(options.namespaces)
    const informers = new Informers({
      client,
      watchTimeout,
      log,
      entries: () => this.#controllers.flatMap(({ watchEntries }) => watchEntries),
      onFailure: (error) => void this.#halt(error),
    })
    const watchQuotas = quotaWatch({
      cache,
      pools,
      log,
      run: (informer, cancel) => informers.run(informer, cancel),
    })
    const shared: ManagerDeps = {
      client,
      host: connection.host,
      cache,
      events,
      pause,
      clock,
      random,
      log,
      warnings,
      draining,
      halted,
    }
    this.#controllers = controllersIn(controllers).map(
      (controller) =>
        new ControllerLoop({
          config: configOf(controller),
          shared,
          observer: metrics,
          pools,
          watchQuotas,
          throttle,
        }),
    )

    this.#runnables.add(
      'servers',
      server(() => serveProbes(healthProbeAddress, { readyz: () => this.#whyNotReady() })),
      server(() => serveMetrics(metricsAddress, this.registry)),
    )
    this.#runnables.add('caches', informers)
    this.#runnables.add('leader', ...this.#controllers)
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
    const each = this.#controllers.map((controller) => controller.activity())
    const total = (field: keyof Activity): number => each.reduce((sum, activity) => sum + activity[field], 0)
    return { queued: total('queued'), running: total('running'), parked: total('parked') }
  }

  inspect(): ObjectState[] {
    return this.#controllers.flatMap((controller) => controller.inspect())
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

    if (!this.#election) return this.#startLeaderPhase()
    this.#lead(this.#election.elector).catch((error: Error) => {
      // Shutdown ends the wait for the lease, and its renewal, with an error of its own.
      if (!draining.aborted) void this.#halt(error)
    })
  }

  async #checkAccess(): Promise<void> {
    const { controllers, namespaces = [] } = this.#options
    const lease = this.#election?.elector.lease
    const permissions = [
      ...controllers.flatMap(permissionsOf),
      ...(lease ? leasePermissions(lease.namespace) : []),
      ...(this.#webhooks?.permissions() ?? []),
    ]
    await checkConnection(this.#client)
    await checkPermissions(this.#client, permissions, namespaces, this.#log)
  }

  async #lead(elector: LeaderElector): Promise<void> {
    const { name } = elector.lease
    this.#observer.leading(name, false)
    await elector.acquire(this.#draining.signal)
    this.#observer.leading(name, true)
    await Promise.all([
      this.#webhooks?.lead(),
      this.#startLeaderPhase(),
      elector.hold(this.#halted.signal).then(() => {
        this.#observer.leading(name, false)
        const message = `Lost the lease ${name}, so this replica has stopped. Restart it, and it will stand by.`
        return this.#halt(new UsageError(message))
      }),
    ])
  }

  async #startLeaderPhase(): Promise<void> {
    const starting = this.#runnables.start('leader')
    this.#log.info(
      { controllers: controllersIn(this.#options.controllers).map(({ name }) => name) },
      'Started',
    )
    await starting
  }

  /** Lets the reconciles under way end, up to `shutdownTimeout`, and then halts. */
  async #stop(): Promise<void> {
    const timeoutMs = toMs(this.#options.shutdownTimeout ?? '25s')
    const reason = new TransientError('The manager is shutting down')
    this.#draining.abort(reason)
    void this.#webhooks?.drain()
    const cancelCutOff = systemClock.after(timeoutMs, () => this.#webhooks?.abort())
    const drained = this.#runnables.stop('leader').then(() => this.#events.flushed())
    const cancelAbort = systemClock.after(drainBeforeAbortMs, () => this.#abortReconciles(reason))
    const timedOut = sleep(systemClock, timeoutMs, { signal: this.#halted.signal }).catch(() => {})
    await Promise.race([drained, timedOut])
    cancelAbort()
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
      void this.#runnables.stop('leader')
      this.#abortReconciles(reason)
      await Promise.all([this.#runnables.stop('caches'), this.#client.close()])
      if (releaseLease) await this.#election?.elector.release()
      await this.#election?.client.close()
      await this.#webhooks?.stop()
      await this.#runnables.stop('servers')
      this.#markStopped(failure)
    })())
  }

  #abortReconciles(reason: Error): void {
    for (const controller of this.#controllers) controller.abortReconciles(reason)
  }

  #whyNotReady(): string | undefined {
    if (this.#draining.signal.aborted) return 'shutting down'
    // The Service leads only to ready pods, and a list may need a conversion from this very one.
    return this.#synced || this.#webhooks?.serving ? undefined : 'caches are not synced'
  }

  #createClient(connection: Connection): ManagerClient {
    return connection.createClient({
      warnings: this.#warnings,
      beforeWrite: () => {
        this.#halted.signal.throwIfAborted()
        // Before the caches have synced, the only writes are the reviews of our own permissions.
        if (this.#synced && this.#election && !this.#election.elector.leading)
          throw new TransientError('This replica no longer holds the lease')
      },
      onResponse: (method, code) => {
        this.#observer.request({ method, code, host: connection.host })
        if (code === 0 && this.#synced) this.#pause.begin()
      },
      rethrow: async (error) => {
        throw this.#synced ? await blameOutage(error, this.#pause) : error
      },
    })
  }

  /** For the Lease and the webhooks, which need the server before we lead and after we halt. */
  #createUnguardedClient(connection: Connection): ManagerClient {
    return connection.createClient({
      warnings: this.#warnings,
      onResponse: (method, code) => this.#observer.request({ method, code, host: connection.host }),
    })
  }

  #createWebhooks(connection: Connection): ManagedWebhooks | undefined {
    const { controllers: definitions, webhooks = {}, namespaces } = this.#options
    const { clock = systemClock, connectionClock = systemClock } = this.#options
    const home = { namespace: this.#client.namespace, name: defaultLeaseName(definitions) }
    const site = webhookSite(definitions, webhooks, this.#election?.elector.lease ?? home)
    if (!site) return undefined
    return new ManagedWebhooks({
      ...{ ...webhooks, definitions, site, namespaces, clock, connectionClock },
      client: this.#createUnguardedClient(connection),
      log: this.#log,
      registry: this.registry,
    })
  }

  #createElection(connection: Connection): { elector: LeaderElector; client: ManagerClient } | undefined {
    const { leaderElection, controllers, connectionClock = systemClock, random = Math.random } = this.#options
    if (!leaderElection) return undefined
    const client = this.#createUnguardedClient(connection)
    const chosen = leaderElection === true ? {} : leaderElection
    const name = chosen.name ?? defaultLeaseName(controllers)
    const deps = { client, clock: connectionClock, random, log: this.#log }
    return { elector: new LeaderElector({ ...chosen, name }, deps), client }
  }

  #createPause({ host }: Connection): SharedPause {
    const { connectionClock = systemClock, random = Math.random } = this.#options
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
