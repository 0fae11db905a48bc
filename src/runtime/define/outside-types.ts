import type { Duration } from '../../base/duration.js'
import type { Kind, KubeObject } from '../../kube/kind.js'

/** What each handler of an outside resource is given. */
export interface OutsideCall<T = KubeObject, Api = unknown> {
  /** What `connect` returned. */
  api: Api
  owner: T
  /** 32 hexadecimal digits that stand for this resource of this owner, also after a crash or a restore. */
  token: string
  /** The `key` that was given to `ctx.ensure`. */
  key: string | undefined
  /** Pass it to your client, so that no call outlasts the reconcile or the replica's Lease. */
  signal: AbortSignal
}

/** How to make, find, read, change and delete one type of resource. */
export interface OutsideHandlers<T = KubeObject, Api = unknown, Desired = unknown, Observed = unknown> {
  /** Resolves to the id. If it throws, the resource may exist all the same. */
  create(desired: Desired, call: OutsideCall<T, Api>): string | PromiseLike<string>
  /** The id of the resource that `create` made with this token, or `undefined`. */
  find?(call: OutsideCall<T, Api>): string | undefined | PromiseLike<string | undefined>
  /** Resolves to `undefined` if the resource is gone. */
  read(id: string, call: OutsideCall<T, Api>): Observed | undefined | PromiseLike<Observed | undefined>
  /** Without it, a difference Stalls the owner. */
  update?(id: string, desired: Desired, call: OutsideCall<T, Api>): unknown
  /** It may only begin the deletion, and may be called again while `read` finds the resource. */
  delete(id: string, call: OutsideCall<T, Api>): unknown
}

/** What the runtime may do with a resource, and how fast. The functions of the owner are asked each time. */
export interface OutsideRules<T = KubeObject, Desired = unknown, Observed = unknown> {
  /** Names it in messages, metrics and the owner's record, so it must not change. */
  name: string
  /** While the resource exists, another `create` with its token gives its id and makes nothing. Default: false. */
  idempotent?: boolean
  /** How long after a create "not found" is disbelieved. Default: 30 s. */
  readsLag?: Duration
  /** Default: each field of `desired` is equal to that of `observed`. */
  matches?(desired: Desired, observed: Observed): boolean
  /** Default: it is ready once it exists. */
  ready?(observed: Observed): boolean
  /** It is never deleted. Default: false. */
  retain?(owner: T, key: string | undefined): boolean | undefined
  /** It is never created, updated or deleted. Default: false. */
  readOnly?(owner: T, key: string | undefined): boolean | undefined
  /** The id of an existing resource to manage. No other owner may hold it. */
  adopt?(owner: T, key: string | undefined): string | undefined
  /** The most calls for each account, such as `'10/s'` or `'1200/h'`. Default: no limit. */
  rate?: string
  /** Each account has its own `rate`, and its own pause after a 429. Default: there is one. */
  account?(owner: T): string | undefined
  /** How often drift is looked for. 0 means never. Default: 10 minutes. */
  poll?: Duration
}

/** A type of resource outside the cluster, for a controller's `outside` and for `ctx.ensure`. */
export interface Outside<Desired = unknown, Observed = unknown>
  extends
    OutsideHandlers<KubeObject, unknown, Desired, Observed>,
    OutsideRules<KubeObject, Desired, Observed> {
  /** The kind of its owners. */
  readonly kind: Kind
  connect?(owner: KubeObject, ctx: object): unknown
}

/** A resource that exists, matches and is ready. */
export interface Ensured<Observed = unknown> {
  id: string
  /** What `read` returned. */
  observed: Observed
}

/** Options of `ctx.ensure`. */
export interface EnsureOptions {
  /** Tells apart several resources of one type that belong to one owner. */
  key?: string
}
