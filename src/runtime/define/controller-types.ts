import type { Metric } from 'prom-client'
import type { ErrorClass } from '../../failure/classification.js'
import type { ConflictBudget } from '../../failure/conflict-retry.js'
import type { RetryOptions } from '../../failure/policy.js'
import type { Kind, KubeObject, ObjectRef } from '../../kube/kind.js'
import type { PolicyRule } from '../../kube/kinds.js'
import type { Selector } from '../../kube/selector.js'
import type { Duration } from '../../base/duration.js'
import type { Standing } from '../../resource/conditions.js'
import type { SourceOptions } from '../cache/cache.js'
import type { Context, StatusUpdate } from './context-types.js'
import type { Outside } from './outside-types.js'

/** A message, with or without a one-word reason for the condition. */
export type Note = string | { reason: string; message: string }

/** What `cleanup` may return. */
export interface CleanupResult {
  /** Healthy but not there yet. It runs again on a change, or after `requeueAfter`. */
  waiting?: Note
  /** Runs again then. 0 takes the next step at once. */
  requeueAfter?: Duration
}

/** What `reconcile` may return. With neither `waiting` nor `failed`, the object is Ready. */
export interface Result<T extends KubeObject = KubeObject, Status = StatusUpdate<T>> extends CleanupResult {
  status?: Status
  /** It ended badly: the object is Stalled, and is not retried. */
  failed?: Note
  /** A stage is done, so the count of attempts starts again. */
  progressed?: boolean
  /**
   * Whether to delete the children that this reconcile did not apply, of the kinds that have `prune` in `owns`.
   * Default: yes, unless the result has `waiting` or `failed`, or has `requeueAfter` and no `status`.
   */
  prune?: boolean
}

/** It does not name the object's type, so that the compiler's message about a wrong status need not print that. */
export type ReconcileReturn<Status> =
  Promise<Result<KubeObject, Status> | void> | Result<KubeObject, Status> | void

/** A failure or a parking that is about to be recorded. */
export interface Failure {
  class: Exclude<ErrorClass, 'Transient'>
  /** The object is Stalled. Under the default policy, a denial is still tried again. */
  final: boolean
  reason: string
  message: string
  retryCount: number
  /** Milliseconds since 1970 on the manager's clock. */
  time: number
  /** Where the object is parked, for the class `Capacity`. */
  pool?: string
  /** What parked it: one of the controller's `limits`, a ResourceQuota, or any other error of that class. */
  parkedBy?: 'limit' | 'quota' | 'error'
  /** What was thrown. An object that one of its `limits` keeps out has none. */
  error?: unknown
}

/** What `onError` is told besides the error. */
export interface ErrorReport<T> {
  object: T
  class: ErrorClass
  /** A 409, or a failed patch test, that a fresh read can cure. */
  conflict: boolean
  /** The write was tried again, so the reconcile went on. */
  absorbed: boolean
}

/** Named ways to look objects up. Each gives the values that an object is found by. */
export type Indexes<T> = Record<string, (object: T) => string | readonly string[] | undefined>

/** The controller's own objects, from the cache. */
export interface Lookup<T> {
  all(): T[]
  byIndex(name: string, value: string): T[]
}

/** What a controller can be allowed to do to a kind, besides reading it. */
export type Verb = 'create' | 'update' | 'patch' | 'delete' | 'logs'

/** What a source is given. */
export interface SourceContext {
  /** Reconciles one object, or with no argument all. A name with no namespace means each object of that name. */
  enqueue: (ref?: ObjectRef) => void
  /** Aborts when this replica stops working, and when the source has thrown. */
  signal: AbortSignal
}

/** Brings events from outside the cluster. One that throws is started again with backoff. */
export type Source = (context: SourceContext) => unknown

/** What to inherit from the operator that managed these objects before. */
export interface TakeOver {
  /** Its field managers, as `kubectl get --show-managed-fields` lists them. Kubebuilder's is `manager`. */
  managers?: readonly string[]
  /** Its finalizers. They are removed after `finalizer.cleanup` has succeeded. */
  finalizers?: readonly string[]
}

