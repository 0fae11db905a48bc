import { Counter, Gauge, Histogram, Registry } from 'prom-client'
import { isClassifiedConflict } from '../../failure/classify.js'
import { isFailedFetch } from '../../failure/service-errors.js'
import type { Clock } from '../../observe/clock.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { ControllerObserver, ControllerSnapshot, Observer, ReconcileSummary } from './observer.js'

const reconcileBuckets = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300]
const queueBuckets = [1e-5, 1e-4, 0.001, 0.01, 0.1, 1, 10, 100, 1000]
const conflictOperations = ['status', 'finalizer', 'patch', 'apply', 'create', 'delete']
// These are JavaScript's nearest match for a panic in Go.
const bugs = [TypeError, RangeError, ReferenceError]
const isBug = (thrown: unknown): boolean =>
  bugs.some((bug) => thrown instanceof bug) && !isFailedFetch(thrown)

/** A manager's metrics. Those that controller-runtime has too carry its names, so that its dashboards work. */
export class Metrics implements Observer {
  readonly registry = new Registry()
  readonly #clock: Clock
  readonly #snapshots = new Map<string, () => ControllerSnapshot>()

  readonly #reconciles = this.#counter(
    'controller_runtime_reconcile_total',
    'Reconciles, by result.',
    'result',
  )
  readonly #reconcileErrors = this.#counter(
    'controller_runtime_reconcile_errors_total',
    'Reconciles that ended in a Retriable or Terminal error.',
  )
  readonly #terminalErrors = this.#counter(
    'controller_runtime_terminal_reconcile_errors_total',
    'Reconciles that ended in a Terminal error.',
  )
  readonly #panics = this.#counter(
    'controller_runtime_reconcile_panics_total',
    'Reconciles that threw a TypeError, RangeError or ReferenceError.',
  )
  readonly #timeouts = this.#counter(
    'controller_runtime_reconcile_timeouts_total',
    'Reconciles that passed their deadline.',
  )
  readonly #reconcileTime = this.#histogram(
    'controller_runtime_reconcile_time_seconds',
    'The length of a reconcile.',
    reconcileBuckets,
  )
  readonly #maxWorkers = this.#gauge(
    'controller_runtime_max_concurrent_reconciles',
    'The most reconciles at once.',
  )
  readonly #adds = this.#counter('workqueue_adds_total', 'Keys added to the queue.', 'name')
  readonly #retries = this.#counter('workqueue_retries_total', 'Keys requeued after an error.', 'name')
  readonly #queueTime = this.#histogram(
    'workqueue_queue_duration_seconds',
    'The wait for a worker.',
    queueBuckets,
    'name',
  )
  readonly #workTime = this.#histogram(
    'workqueue_work_duration_seconds',
    'The time that a worker spent on a key.',
    queueBuckets,
    'name',
  )
  readonly #errors = this.#counter(
    'evenkeel_errors_total',
    'Errors that ended a reconcile, by class.',
    'class',
  )
  readonly #conflicts = this.#counter('evenkeel_conflicts_total', 'Conflicts, absorbed or not.')
  readonly #conflictsExhausted = this.#counter(
    'evenkeel_conflict_retries_exhausted_total',
    'Writes that used up their conflict retries.',
    'operation',
  )
  readonly #exhausted = this.#counter(
    'evenkeel_retries_exhausted_total',
    'Objects that used up a bounded policy.',
  )
  readonly #throttled = this.#counter(
    'evenkeel_throttled_reconciles_total',
    'Reconciles that were put off to break a loop, by the field manager whose changes triggered them.',
    'manager',
  )

  readonly #requests = new Counter({
    name: 'rest_client_requests_total',
    help: 'Requests to the API server.',
    labelNames: ['code', 'method', 'host'],
    registers: [this.registry],
  })
  readonly #leading = new Gauge({
    name: 'leader_election_master_status',
    help: '1 while this replica holds the lease.',
    labelNames: ['name'],
    registers: [this.registry],
  })
  readonly #listFailing = new Gauge({
    name: 'evenkeel_list_failing',
    help: "1 while a controller's own kind cannot be listed.",
    labelNames: ['resource'],
    registers: [this.registry],
  })
  readonly #paused = new Gauge({
    name: 'evenkeel_paused',
    help: '1 while the API server is out of reach.',
    registers: [this.registry],
  })

  constructor(clock: Clock) {
    this.#clock = clock
    const ages = ({ runningMs }: ControllerSnapshot): number[] => runningMs.map((ms) => ms / 1000)
    this.#sampled(
      'controller_runtime_active_workers',
      'Reconciles under way.',
      ({ runningMs }) => runningMs.length,
    )
    this.#sampled('evenkeel_parked_objects', 'Objects that wait for room in a pool.', ({ parked }) => parked)
    this.#sampled('workqueue_unfinished_work_seconds', 'The summed age of reconciles under way.', (now) =>
      ages(now).reduce((sum, age) => sum + age, 0),
    )
    this.#sampled(
      'workqueue_longest_running_processor_seconds',
      'The age of the oldest reconcile under way.',
      (now) => Math.max(0, ...ages(now)),
    )
    const depth: Gauge = this.#gauge(
      'workqueue_depth',
      'Keys that wait for a worker.',
      ['name', 'priority'],
      (controller, { queued, backlog }) => {
        depth.set({ controller, name: controller, priority: 0 }, queued - backlog)
        depth.set({ controller, name: controller, priority: -100 }, backlog)
      },
    )
  }

  request({ method, host, code }: { method: string; host: string; code: number }): void {
    this.#requests.inc({ code: code || '<error>', method, host })
  }

  paused(paused: boolean): void {
    this.#paused.set(Number(paused))
  }

  listFailing(resource: string, failing: boolean): void {
    this.#listFailing.set({ resource }, Number(failing))
  }

  leading(lease: string, leading: boolean): void {
    this.#leading.set({ name: lease }, Number(leading))
  }

  controller(
    { name: controller, concurrency, options }: ControllerConfig,
    snapshot: () => ControllerSnapshot,
  ): ControllerObserver {
    const own = { controller }
    const queue = { controller, name: controller }
    this.#snapshots.set(controller, snapshot)
    for (const metric of options.metrics ?? []) this.registry.registerMetric(metric)

    // A series that first appears at 1 shows no increase, so each starts at 0.
    for (const counter of [
      this.#reconcileErrors,
      this.#terminalErrors,
      this.#panics,
      this.#timeouts,
      this.#conflicts,
      this.#exhausted,
    ])
      counter.inc(own, 0)
    for (const counter of [this.#adds, this.#retries]) counter.inc(queue, 0)
    for (const result of ['success', 'error', 'requeue', 'requeue_after'])
      this.#reconciles.inc({ controller, result }, 0)
    for (const each of ['Transient', 'Capacity', 'Retriable', 'Terminal'])
      this.#errors.inc({ controller, class: each }, 0)
    for (const operation of conflictOperations) this.#conflictsExhausted.inc({ controller, operation }, 0)
    this.#reconcileTime.zero(own)
    for (const histogram of [this.#queueTime, this.#workTime]) histogram.zero(queue)
    this.#maxWorkers.set(own, concurrency)

    const ended = (
      { result, errors, willRetry, timedOut, retriesExhausted }: ReconcileSummary,
      seconds: number,
    ): void => {
      this.#workTime.observe(queue, seconds)
      if (!result) return
      this.#reconciles.inc({ controller, result })
      this.#reconcileTime.observe(own, seconds)
      if (willRetry) this.#retries.inc(queue)
      if (timedOut) this.#timeouts.inc(own)
      if (retriesExhausted) this.#exhausted.inc(own)
      if (result === 'error') this.#reconcileErrors.inc(own)
      if (result === 'error' && errors.some((error) => error.class === 'Terminal'))
        this.#terminalErrors.inc(own)
      if (errors.some(({ thrown }) => isBug(thrown))) this.#panics.inc(own)
    }
    return {
      registry: this.registry,
      queued: () => this.#adds.inc(queue),
      conflictRetriesExhausted: (operation) => this.#conflictsExhausted.inc({ controller, operation }),
      throttled: (manager) => this.#throttled.inc({ controller, manager }),
      reconcileStarted: ({ queuedMs }) => {
        const startedAt = this.#clock.monotonic()
        this.#queueTime.observe(queue, queuedMs / 1000)
        return {
          error: (error, absorbed) => {
            if (isClassifiedConflict(error)) this.#conflicts.inc(own)
            if (!absorbed) this.#errors.inc({ controller, class: error.class })
          },
          ended: (summary) => ended(summary, (this.#clock.monotonic() - startedAt) / 1000),
        }
      },
    }
  }

  #counter(name: string, help: string, ...labels: string[]): Counter {
    return new Counter({ name, help, labelNames: ['controller', ...labels], registers: [this.registry] })
  }

  #histogram(name: string, help: string, buckets: number[], ...labels: string[]): Histogram {
    return new Histogram({
      name,
      help,
      buckets,
      labelNames: ['controller', ...labels],
      registers: [this.registry],
    })
  }

  #gauge(
    name: string,
    help: string,
    labels: string[] = [],
    sample?: (controller: string, snapshot: ControllerSnapshot) => void,
  ): Gauge {
    const collect = (): void =>
      this.#snapshots.forEach((snapshot, controller) => sample?.(controller, snapshot()))
    return new Gauge({
      name,
      help,
      labelNames: ['controller', ...labels],
      registers: [this.registry],
      collect,
    })
  }

  #sampled(name: string, help: string, valueOf: (snapshot: ControllerSnapshot) => number): void {
    const ofQueue = name.startsWith('workqueue_')
    const gauge: Gauge = this.#gauge(name, help, ofQueue ? ['name'] : [], (controller, snapshot) =>
      gauge.set(ofQueue ? { controller, name: controller } : { controller }, valueOf(snapshot)),
    )
  }
}
