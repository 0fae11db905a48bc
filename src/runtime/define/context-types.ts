import type { Client, DeleteOptions } from '../../kube/client-types.js'
import type { MergePatch } from '../../kube/json.js'
import type { Kind, KubeObject, ManifestOf, ObjectMeta, ObjectOf, ObjectRef } from '../../kube/kind.js'
import type { Job } from '../../kube/kinds.js'
import type { Selector } from '../../kube/selector.js'
import type { Logger } from '../../observe/logger.js'
import type { ConditionInput, RuntimeStatus } from '../../resource/conditions.js'
import type { Named } from './mistakes.js'
import type { Ensured, EnsureOptions, Outside } from './outside-types.js'

/**
 * Status fields to store, merged by top-level field: an omitted one is kept and `undefined` removes one.
 * Kinds whose status the runtime does not keep have none.
 */
export type StatusUpdate<T> = T extends { status?: infer Status }
  ? 'nextRetryTime' extends keyof NonNullable<Status>
    ? Flat<Omit<NonNullable<Status>, keyof RuntimeStatus> & { conditions?: ConditionInput[] }>
    : never
  : never

/** The same type, which the compiler then prints as a list of fields. */
type Flat<T> = { [K in keyof T]: T[K] } & {}

/** Options of `ctx.get`. */
export interface ReadOptions {
  /** Reads from the server even if the kind is cached. Default: false. */
  live?: boolean
}

/** Options of `ctx.list`. */
export interface QueryOptions extends ReadOptions {
  /** Default: the reconciled object's namespace, or all of them if it has none. */
  namespace?: string
  /** Default: false. */
  allNamespaces?: boolean
  selector?: Selector
  /** Looks a value up in one of the kind's `indexes`. */
  index?: { name: string; value: string }
}

/** What every write of `ctx` takes. */
export interface DryRunOptions {
  /** Has the server check the write and store nothing. Default: false. */
  dryRun?: boolean
}

/** Options of `ctx.apply`. */
export interface ChildOptions {
  /** Takes over an existing object that has no other controller. Default: false. */
  adopt?: boolean
  /** Sets the reconciled object as the controlling owner. Default: true. */
  owner?: boolean
  /** Has the server check the write and store nothing. The child is not pruned either. Default: false. */
  dryRun?: boolean
  /**
   * `true` creates the child if it is missing, and otherwise returns it as stored. A list of paths sets those fields
   * at creation, and from then on leaves them to others.
   *
   * @example
   * await ctx.apply(Deployment, deployment, { initial: ['spec.replicas'] })
   */
  initial?: boolean | readonly string[]
  /**
   * Restarts a workload's pods when the data of one of these objects changes.
   *
   * @example
   * await ctx.apply(Deployment, deployment, { restartOn: [secret, config] })
   */
  restartOn?: readonly (KubeObject | undefined)[]
  /**
   * Deletes the child and creates it again if an immutable field has changed and the replacement is valid.
   * `'orphan'` leaves its dependents, such as a StatefulSet's pods. Default: false.
   *
   * @example
   * await ctx.apply(StatefulSet, database, { recreate: 'orphan' })
   */
  recreate?: boolean | 'orphan'
  /**
   * The child is never pruned, and outlives its owner. An owner of the same name takes it back. With `initial: true`,
   * one that has been deleted is not made again, and stalls its owner. Default: false.
   *
   * @example
   * await ctx.apply(PersistentVolumeClaim, claim, { retain: true })
   */
  retain?: boolean
}

/** A Job as it is written. */
export type JobManifest = ManifestOf<typeof Job>

/** Options of `ctx.runJob`. */
export interface RunJobOptions {
  /** The Job runs again when this changes. Default: the Job's spec. */
  key?: string | number
  /** How many Jobs of this name stay. Default: 3. */
  keep?: number
}

/** A merge patch, or a function that gets a fresh copy on each try and edits it or returns a patch. */
export type Edit<T> = MergePatch<T> | ((current: T) => MergePatch<T> | void)

/** What a reconcile can do. A name with no namespace is in that of the reconciled object. */
export interface Context<T extends KubeObject = KubeObject, Status = StatusUpdate<T>> {
  /** The object, or `undefined`. If its kind is watched, a later change to it reconciles this object again. */
  get<K extends Kind>(kind: K, ref: ObjectRef, options?: ReadOptions): Promise<ObjectOf<K> | undefined>

  /** The matching objects, in order of namespace and name. Changes are followed as for `get`. */
  list<K extends Kind>(kind: K, options?: QueryOptions): Promise<ObjectOf<K>[]>

  /** Makes a child look like this, and removes what an earlier call sent and this one does not. */
  apply<K extends Kind, Given extends keyof ObjectMeta = keyof ObjectMeta>(
    kind: K,
    object: NoInfer<ManifestOf<K>> & Named<Given>,
    options?: ChildOptions,
  ): Promise<ObjectOf<K>>

