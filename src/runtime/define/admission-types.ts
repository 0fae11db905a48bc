import type { Duration } from '../../base/duration.js'
import type { Client } from '../../kube/client-types.js'
import type { Kind, KubeObject } from '../../kube/kind.js'
import type { Selector } from '../../kube/selector.js'

/** What a request does to an object. A patch or an apply is a `CREATE` or an `UPDATE`. */
export type Operation = 'CREATE' | 'UPDATE' | 'DELETE'

/** Who made a request, as the API server has authenticated them. */
export interface UserInfo {
  username: string
  uid?: string
  groups: string[]
  extra?: Record<string, string[]>
}

/** The second argument of `mutate` and `validate`. Its functions can be destructured. */
export interface AdmissionContext<T> {
  /** The stored object. There is none on `CREATE`. */
  readonly old: T | undefined
  readonly operation: Operation
  readonly user: UserInfo
  /** Nothing will be stored, so change nothing anywhere else. */
  readonly dryRun: boolean
  /** Shows a warning to the user, whether or not the request is allowed. */
  readonly warn: (message: string) => void
  /** Reads from the API server. A name alone is looked for in the request's namespace. */
  readonly get: Client['get']
  /** Reads from the API server: in the request's namespace, unless another is given. */
  readonly list: Client['list']
}

/** Options of `defineAdmission`. */
export interface AdmissionOptions<T> {
  /** Names it in denials, logs and metrics. Default: the lower-case kind. */
  name?: string
  /** Edits the object in place. It may be called more than once for one request. */
  mutate?(object: T, ctx: AdmissionContext<T>): unknown
  /** Returns a message to deny the request. On `DELETE` it gets the stored object. */
  validate?(object: T, ctx: AdmissionContext<T>): string | void | Promise<string | void>
  /** Default: `CREATE` and `UPDATE`. */
  operations?: readonly Operation[]
  /** Only objects with these labels. Default: all. */
  selector?: Selector
  /**
   * Only namespaces with these labels. For a built-in kind, `kube-system` and the manager's own namespace are left
   * out, unless this names them by `kubernetes.io/metadata.name` or is `{}`.
   */
  namespaceSelector?: Selector
  /** Only requests for which each CEL `expression` is true. The API server evaluates them. Default: none. */
  matchConditions?: readonly { name: string; expression: string }[]
  /** What becomes of a request when a handler throws or is late, or no replica can be reached. Default: `Fail`. */
  failurePolicy?: 'Fail' | 'Ignore'
  /** From 1 to 30 s. Default: 10 s. */
  timeout?: Duration
  /** The kinds that `get` and `list` read, so that the manager gets permission. */
  reads?: readonly Kind[]
}

/** Admission webhooks for a kind, ready to be given to a manager or exported from a module. */
export interface Admission {
  readonly kind: Kind
  readonly handlers: AdmissionOptions<KubeObject>
}
