// What a process remembers between an owner's reconciles. Without it the runtime waits longer, and is no less careful.
import type { HeldId } from '../../ownership/outside-record.js'
import type { Reconciliation } from '../../reconcile/reconciliation.js'
import type { Slot } from '../../state/key-states.js'

/** About one resource. Times are on the monotonic clock. */
export interface ItemMemory {
  /** When the last create, update or delete ended. */
  changedAt?: number
  /** The intent of a create that was stored, or may have been, and then not sent. */
  unsent?: string
  /** An id that `create` gave, in case it could not be stored, and the intent that it answers. */
  created?: { id: string; intent: string | undefined }
  /** Why the last create gave no id. */
  createError?: unknown
  /** When its creation began, until it is ready. */
  creatingSince?: number
  /** What was last sent to `create` or `update`. */
  sent?: unknown
  /** What it was last seen to match. */
  matched?: unknown
  /** A read has shown it missing or different, and none has shown it right since. */
  isAmiss?: boolean
  /** The id that `read` has shown, and whose deletion the service has then accepted. */
  deletedId?: string
  /** How many reconciles in a row have waited for it. */
  waits: number
  /** How many updates in a row have sent the same, and not made it match. */
  updates: number
  /** How many creates in a row have given an id that `read` has never shown. */
  unseen: number
}

export interface OwnerMemory {
  readonly uid: string
  /** The annotation as it was last seen or written. */
  text: string | undefined
  /** The last annotation that there was, since `kubectl replace` drops it. */
  lastText?: string
  /** Since when no other process can have begun a call. Their clocks are not ours, so a stored time is no use. */
  aloneSince: number
  readonly items: Map<string, ItemMemory>
  /** The ids as they were last seen or written. They stand in for status, for a kind whose status is not ours. */
  held: HeldId[]
}

const slot: Slot<OwnerMemory> = {}

export function memoryOf({ deps, reconciled }: Reconciliation, text: string | undefined): OwnerMemory {
  const { uid } = reconciled.require().metadata
  const known = deps.states.get(reconciled.key, slot)
  if (known?.uid === uid && known.text === text) return known
  const same = known?.uid === uid ? known : { uid, items: new Map<string, ItemMemory>(), held: [] }
  return deps.states.set(reconciled.key, slot, { ...same, text, aloneSince: deps.world.clock.monotonic() })
}
