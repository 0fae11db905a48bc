import { setMaxListeners } from 'node:events'
import type { ClassifiedError } from '../../failure/classification.js'
import { keyOf, oldestFirst } from '../../kube/kind.js'
import type { Change } from '../cache/store.js'
import type { ProbedPools } from '../capacity/probed-pools.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { ControllerDeps, ManagerDeps } from '../reconcile/deps.js'
import type { Feature } from '../reconcile/feature.js'
import type { Outcome } from '../reconcile/outcome.js'
import { reconcileKey } from '../reconcile/reconcile.js'
import { createReconciliation, type Reconciliation } from '../reconcile/reconciliation.js'
import type { ReconcileRequest } from '../reconcile/request.js'
import type { Observer } from '../telemetry/observer.js'
import type { EventSink, Queue, QueueReason } from '../watches/event-source.js'
import type { WatchEntry } from '../watches/watches.js'
import { informerSource, resyncSource } from './enqueue.js'
import { inspectObject, type Activity, type ObjectState } from './inspection.js'
import { assemble } from './parts.js'
import type { Pass } from './pass.js'
import { RunningReconciles, type KeyTest } from './running.js'
import { Scheduler } from './scheduler.js'
import { userSource } from './user-sources.js'
import { Workers } from './workers.js'

export interface ControllerLoopOptions {
  config: ControllerConfig
  shared: ManagerDeps
  observer: Pick<Observer, 'controller'>
  pools: Pick<ProbedPools, 'park' | 'leave'>
  /** An error has parked an object in a pool. */
  onParked: (error: ClassifiedError) => void
  /** Whether this replica works on the key, and is not handing it over. */
  isHeld: KeyTest
  /** Whether other replicas may work on some of its objects meanwhile. */
  isSplit: boolean
  pass?: Pass
}

/** Runs one controller: event sources give keys to the scheduler, and workers reconcile what it hands out. */
export class ControllerLoop {
  readonly #deps: ControllerDeps
  readonly #features: readonly Feature[]
  readonly #scheduler: Scheduler
  readonly #workers: Workers
  readonly #running: RunningReconciles
  readonly #options: ControllerLoopOptions
  #isStopped = false
  /** Set while the event sources run. */
  #sources: AbortController | undefined

