import { createHash } from 'node:crypto'
import { stringifyJson } from '../../kube/json-text.js'
import { keyOf, type Kind, type KubeObject } from '../../kube/kind.js'
import { normalised, ready, type RecordedState } from '../../resource/conditions.js'
import { createdOnceAnnotation } from '../ownership/marks.js'
import type { KeyStates, Slot } from '../state/key-states.js'
import { guardedPatch } from '../write/patch.js'
import type { SeenBy } from '../write/reconciled-object.js'
import type { ClientScope } from '../write/scope.js'
import { refuseStatus } from './check-status.js'
import type { NewState, StatusStore, WriteResult } from './status-store.js'

const records: Slot<{ revision: string; state: NewState }> = {}

/**
 * Keeps each object's state in memory, for a kind whose status is not ours, and never reads that status.
 * Only objects that are not Ready have a record, so a kind with many objects costs little.
 */
export class MemoryStatusStore implements StatusStore {
  readonly isVisible = false
  readonly standingIfUnrecorded = ready
  readonly #kind: Kind
  readonly #states: KeyStates

  constructor(kind: Kind, states: KeyStates) {
    this.#states = states
    this.#kind = kind
  }

  read(object: KubeObject): RecordedState {
    const record = this.#states.get(keyOf(object.metadata), records)
    return record && record.revision === revisionOf(object) ? record.state : { retryCount: 0 }
  }

  /** Ready is not remembered, and Stalled not across a restart, so every reconcile asks for its slots. */
  isSettled(): boolean {
    return false
  }

  /** After a restart, any object may have been reconciled before. */
  isUnseen(): boolean {
    return false
  }

  check(): never {
    refuseStatus(`No status is kept for ${this.#kind.kind}. Use ctx.patch to store an annotation.`)
  }

  /** Our own edit of the spec does not count, or a controller that edits its object would run twice. */
  invalidatesResult(before: KubeObject, after: KubeObject, seenBy: SeenBy): boolean {
    return seenBy === 'read' && before.metadata.generation !== after.metadata.generation
  }

  write({ reconciled }: ClientScope, given: NewState): Promise<WriteResult> {
    const object = reconciled.require()
    const before = this.read(object)
    const state = { ...given, standing: normalised(given.standing) }
    if (state.standing.state === 'Ready') this.#states.delete(reconciled.key, records)
    else this.#states.set(reconciled.key, records, { revision: revisionOf(object), state })
    const same = before.retryCount === state.retryCount && before.standing?.message === state.standing.message
    return Promise.resolve(same ? 'unchanged' : 'changed')
  }

  save(): never {
    this.check()
  }

  setCondition(): Promise<void> {
    return Promise.resolve()
  }

  createdOnce(owner: KubeObject): string[] {
    // Annotations get copied to new objects, which must not inherit the record.
    const [uid, ...entries] = owner.metadata.annotations?.[createdOnceAnnotation]?.split(' ') ?? []
    return uid === owner.metadata.uid ? entries : []
  }

  /** This record must survive a restart, so it goes in an annotation. */
  async editCreatedOnce(scope: ClientScope, edit: (entries: string[]) => string[]): Promise<void> {
    await guardedPatch(scope, {
      operation: 'patch',
      kind: this.#kind,
      address: scope.reconciled.address,
      patchFor: (owner) => {
        const entries = new Set(edit(this.createdOnce(owner)))
        return {
          metadata: { annotations: { [createdOnceAnnotation]: [owner.metadata.uid, ...entries].join(' ') } },
        }
      },
    })
  }
}

/** Changes when the generation does. Kinds such as ConfigMap have no generation, so their content stands in. */
function revisionOf(object: KubeObject): string {
  const { uid, generation, deletionTimestamp } = object.metadata
  const content = generation ?? { ...object, metadata: undefined, status: undefined }
  return createHash('sha256')
    .update(stringifyJson([uid, content, deletionTimestamp]))
    .digest('base64')
}