/** A kind in `owns` or `watches`, with options. */
export interface KindOptions<O extends KubeObject> extends SourceOptions {
  kind: Kind<O>
  /** Starts without the kind's CRD, and picks it up when it is installed. Default: false. */
  optional?: boolean
  indexes?: Indexes<NoInfer<O>>
  /**
   * Which changes are worth a reconcile. Creations and deletions always are. Default: all.
   *
   * @example
   * watches: [{ kind: Node, when: (old, next) => old.spec?.unschedulable !== next.spec?.unschedulable }]
   */
  when?(old: NoInfer<O>, next: NoInfer<O>): boolean
  /**
   * More that the controller may do to this kind. `logs` is for reading a Pod's log.
   *
   * @example
   * watches: [{ kind: Pod, verbs: ['delete', 'logs'] }]
   */
  verbs?: readonly Verb[]
}

/** Says whether a child is ready. Return a `Standing` to give the reason, or to say that it is Stalled. */
export type ReadinessRule<O> = { rule(child: O): boolean | Standing | undefined }['rule']

/** An entry of `owns`. */
export interface Owned<O extends KubeObject = KubeObject> extends KindOptions<O> {
  /** Deletes applied children that a Ready reconcile no longer applied. Default: false. */
  prune?: boolean
  /**
   * The owner is not Ready until each child of this kind that the reconcile made is. `true` uses `readinessOf`.
   *
   * @example
   * owns: [{ kind: Deployment, ready: true }, { kind: Database, ready: (db) => db.status?.phase === 'Up' }]
   */
  ready?: boolean | ReadinessRule<NoInfer<O>>
  /**
   * Owns children by label, where an owner reference cannot be: in another namespace, or cluster-scoped under a
   * namespaced owner. Default: false.
   *
   * @example
   * owns: [{ kind: ClusterRoleBinding, byLabel: true }]
   */
  byLabel?: boolean
}

/** An entry of `watches`. */
export interface Watched<O extends KubeObject = KubeObject, T = KubeObject> extends KindOptions<O> {
  /** More objects to reconcile when one changes. A bare name is in the changed object's namespace. */
  map?(changed: NoInfer<O>, objects: Lookup<T>): ObjectRef | readonly ObjectRef[] | undefined
}

/** Reads an object in the same namespace from the cache. Its kind must be in `watches` or `owns`. */
export type CachedReader = <O extends KubeObject>(kind: Kind<O>, name: string) => O | undefined

/**
 * A counted pool. An object that is neither Ready nor Stalled needs a slot in each of its pools before it is
 * reconciled, and keeps them for as long as `holds` is true of it. A Ready or Stalled object needs none, unless
 * `wants` says so. If the controller does not keep the kind's status, every reconcile needs a slot.
 */
export interface Limit<T = KubeObject> {
  /** The pool's name. `undefined` exempts the object. */
  pool: string | ((object: T) => string | undefined)
  /**
   * A function may read an object of a watched kind from the cache, and is asked again when that changes.
   *
   * @example
   * max: (run, cached) => cached(Team, run.spec.team)?.spec.maxRuns ?? 5
   */
  max: number | ((object: T, cached: CachedReader) => number)
  /** Whether the stored object is using its slot, as in `run.status?.phase === 'Running'`. */
  holds(object: T): boolean
  /** Whether an object that is Ready or Stalled is about to start work, and so needs its slots. Default: never. */
  wants?(object: T): boolean
}

/** Options of `defineController`. */
export interface ControllerOptions<
  T extends KubeObject = KubeObject,
  Owns extends KubeObject[] = KubeObject[],
  Watches extends KubeObject[] = KubeObject[],
  Status = StatusUpdate<T>,
  Returned = ReconcileReturn<Status>,
