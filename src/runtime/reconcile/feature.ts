import type { Fields } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'
import type { Change } from '../cache/store.js'
import type { ChildHooks } from '../children/scope.js'
import type { Context } from '../define/context-types.js'
import type { OwnWrite } from '../watches/echo-filter.js'
import type { WatchEntry } from '../watches/watches.js'
import type { CheckedResult, Outcome } from './outcome.js'
import type { Reconciliation } from './reconciliation.js'

export type UserCode = (ctx: Context<KubeObject, Fields>) => unknown

type Awaitable<T> = T | Promise<T>

/**
 * How a feature takes part in the reconciles of one controller. The hooks are in the order in which they are called.
 * What it remembers about an object goes in a slot of `deps.states`, and so is forgotten with the object.
 */
export interface Feature extends ChildHooks {
  /** The manager is starting, and waits for this. */
  prepare?(): Promise<void>
  /** This replica begins to work on the keys that pass `isNew`. Their `objects` come oldest first. */
  start?(objects: readonly KubeObject[], isNew: (key: string) => boolean): void
  /** Whether a change must count, whatever the entry's `when` says. */
  dependsOn?(entry: WatchEntry, before: KubeObject, after: KubeObject): boolean
  /** Returns true if it has queued the key in its own way, or will. */
  intercept?(key: string, change: Change): boolean
  /** Called in every reconcile, even if the object is gone. */
  load?(run: Reconciliation): Awaitable<void>
  /** An outcome ends the reconcile without a call of the user's code. */
  before?(run: Reconciliation, object: KubeObject): Awaitable<Outcome | undefined>
  /** The user's code to call for an object that is being deleted, if any. */
  cleanup?(run: Reconciliation): Awaitable<UserCode | undefined>
  /** Adds calls to the `ctx` of one reconcile. What it returns acts on the result before any feature of the list. */
  extend?(run: Reconciliation, ctx: Context<KubeObject, Fields>): Feature
  /** The user's code has returned, or there was none to call. */
  after?(run: Reconciliation, outcome: Outcome, result: CheckedResult): Awaitable<Outcome>
  /** The outcome has been recorded. */
  ended?(run: Reconciliation, outcome: Outcome, writes: readonly OwnWrite[]): void
}
