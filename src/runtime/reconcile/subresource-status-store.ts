import { equal } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'
import type { Clock } from '../../observe/clock.js'
import {
  poolOf,
  recordedStateIn,
  type ConditionInput,
  type RecordedState,
  type Standing,
} from '../../resource/conditions.js'
import type { Resource } from '../../resource/resource-types.js'
import { refreshAfterConflict, takeFromWatch, waitForOtherWriters } from '../write/newest-version.js'
import type { SeenBy } from '../write/reconciled-object.js'
import type { ClientScope } from '../write/scope.js'
import { applyStatus, changesStatus, type StatusChange, type UserStatus } from '../write/status.js'
import { write, type Attempt } from '../write/write.js'
import { ownedStatus, statusOf } from '../managed-fields/owned-status.js'
import { checkStatus } from './check-status.js'
import type { NewState, StatusStore, WriteResult } from './status-store.js'

/** Keeps each object's state in its status subresource, where it survives a restart. */
export class SubresourceStatusStore implements StatusStore {
  readonly isVisible = true
  readonly standingIfUnrecorded = undefined
  readonly #resource: Resource
  readonly #fieldManager: string
  readonly #clock: Clock
  readonly #timeField: string | undefined

  constructor(resource: Resource, fieldManager: string, clock: Clock, timeField?: string) {
    this.#timeField = timeField
    this.#resource = resource
    this.#fieldManager = fieldManager
    this.#clock = clock
  }

  read(object: KubeObject): RecordedState {
    const status = statusOf(object)
    // An earlier operator's Stalled must not stop us. A restore can drop `managedFields`, but we always write the count.
    const isOurs =
      status.retryCount !== undefined ||
      ownedStatus(object, this.#fieldManager).conditions?.some(({ type }) => type === 'Ready')
    return recordedStateIn(isOurs ? status : undefined, object.metadata.generation)
  }

  isSettled(object: KubeObject): boolean {
    const state = this.read(object).standing?.state
    return state === 'Ready' || state === 'Stalled'
  }

  isUnseen(object: KubeObject): boolean {
    // This is the CRD's default for status.
    return equal(statusOf(object), { observedGeneration: -1 })
  }

  check(fields: unknown): UserStatus {
    return checkStatus(this.#resource, fields)
  }

  /** Even our own edit of the spec counts, since status would claim a generation that was not reconciled. */
  invalidatesResult(before: KubeObject, after: KubeObject, seenBy: SeenBy): boolean {
    if (before.metadata.generation !== after.metadata.generation) return true
    return (
      seenBy === 'read' &&
      !equal(ownedStatus(before, this.#fieldManager), ownedStatus(after, this.#fieldManager))
    )
  }

  /** The same status goes out under a newer version, unless the object has changed in a way that matters. */
  write(scope: ClientScope, state: NewState, fields: UserStatus = {}): Promise<WriteResult> {
    const { reconciled } = scope
    const basis = reconciled.require()
    const { standing, retryCount, lastRetryTime, nextRetryTime } = state
    const runtime = {
      observedGeneration: basis.metadata.generation,
      retryCount,
      lastRetryTime,
      nextRetryTime,
    }
    const change = { fields, runtime, standing }
    const isHarmless = (newer: KubeObject): boolean => !setByAnother(fields, basis, newer)

    return writeStatus(scope, async (attempt) => {
      if (attempt.number > 0) {
        await refreshAfterConflict(scope, attempt.number)
        if (reconciled.stale || !isHarmless(reconciled.require())) return 'stale'
      } else if (takeFromWatch(scope, isHarmless) && changesStatus(scope, change, this.#clock.now()))
        await waitForOtherWriters(scope, isHarmless)
      return (await this.#apply(attempt, change)) ? 'changed' : 'unchanged'
    })
  }

  async save(scope: ClientScope, given: unknown): Promise<void> {
    const fields = this.check(given)
    await this.#writeDespiteEdits(scope, () => ({ fields }))
  }

  setCondition(scope: ClientScope, type: string, value: ConditionInput | undefined): Promise<void> {
    return this.#writeDespiteEdits(scope, () => ({ condition: { type, value } }))
  }

  createdOnce(owner: KubeObject): string[] {
    return statusOf(owner).createdOnce ?? []
  }

  editCreatedOnce(scope: ClientScope, edit: (entries: string[]) => string[]): Promise<void> {
    return this.#writeDespiteEdits(scope, (owner) => {
      const before = this.createdOnce(owner)
      const createdOnce = edit(before)
      const added = createdOnce.find((entry) => !before.includes(entry))
      // An object that has started work must not look parked after a crash, or it would not count as running.
      const hasStarted = added !== undefined && poolOf(this.read(owner).standing) !== undefined
      const started: Standing = {
        state: 'Reconciling',
        reason: 'Progressing',
        message: `Created ${added?.replace(/=\{.*/, ' resource')}`,
      }
      return { runtime: { createdOnce }, standing: hasStarted ? started : undefined }
    })
  }

  /** Retries after any conflict, even an edit of the spec, since an outside id or a created child stays real. */
  #writeDespiteEdits(scope: ClientScope, changeFor: (object: KubeObject) => StatusChange): Promise<void> {
    return writeStatus(scope, async (attempt) => {
      if (attempt.number > 0) await refreshAfterConflict(scope, attempt.number)
      else takeFromWatch(scope)
      await this.#apply(attempt, changeFor(scope.reconciled.require()))
    })
  }

  #apply(attempt: Attempt, change: StatusChange): Promise<boolean> {
    return applyStatus(attempt, { timeField: this.#timeField, ...change }, this.#clock.now())
  }
}

const writeStatus = <T>(scope: ClientScope, change: (attempt: Attempt) => Promise<T>): Promise<T> =>
  write(
    scope,
    { kind: scope.reconciled.kind, address: scope.reconciled.address, operation: 'status' },
    change,
  )

/** Whether someone else has changed a status field that we are about to set, even one that we do not own yet. */
function setByAnother(fields: UserStatus, before: KubeObject, after: KubeObject): boolean {
  return Object.keys(fields).some(
    (name) => name !== 'conditions' && !equal(statusOf(before)[name], statusOf(after)[name]),
  )
}