> {
  /** The metric label. The field manager is `evenkeel/<name>`. Default: the lower-case kind. */
  name?: string
  /** Brings the world in line with the object. It may run at any time, and more than once. */
  reconcile(object: T, ctx: Context<T, Status>): Returned
  /** Holds a deleted object until `cleanup` has succeeded. It may run twice, or before any reconcile. */
  finalizer?: {
    name: string
    /** Whether an object needs `cleanup`. While it is false, a finalizer that the runtime added goes without it. Default: all do. */
    when?(object: T): boolean
    cleanup(object: T, ctx: Context<T, Status>): Promise<CleanupResult | void> | CleanupResult | void
  }
  /** Kinds that it creates. A change to a child reconciles its owner. */
  owns?: { [I in keyof Owns]: Kind<Owns[I]> | Owned<Owns[I]> }
  /** Kinds that it caches. A change to an object reconciles those that read it. */
  watches?: { [I in keyof Watches]: Kind<Watches[I]> | Watched<Watches[I], T> }
  /** The resources outside the cluster that it passes to `ctx.ensure`. They are deleted with their owner. */
  outside?: readonly Outside[]
  /** Kinds that it reads from the server each time. */
  reads?: readonly Kind[]
  /** More that it may do to its own kind, such as `delete`. */
  verbs?: readonly Verb[]
  /** Permissions that it needs beyond those that its kinds give. */
  rules?: readonly PolicyRule[]
  /**
   * Functions that report events from elsewhere. They run while this replica works.
   *
   * @example
   * sources: [async ({ enqueue, signal }) => { for await (const name of billing.changes(signal)) enqueue(name) }]
   */
  sources?: readonly Source[]
  /**
   * Whether to leave an object alone, as the annotation `evenkeel.dev/paused: "true"` also asks. Deletion still cleans up.
   *
   * @example
   * paused: (app) => app.spec.suspend
   */
  paused?(object: T): boolean | undefined
  /**
   * Inherits an earlier operator's fields on children, its conditions and its finalizers.
   *
   * @example
   * takeOver: { managers: ['manager'], finalizers: ['example.com/finalizer'] }
   */
  takeOver?: TakeOver
  /** Which objects it reconciles. Default: all. */
  selector?: Selector
  indexes?: Indexes<T>
  /** How many objects it reconciles at once. Default: 16. */
  concurrency?: number
  /** With `false`, all of its objects are in the first shard, and so on one replica. Default: true, unless it has `limits`. */
  sharded?: boolean
  /** The deadline of one reconcile. Default: 5 minutes. */
  timeout?: Duration
  /** How often every object is reconciled though nothing has changed. 0 means never. Default: 1 hour. */
  resync?: Duration
  /** Default: back off up to 5 minutes, without end. */
  retry?: RetryOptions
  /** For status, finalizer, `ctx.patch`, `ctx.apply`, `ctx.createOnce` and `ctx.delete` writes. Default: 3 retries from 200 ms. */
  conflictRetry?: ConflictBudget
  limits?: readonly Limit<T>[]
  /**
   * A status field that gets the time whenever the status changes, and only then.
   *
   * @example
   * changeTimeField: 'updatedAt'
   */
  changeTimeField?: string
  /** Status fields for the write that records a failure or a parking. It must be pure. */
  onFailure?(object: T, failure: Failure): Status | undefined
  /** Sees every error, with the class that the runtime acts on. It also sees conflicts that were retried. */
  onError?(error: unknown, report: ErrorReport<T>): void
  /**
   * Is told after a reconcile that has stored a new status, so that a metric counts only what took effect. A change
   * whose response was lost, or that a crash followed, is missed.
   *
   * @example
   * onStatusChange: (backup, previous) => backup.status?.done && !previous.status?.done && finished.inc()
   */
  onStatusChange?(object: T, previous: T): unknown
  /** Metrics of its own to serve, each made with `registers: []`. */
  metrics?: readonly Metric[]
}

/** Options with their object types erased, as the runtime sees them. */
export type AnyControllerOptions = ControllerOptions<
  KubeObject,
  KubeObject[],
  KubeObject[],
  Record<string, unknown>
>

/** A controller, ready to be given to a manager or exported from a module. */
export interface Controller {
  readonly name: string
  readonly kind: Kind
  readonly options: AnyControllerOptions
}
