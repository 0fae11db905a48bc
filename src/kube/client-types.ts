import type { Duration } from '../base/duration.js'
import type { MergePatch } from './json.js'
import type { Kind, KubeObject, Manifest, ObjectRef } from './kind.js'
import type { Selector } from './selector.js'

/** What every request takes. */
export interface CallOptions {
  signal?: AbortSignal
  /** The deadline. Default: the client's, 60 s. */
  timeout?: Duration
}

/** Options of `list` and `watch`. */
export interface ListOptions extends CallOptions {
  /** Default: every namespace. */
  namespace?: string
  selector?: Selector
  /** Such as `status.phase=Running`. */
  fieldSelector?: string
  /** Gets objects with nothing but their metadata. Default: false. */
  metadataOnly?: boolean
}

/** Options of every write. */
export interface WriteOptions extends CallOptions {
  /** Default: the client's. */
  fieldManager?: string
  /** Has the server check the write and store nothing. Default: false. */
  dryRun?: boolean
}

/** Options of `create`. */
export interface CreateOptions extends WriteOptions {
  /** An unknown field is refused, dropped with a warning, or dropped silently. Default: `Warn`. */
  fieldValidation?: 'Strict' | 'Warn' | 'Ignore'
}

/** Options of `update`. */
export interface UpdateOptions extends CreateOptions {
  /** Writes the status and nothing else. Default: everything but the status. */
  subresource?: 'status'
}

/** Options of `patch`. */
export interface PatchOptions extends UpdateOptions {
  /** Merges the lists of a built-in kind by their keys. Default: false. */
  strategic?: boolean
}

/** Options of `apply`, which always refuses an unknown field. */
export interface ApplyOptions extends Omit<UpdateOptions, 'fieldValidation'> {
  /** Takes over fields that another field manager owns. Default: false. */
  force?: boolean
}

/** Options of `delete`. */
export interface DeleteOptions extends CallOptions {
  /** Deletes only the object with this uid. Default: that of the object passed, if one was. */
  uid?: string
  /** Fails with a Conflict if the object has changed since this version. Default: any version is deleted. */
  resourceVersion?: string
  /** What happens to its children. Default: `Background`. */
  propagation?: 'Background' | 'Foreground' | 'Orphan'
  gracePeriodSeconds?: number
  /** Has the server check the deletion and remove nothing. Default: false. */
  dryRun?: boolean
}

/** Options of `logs`. */
export interface LogOptions extends CallOptions {
  container?: string
  tailLines?: number
  /** Cuts the end off a longer log. Default: 64 MiB. */
  limitBytes?: number
  /** Reads the container's run before this one. */
  previous?: boolean
  /** Starts each line with its time, as in RFC 3339, and a space. */
  timestamps?: boolean
}

/** Options of `watch`. Its `timeout` is the longest silence before it connects again. Default: 90 s. */
export type WatchOptions = ListOptions

/**
 * A watch starts with `LISTING`, a `LISTED` for each object and `SYNCED`, and does so again whenever it
 * has missed changes: what is not listed then has been deleted. After an `ERROR` it tries again by itself.
 */
export type WatchEvent<T> =
  | { type: 'LISTING' }
  | { type: 'LISTED' | 'ADDED' | 'MODIFIED' | 'DELETED'; object: T }
  | { type: 'SYNCED' | 'BOOKMARK'; resourceVersion: string }
  | { type: 'ERROR'; error: unknown }

/** One step of a JSON patch (RFC 6902). */
export interface JsonPatchStep {
  op: 'add' | 'remove' | 'replace' | 'move' | 'copy' | 'test'
  path: string
  from?: string
  value?: unknown
}

/** A typed client. A request that fails throws an `ApiError`. */
export interface Client {
  /** The namespace for a name that comes without one. */
  readonly namespace: string

  /** The object, or `undefined` if there is none. */
  get<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, options?: CallOptions): Promise<T | undefined>

  /** Every match, read in pages of 500 from one snapshot. */
  list<T extends KubeObject>(kind: Kind<T>, options?: ListOptions): Promise<T[]>

  /** Follows a kind until the signal aborts or the loop is left. It recovers from every failure and loses no change. */
  watch<T extends KubeObject>(kind: Kind<T>, options?: WatchOptions): AsyncIterable<WatchEvent<T>>

  create<T extends KubeObject, Input extends Manifest>(
    kind: Kind<T, Input>,
    object: NoInfer<Input>,
    options?: CreateOptions,
  ): Promise<T>

  /** Replaces an object, unless it has changed since its `resourceVersion`. */
  update<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>, options?: UpdateOptions): Promise<T>

  /** An object is a merge patch, and a list is a JSON patch. */
  patch<T extends KubeObject>(
    kind: Kind<T>,
    ref: ObjectRef,
    patch: NoInfer<MergePatch<T>> | JsonPatchStep[],
    options?: PatchOptions,
  ): Promise<T>

  /** Server-side apply. The object is the field manager's whole desired state: what it leaves out is removed. */
  apply<T extends KubeObject, Input extends Manifest>(
    kind: Kind<T, Input>,
    object: NoInfer<Input>,
    options?: ApplyOptions,
  ): Promise<T>

  /** Succeeds if the object is gone already. Returns it if something, such as a finalizer, still holds it. */
  delete<T extends KubeObject>(kind: Kind<T>, ref: ObjectRef, options?: DeleteOptions): Promise<T | undefined>

  /** A pod's log so far. */
  logs(pod: ObjectRef, options?: LogOptions): Promise<string>
}
