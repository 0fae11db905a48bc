import { createHash } from 'node:crypto'
import { stringifyJson } from '../../kube/json-text.js'
import { keyOf, type Kind, type KubeObject } from '../../kube/kind.js'
import { normalised, ready, type RecordedState } from '../../resource/conditions.js'
import { guardedPatch } from '../client/patch.js'
import type { SeenBy } from '../client/reconciled-object.js'
import type { ClientScope } from '../client/scope.js'
import { refuseStatus } from './check-status.js'
import type { NewState, StatusStore, WriteResult } from './status-store.js'

/** Its value is the owner's uid and then each entry, separated by spaces. */
export const createdOnceAnnotation = 'evenkeel.dev/created-once'

/**
 * Keeps each object's state in memory, for a kind whose status is not ours, and never reads that status.
 * Only objects that are not Ready have a record, so a kind with many objects costs little.
 */
export class MemoryStatusStore implements StatusStore {
  readonly isVisible = false
  readonly standingIfUnrecorded = ready
  readonly #kind: Kind
  readonly #records = new Map<string, { revision: string; state: NewState }>()

  constructor(kind: Kind) {
    this.#kind = kind
  }

  read(object: KubeObject): RecordedState {
    const record = this.#records.get(keyOf(object.metadata))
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
    if (state.standing.state === 'Ready') this.#records.delete(reconciled.key)
    else this.#records.set(reconciled.key, { revision: revisionOf(object), state })
    const same = before.retryCount === state.retryCount && before.standing?.message === state.standing.message
    return Promise.resolve(same ? 'unchanged' : 'changed')
  }

  save(): never {
    this.check()
  }

  showPause(): Promise<void> {
    return Promise.resolve()
  }

  savePending(): Promise<void> {
    return Promise.resolve()
  }

  createdOnce(owner: KubeObject): string[] {
    // Annotations get copied to new objects, which must not inherit the record.
    const [uid, ...entries] = owner.metadata.annotations?.[createdOnceAnnotation]?.split(' ') ?? []
    return uid === owner.metadata.uid ? entries : []
  }

  addCreatedOnce(scope: ClientScope, entry: string): Promise<void> {
    return this.#editCreatedOnce(scope, (entries) => [...entries, entry])
  }

  removeCreatedOnce(scope: ClientScope, matches: (entry: string) => boolean): Promise<void> {
    return this.#editCreatedOnce(scope, (entries) => entries.filter((entry) => !matches(entry)))
  }

  /** This record must survive a restart, so it goes in an annotation. */
  async #editCreatedOnce(scope: ClientScope, edit: (entries: string[]) => string[]): Promise<void> {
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

  forget(key: string): void {
    this.#records.delete(key)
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
