import { setMaxListeners } from 'node:events'
import { keyOf, type KubeObject } from '../../kube/kind.js'
import { normalised, type Standing } from '../../resource/conditions.js'
import { isOwnResource } from '../../resource/resource.js'
import type { Informer } from '../cache/informer.js'
import type { Change } from '../cache/store.js'
import { cachedReader } from '../capacity/cached-reader.js'
import { Limits } from '../capacity/limits.js'
import type { ProbedPools } from '../capacity/probed-pools.js'
import { ChildWaits } from '../children/waits.js'
import { SharedTargets } from '../client/shared-targets.js'
import { WriteHistory } from '../client/write-history.js'
import type { ControllerConfig } from '../define/define-controller.js'
import { mayWatchPods } from '../rbac/permissions.js'
import type { ControllerDeps, ManagerDeps } from '../reconcile/deps.js'
import { MemoryStatusStore } from '../reconcile/memory-status-store.js'
import type { Outcome } from '../reconcile/outcome.js'
import { reconcileKey } from '../reconcile/reconcile.js'
import { createReconciliation, type Reconciliation } from '../reconcile/reconciliation.js'
import type { ReconcileRequest } from '../reconcile/request.js'
import { SubresourceStatusStore } from '../reconcile/subresource-status-store.js'
import type { Observer } from '../telemetry/observer.js'
import { EchoFilter } from '../watches/echo-filter.js'
import type { EventSink, QueueReason } from '../watches/event-source.js'
import { ReadTracker } from '../watches/read-tracker.js'
import { Watches, type WatchEntry } from '../watches/watches.js'
import { ReconcileBudget } from './budget.js'
import { informerSource, resyncSource } from './enqueue.js'
import { HeldShards } from './held-shards.js'
import { inspectObject, type Activity, type ObjectState } from './inspection.js'
import { reportLoop } from './report-loop.js'
import { RunningReconciles } from './running.js'
import { noStreak, Scheduler } from './scheduler.js'
import { userSource } from './user-sources.js'
import { Workers } from './workers.js'

export interface ControllerLoopOptions {
  config: ControllerConfig
  shared: ManagerDeps
  observer: Observer
  pools: ProbedPools
  /** Starts the watch that wakes a ResourceQuota's pool when the quota gains room. */
  watchQuotas: () => void
  /** Whether objects have a budget of reconciles. */
  throttle: boolean
  /** How many shards the manager has. Default: 1. */
  shards?: number
  /** Whether the replica's Leases are certain to be its own still. Default: it needs none. */
  isLeading?: () => boolean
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

/** Runs one controller: event sources give keys to the scheduler, and workers reconcile what it hands out. */
export class ControllerLoop {
  readonly #deps: ControllerDeps
  readonly #scheduler: Scheduler
  readonly #workers: Workers
  readonly #budget: ReconcileBudget | undefined
  readonly #watchQuotas: () => void
  readonly #shards: HeldShards
  readonly #isLeading: () => boolean
  readonly #running = new RunningReconciles()
  readonly #stopping = new AbortController()
  #started = false