  constructor(options: ControllerLoopOptions) {
    const { config, shared, observer, pools, isHeld, isSplit } = (this.#options = options)
    const { clock, processClock } = shared.world
    const onQueued = (): void => {
      this.#deps.observer.queued()
      this.#workers.start()
    }
    const scheduler = (this.#scheduler = new Scheduler({ clock, processClock, pools, isHeld, onQueued }))
    const running = (this.#running = new RunningReconciles(processClock))
    this.#workers = new Workers({
      concurrency: config.concurrency,
      isShared: shared.cache.spansNamespaces(config.kind),
      clock: processClock,
      scheduler,
      pause: shared.pause,
      process: (request) => this.#process(request),
    })
    const queue: Queue = {
      add: (key, reason) => scheduler.add(key, reason),
      wake: (key, reason) => this.#wake(key, reason),
      defer: (key, afterMs) => scheduler.defer(key, afterMs, () => this.#wake(key, 'event')),
    }
    const snapshot = () => ({
      queued: scheduler.queued,
      backlog: scheduler.backlog,
      parked: scheduler.countParked(),
      runningMs: running.runningMs(),
    })
    const { deps, features } = assemble(shared, {
      config,
      queue,
      isHeld,
      isSplit,
      observer: observer.controller(config, snapshot),
    })
    this.#deps = deps
    this.#features = features
  }

  /** The informers that must have synced before `start`. */
  get watchEntries(): readonly WatchEntry[] {
    return this.#deps.watches.entries
  }

  async prepare(): Promise<void> {
    for (const feature of this.#features) if (feature.prepare) await feature.prepare()
  }

  /** Begins to work on the keys that have just come to be held. */
  start(isNew: KeyTest): void {
    const { watches, status } = this.#deps
    if (this.#isStopped) return
    const objects = watches.primary
      .all()
      .filter(({ metadata }) => isNew(keyOf(metadata)))
      .sort(oldestFirst)
    for (const feature of this.#features) feature.start?.(objects, isNew)
    const { pass } = this.#options
    const due = pass?.choose(objects) ?? [
      ...objects.filter((object) => !status.isSettled(object)),
      ...objects,
    ]
    for (const { metadata } of due) this.#scheduler.add(keyOf(metadata), 'startup')
    if (!this.#sources && !pass) this.#startSources()
  }

  /** The next `start` runs them again. */
  stopSources(): void {
    this.#sources?.abort()
    this.#sources = undefined
  }

  /** Forgets the keys that are no longer held, and resolves when their reconciles have ended. */
  handOver(isLeaving: KeyTest): Promise<void> {
    for (const key of this.#deps.watches.keys())
      if (isLeaving(key) && !this.#running.has(key)) this.#drop(key)
    return this.#running.ended(isLeaving)
  }

  /** Starts no more reconciles, and resolves when those under way have ended. */
  stop(): Promise<void> {
    this.#isStopped = true
    this.stopSources()
    this.#scheduler.stop()
    return this.#workers.ended()
  }

  /** Aborts `ctx.signal` in each reconcile under way, or in those of some keys. */
  abortReconciles(reason: Error, isChosen: KeyTest = () => true): void {
    this.#running.abort(reason, isChosen)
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
      const started = this.#deps.isHeld(key) && !this.#isStopped
      return inspectObject(this.#deps, object, { started, busy: this.#scheduler.isBusy(key) })
    })
  }

  #startSources(): void {
    const deps = this.#deps
    const { signal } = (this.#sources = new AbortController())
    setMaxListeners(0, signal)
    const onChange = ({ object, deleted }: Change): void => {
      if (deleted) this.#scheduler.resetBackoff(keyOf(object.metadata))
    }
    signal.addEventListener('abort', deps.watches.primary.listen({ onChange }))
    const sink: EventSink = {
      signal,
      enqueue: (key, reason, change) => (change ? this.#onChange(key, change) : this.#wake(key, reason)),
    }
    const sources = [
      ...deps.watches.entries.map((entry) => informerSource(deps, this.#features, entry)),
      resyncSource(deps),
      ...(deps.config.options.sources ?? []).map((source) => userSource(deps, source)),
    ]
    for (const source of sources) source(sink)
  }

  /** A change reconciles `key` at once, unless it is an echo or a feature has other plans. */
  #onChange(key: string, change: Change): void {
    if (!this.#deps.isHeld(key) || !this.#deps.echoFilter.passes(key, change)) return
    if (!this.#features.some((feature) => feature.intercept?.(key, change))) this.#wake(key, 'event')
  }

  #wake(key: string, reason: QueueReason): void {
    const { config, watches } = this.#deps
    // A policy with its own delays keeps them, except for a deletion.
    const endsWait =
      reason !== 'resync' && (!config.policy.delays || watches.object(key)?.metadata.deletionTimestamp)
    if (endsWait) this.#scheduler.wake(key, reason)
    else this.#scheduler.add(key, reason)
  }

  async #process(taken: ReconcileRequest): Promise<void> {
    const { key } = taken
    const { pass } = this.#options
    const request = pass ? pass.admit(taken, this.#deps.watches.object(key)) : taken
    // The key may have been queued before it went to another replica, or before the process was frozen.
    const isOurs = this.#deps.isHeld(key) && this.#deps.isLeading()
    if (!isOurs || !request) {
      this.#scheduler.done(key, { on: 'change' })
      if (!isOurs) this.#drop(key)
      return
    }
    const run = createReconciliation(this.#deps, this.#features, request)
    this.#running.begin(run)
    this.#deps.echoFilter.beginReconcile(key)
    const outcome = await reconcileKey(run, this.#features)
    pass?.ended(run, outcome)
    // Code that has passed its deadline frees this worker, but its key stays locked until it returns.
    const { timedOutWork } = run.userCall
    if (timedOutWork) void timedOutWork.then(() => this.#finish(run, outcome))
    else this.#finish(run, outcome)
  }

  #finish(run: Reconciliation, outcome: Outcome): void {
    const { key } = run.reconciled
    const { watches, echoFilter, states, isHeld } = this.#deps
    const { next, state, error } = outcome
    const { writes, missed } = echoFilter.endReconcile(key, error !== undefined)
    this.#running.end(key)
    for (const feature of this.#features) feature.ended?.(run, outcome, writes)
    if (next.on !== 'stale' && (next.on !== 'backoff' || state)) states.conclude(key, run.scope.startedAt)
    if (next.on === 'pool' && error) this.#options.onParked(error)

    // The changes that came meanwhile go after the outcome, since they end the wait that it begins.
    this.#scheduler.done(key, next)
    for (const change of missed) this.#onChange(key, change)
    if (!isHeld(key)) this.#drop(key)
    else if (!watches.object(key) && !this.#scheduler.isBusy(key)) states.forget(key)
    this.#workers.start()
  }

  /** Another replica will work on the key, so what we know about it would only grow stale. */
  #drop(key: string): void {
    this.#scheduler.forget(key)
    this.#deps.states.forget(key)
  }
}