  /**
   * As `apply`, for a name that several objects may want. It gives `undefined` if the name is someone else's.
   *
   * @example
   * if (!(await ctx.claim(ConfigMap, { metadata: { name: `host-${spec.host}` } }))) return { waiting: 'for the host' }
   */
  claim<K extends Kind, Given extends keyof ObjectMeta = keyof ObjectMeta>(
    kind: K,
    object: NoInfer<ManifestOf<K>> & Named<Given>,
  ): Promise<ObjectOf<K> | undefined>

  /**
   * Goes on if all of these are Ready. Otherwise it ends the reconcile as waiting, or as failed if one is Stalled.
   * That spends no attempt and prunes nothing, and a change to the child reconciles the owner again.
   *
   * @example
   * await ctx.ready(await ctx.apply(StatefulSet, database))
   */
  ready(...children: (KubeObject | undefined)[]): Promise<void>

  /**
   * Runs a Job once for each new `key`, and returns it, also after Kubernetes has removed it. While the Job of an
   * earlier key is still running, it returns that one.
   *
   * @example
   * await ctx.ready(await ctx.runJob({ metadata: { name: 'migrate' }, spec }, { key: app.spec.version }))
   */
  runJob<Given extends keyof ObjectMeta = keyof ObjectMeta>(
    job: JobManifest & Named<Given>,
    options?: RunJobOptions,
  ): Promise<Job>

  /**
   * As `get`, but an object that is not a child of the reconciled one gives `undefined`.
   *
   * @example
   * const claim = await ctx.child(PersistentVolumeClaim, name)
   */
  child<K extends Kind>(kind: K, ref: ObjectRef, options?: ReadOptions): Promise<ObjectOf<K> | undefined>

  /**
   * As `delete`, for a child of the reconciled object only. If there is no such child, it sends nothing.
   *
   * @example
   * if (!spec.host) await ctx.deleteChild(Ingress, name)
   */
  deleteChild(kind: Kind, ref: ObjectRef, options?: DryRunOptions): Promise<void>

  /**
   * Creates a Job or Pod at most once under its name, whatever crashes. Returns it as it is now, or
   * `undefined` once it has been deleted. Another try needs another name.
   */
  createOnce<K extends Kind, Given extends keyof ObjectMeta = keyof ObjectMeta>(
    kind: K,
    object: NoInfer<ManifestOf<K>> & Named<Given>,
    options?: DryRunOptions,
  ): Promise<ObjectOf<K> | undefined>

  /**
   * Creates a resource outside the cluster, or updates it if it differs. Until it exists, matches and is ready, this
   * ends the reconcile as waiting. With `undefined`, it does so until the resource is gone.
   *
   * @example
   * const { id, observed } = await ctx.ensure(bucket, { gigabytes: spec.gigabytes })
   */
  ensure<Desired, Observed>(
    resource: Outside<Desired, Observed>,
    desired: NoInfer<NonNullable<Desired>>,
    options?: EnsureOptions,
  ): Promise<Ensured<Observed>>
  ensure<Desired, Observed>(
    resource: Outside<Desired, Observed>,
    desired: NoInfer<Desired> | undefined,
    options?: EnsureOptions,
  ): Promise<Ensured<Observed> | undefined>

  /** Changes an existing object without losing anyone else's change. Returns `undefined` if there is none. */
  patch<O extends KubeObject>(
    kind: Kind<O>,
    ref: ObjectRef,
    edit: NoInfer<Edit<O>>,
    options?: DryRunOptions,
  ): Promise<O | undefined>

  /**
   * Deletes an object in the background, and succeeds if that is done already. Of a kind in `owns`, it leaves an
   * object that another owner controls or that a person made.
   */
  delete(kind: Kind, ref: ObjectRef, options?: DeleteOptions): Promise<void>

  /** Stores a fact now, such as an outside id, even after an edit or a deletion request. If it throws, nothing is kept. */
  saveStatus(fields: Status, options?: DryRunOptions): Promise<void>

  /** Records an Event on the object, as best it can. Default type: `Normal`. */
  event(reason: string, message: string, options?: { type?: 'Normal' | 'Warning' }): void

  /** Whether the server has an `optional` kind. The object is reconciled again when it appears. */
  isServed(kind: Kind): boolean

  /** Milliseconds since 1970 on the manager's clock, which tests can move. */
  now(): number

  /** Adds the controller, the object and the reconcile id to each line. */
  readonly log: Logger

  /** Aborts at the deadline, at shutdown, and when the object passes to another replica. */
  readonly signal: AbortSignal

  /** True under `evenkeel plan`, which stores nothing in the cluster. Change nothing outside it either. */
  readonly dryRun: boolean

  /** The attempts spent so far: 0 on a first try, and otherwise `status.retryCount`. */
  readonly attempt: number

  /** For anything else. It reads from the server, checks no ownership, and leaves a conflict to you. */
  readonly client: Client
}