  constructor(loopOptions: ControllerLoopOptions) {
    const { config, shared, observer, pools, watchQuotas, throttle, shards = 1 } = loopOptions
    const { name, kind, fieldManager, options, concurrency } = config
    const { cache, log, pause } = shared
    const { clock, random } = shared.world
    const status = isOwnResource(kind)
      ? new SubresourceStatusStore(kind, fieldManager, clock, options.changeTimeField)
      : new MemoryStatusStore(kind)
    this.#shards = new HeldShards(config.sharded ? shards : 1)
    this.#isLeading = loopOptions.isLeading ?? (() => true)
    const isHeld = (key: string): boolean => this.#shards.has(key)
    const scheduler = (this.#scheduler = new Scheduler({
      clock,
      pools,
      isHeld,
      onQueued: () => {
        this.#deps.observer.queued()
        this.#workers.start()
      },
    }))
    const onAcquired = (key: string): void => scheduler.add(key, 'capacity')
    this.#workers = new Workers({
      concurrency,
      scheduler,
      pause,
      process: (request) => this.#process(request),
    })
    this.#budget = throttle ? new ReconcileBudget(clock, random) : undefined
    this.#watchQuotas = watchQuotas
    this.#deps = {
      ...shared,
      config,
      isHeld,
      status,
      log: log.child({ controller: name }),
      watches: new Watches(config, cache),
      readTracker: new ReadTracker(),
      echoFilter: new EchoFilter(name),
      writeHistory: new WriteHistory(),
      sharedTargets: new SharedTargets({
        onQuestion: (holder) => scheduler.add(holder, 'event'),
        onAnswer: (asker) => this.#enqueue(asker, 'event'),
      }),
      childWaits: new ChildWaits({
        client: shared.client,
        mayWatchPods: mayWatchPods({ name, kind, options }),
        onChange: (key) => this.#enqueue(key, 'event'),
        signal: this.#stopping.signal,
      }),
      limits: new Limits({
        kind,
        limits: options.limits ?? [],
        status,
        onAcquired,
        readerFor: (object) => cachedReader(this.#deps, object),
      }),
      observer: observer.controller(config, () => ({
        queued: scheduler.queued,
        backlog: scheduler.backlog,
        parked: scheduler.countParked(),
        startTimes: this.#running.startTimes(),
      })),
    }
    setMaxListeners(0, this.#stopping.signal)
  }

  /** The informers that must have synced before `start`. */
  get watchEntries(): readonly WatchEntry[] {
    return this.#deps.watches.entries
  }

  /** Begins to work on these shards, besides those that it has already. */
  start(shards: readonly number[]): void {
    const { watches, limits, status } = this.#deps
    const isNew = this.#stopping.signal.aborted ? undefined : this.#shards.add(shards)
    if (!isNew) return
    const objects = watches.primary
      .all()
      .filter(({ metadata }) => isNew(keyOf(metadata)))
      .sort(oldestFirst)
    limits.rebuild(objects, ({ metadata }) => watches.unrecordedChildren(keyOf(metadata)).length > 0)
    const unsettled = objects.filter((object) => !status.isSettled(object))
    for (const { metadata } of [...unsettled, ...objects]) this.#scheduler.add(keyOf(metadata), 'startup')
    for (const key of watches.ownersOfUnrecordedChildren().filter(isNew)) this.#scheduler.add(key, 'startup')
    if (!this.#started) this.#startSources()
    this.#started = true
  }

  /** Starts no more reconciles in a shard, and resolves when those under way have ended. */
  handOver(shard: number): Promise<void> {
    const isLeaving = this.#shards.delete(shard)
    for (const key of this.#deps.watches.keys())
      if (isLeaving(key) && !this.#running.has(key)) this.#drop(key)
    return this.#running.ended(isLeaving)
  }

  #startSources(): void {
    const { config, watches } = this.#deps
    const { signal } = this.#stopping
    this.#followCreationsAndDeletions(watches.primary, signal)
    const sink: EventSink = {
      signal,
      enqueue: (key, reason, change) => (change ? this.#onChange(key, change) : this.#enqueue(key, reason)),
    }
    const sources = [
      ...watches.entries.map((entry) => informerSource(this.#deps, entry)),
      resyncSource(this.#deps),
      ...(config.options.sources ?? []).map((source) => userSource(this.#deps, source)),
    ]
    for (const source of sources) source(sink)
  }

  /** In place of `start`: reconciles each chosen object once, oldest first. It follows no event and sets no timer. */
  async reconcileOnce(isChosen: (object: KubeObject) => boolean): Promise<SingleReconcile[]> {
    const { config, watches, limits } = this.#deps
    const objects = watches.primary.all().sort(oldestFirst)
    this.#scheduler.stop()
    this.#shards.add([0])
    limits.rebuild(objects, () => false)
    const waiting = objects.filter(isChosen).entries()
    const results: SingleReconcile[] = []
    const work = async (): Promise<void> => {
      for (const [index, object] of waiting) results[index] = await this.#reconcileAlone(object)
    }
    await Promise.all(Array.from({ length: config.concurrency }, work))
    return results
  }

  async #reconcileAlone(object: KubeObject): Promise<SingleReconcile> {
    const run = createReconciliation(this.#deps, {
      key: keyOf(object.metadata),
      reason: 'startup',
      queuedMs: 0,
      streak: noStreak,
      timer: 'ended',
    })
    const { state, error, stoppedAt, awaitsRollout } = await reconcileKey(run)
    const result = { object, stoppedAt, awaitsRollout, error: error?.message }
    if (state) return { ...result, standing: normalised(state.standing) }
    // A real manager would record this error only if it kept coming.
    if (error?.class === 'Transient')
      return { ...result, standing: { state: 'Reconciling', reason: 'Transient', message: error.message } }
    return {
      ...result,
      standing: run.reconciled.current && this.#deps.status.read(run.reconciled.current).standing,
    }
  }

  /** Starts no more reconciles, and resolves when those under way have ended. */
  stop(): Promise<void> {
    this.#stopping.abort()
    this.#scheduler.stop()
    return this.#workers.ended()
  }

  /** Aborts `ctx.signal` in each reconcile under way, or in those of one shard. */
  abortReconciles(reason: Error, shard?: number): void {
    this.#running.abort(reason, (key) => shard === undefined || this.#shards.of(key) === shard)
  }

  activity(): Activity {
    return {
      queued: this.#scheduler.queued,
      running: this.#running.size,
      parked: this.#scheduler.countParked(),
    }
  }

  inspect(): ObjectState[] {
    return this.#deps.watches.primary.all().map((object) => {
      const key = keyOf(object.metadata)
      const started = this.#shards.has(key) && !this.#stopping.signal.aborted
      return inspectObject(this.#deps, object, { started, busy: this.#scheduler.isBusy(key) })
    })
  }

  /** A change reconciles `key` at once, unless it is an echo or its source has used up the key's budget. */
  #onChange(key: string, change: Change): void {
    if (!this.#shards.has(key) || !this.#deps.echoFilter.passes(key, change)) return
    if (this.#recordsWait(key, change)) return this.#scheduler.add(key, 'event')
    const waitMs = this.#budget?.admit(key, change) ?? 0
    if (waitMs === 0) this.#enqueue(key, 'event')
    else if (this.#scheduler.defer(key, waitMs, () => this.#enqueue(key, 'event')))
      void reportLoop(this.#deps, key, change.object)
  }

  /** Another replica of this controller has just planned a retry. If that ended our wait, the two would never rest. */
  #recordsWait(key: string, { object, previous, deleted, relisted }: Change): boolean {
    const { watches, status } = this.#deps
    if (!previous || deleted || relisted || object.metadata.uid !== watches.object(key)?.metadata.uid)
      return false
    const { nextRetryTime } = status.read(object)
    return nextRetryTime !== undefined && nextRetryTime !== status.read(previous).nextRetryTime
  }

  #enqueue(key: string, reason: QueueReason): void {
    const { config, watches } = this.#deps
    // Under the default retry policy a change ends the wait after an error. A bounded policy keeps its delays.
    const endsWait =
      reason !== 'resync' && (!config.policy.delays || watches.object(key)?.metadata.deletionTimestamp)
    if (endsWait) this.#scheduler.wake(key, reason)
    else this.#scheduler.add(key, reason)
  }

  async #process(request: ReconcileRequest): Promise<void> {
    // The key may have been queued before its shard left, or before the process was frozen.
    if (!this.#shards.has(request.key) || !this.#isLeading()) {
      this.#scheduler.done(request.key, { on: 'change' })
      return this.#drop(request.key)
    }
    const run = createReconciliation(this.#deps, request)
    this.#running.begin(run)
    this.#deps.echoFilter.beginReconcile(request.key)
    this.#deps.sharedTargets.beginReconcile(request.key)
    const outcome = await reconcileKey(run)
    // Code that has passed its deadline frees this worker, but its key stays locked until it returns.
    const { timedOutWork } = run.userCall
    if (timedOutWork) void timedOutWork.then(() => this.#finish(run, outcome))
    else this.#finish(run, outcome)
  }

  #finish(run: Reconciliation, outcome: Outcome): void {
    const { key, current } = run.reconciled
    const { watches, limits, echoFilter, sharedTargets } = this.#deps
    const { next, error } = outcome
    const { writes, missed } = echoFilter.endReconcile(key, error !== undefined)
    this.#running.end(key)
    if (!current && !watches.object(key)) this.#forget(key)
    else if (current && ranToItsEnd(outcome)) limits.releaseUnused(current)
    if (next.on === 'pool' && error?.class === 'Capacity' && error.isQuota) this.#watchQuotas()

    this.#scheduler.done(key, next)
    sharedTargets.endReconcile(key)
    this.#budget?.charge(key, writes)
    for (const change of missed) this.#onChange(key, change)
    if (!this.#shards.has(key)) this.#drop(key)
    this.#workers.start()
  }

  /** Another replica will work on the key, so what we know about it would only grow stale. */
  #drop(key: string): void {
    this.#scheduler.forget(key)
    this.#budget?.charge(key, [])
    this.#forget(key)
  }

  #forget(key: string): void {
    const { readTracker, echoFilter, writeHistory, sharedTargets, childWaits, status, limits } = this.#deps
    childWaits.end(key)
    echoFilter.forget(key)
    readTracker.clear(key)
    writeHistory.forget(key)
    sharedTargets.forget(key)
    status.forget(key)
    limits.release(key)
  }

  #followCreationsAndDeletions(primary: Informer, signal: AbortSignal): void {
    const onChange = ({ object, previous, deleted }: Change): void => {
      if (!this.#shards.has(keyOf(object.metadata))) return
      if (deleted) {
        this.#scheduler.resetBackoff(keyOf(object.metadata))
        this.#warnIfLeftSelector(object)
      } else if (!previous) this.#deps.limits.request(object)
    }
    signal.addEventListener('abort', primary.listen({ onChange }))
  }

  /** Leaving the selector looks like a deletion. No cleanup follows, since another controller may have it now. */
  #warnIfLeftSelector(object: KubeObject): void {
    const { config, events, log } = this.#deps
    const { finalizer, selector } = config.options
    const { deletionTimestamp, finalizers } = object.metadata
    if (!selector || !finalizer || deletionTimestamp || !finalizers?.includes(finalizer.name)) return
    const message = `It no longer matches this controller's selector, but keeps the finalizer ${finalizer.name}. Restore its labels before you delete it.`
    log.warn({ object: keyOf(object.metadata) }, message)
    events.record(config.fieldManager, object, { type: 'Warning', reason: 'LeftSelector', message })
  }
}

/**
 * Whether the object's status can be trusted to say if it still uses its slots. It cannot before a retry or a
 * `requeueAfter: 0`, since the reconcile may have started work that status does not show yet.
 */
const ranToItsEnd = ({ next, state, error }: Outcome): boolean =>
  next.on === 'change' ||
  next.on === 'denial' ||
  ('afterMs' in next && next.afterMs > 0 && state !== undefined && !error)

const oldestFirst = ({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number =>
  a.creationTimestamp < b.creationTimestamp ? -1 : Number(a.creationTimestamp > b.creationTimestamp)
