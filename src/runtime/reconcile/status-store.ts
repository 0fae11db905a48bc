import type { KubeObject } from '../../kube/kind.js'
import type { ConditionInput, RecordedState, Standing } from '../../resource/conditions.js'
import type { StatusReader } from '../capacity/limits.js'
import type { CreationRecord } from '../children/scope.js'
import type { StalenessRule } from '../write/reconciled-object.js'
import type { ClientScope } from '../write/scope.js'
import type { UserStatus } from '../write/status.js'

/** A state to record. Unlike one that was read, it always has a standing. */
export type NewState = RecordedState & { standing: Standing }

/** `stale` means that nothing was written, because the object has changed since the reconcile read it. */
export type WriteResult = 'changed' | 'unchanged' | 'stale'

/**
 * Keeps what a controller knows about each object: its standing, its attempts and what `createOnce` has made.
 * `SubresourceStatusStore` keeps it in the object's status. `MemoryStatusStore` is for a kind that has no
 * status, or whose status belongs to another controller. No other code needs to know which is in use.
 */
export interface StatusStore extends StatusReader, CreationRecord, StalenessRule {
  /** Whether people can read the recorded state on the object. If not, only Events can tell them. */
  readonly isVisible: boolean

  /** The standing of an object that has been reconciled and yet has no record. */
  readonly standingIfUnrecorded: Standing | undefined

  read(object: KubeObject): RecordedState

  /** Checks status fields that user code gave, and throws a `TerminalError` if they cannot be stored. */
  check(fields: unknown): UserStatus

  /** Records the outcome of a reconcile, with the user's fields, in one write. */
  write(scope: ClientScope, state: NewState, fields?: UserStatus): Promise<WriteResult>

  /** `ctx.saveStatus`: writes these fields now, even if the object has been edited since it was read. */
  save(scope: ClientScope, fields: unknown): Promise<void>

  /** Sets one condition, or with no value removes it, and leaves the rest of the status as it is. */
  setCondition(scope: ClientScope, type: string, value: ConditionInput | undefined): Promise<void>
}
