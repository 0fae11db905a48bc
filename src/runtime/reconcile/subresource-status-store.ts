import { equal } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'
import type { Clock } from '../../observe/clock.js'
import {
  isRuntimePause,
  pausedCondition,
  recordedStateIn,
  type PauseReason,
  type RecordedState,
  type Standing,
} from '../../resource/conditions.js'
import type { Resource } from '../../resource/resource-types.js'
import { refreshAfterConflict, takeFromWatch, waitForOtherWriters } from '../client/newest-version.js'
import type { ReconciledObject, SeenBy } from '../client/reconciled-object.js'
import type { ClientScope } from '../client/scope.js'
import { applyStatus, changesStatus, type StatusChange, type UserStatus } from '../client/status.js'
import { ownedStatus, statusOf } from '../managed-fields/owned-status.js'
import { checkStatus } from './check-status.js'
import type { NewState, StatusStore, WriteResult } from './status-store.js'

interface PendingFields {
  uid: string
  fields: UserStatus
}

/** Keeps each object's state in its status subresource, where it survives a restart. */
export class SubresourceStatusStore implements StatusStore {
  readonly isVisible = true
  readonly standingIfUnrecorded = undefined
  readonly #resource: Resource
  readonly #fieldManager: string
  readonly #clock: Clock
  readonly #timeField: string | undefined
  /** Fields from `save` that the server has not stored yet, by key. */
  readonly #pending = new Map<string, PendingFields>()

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
    const change = (): StatusChange => ({
      fields: { ...this.#pendingFor(reconciled)?.fields, ...fields },
      runtime,
      standing,
    })
    const isHarmless = (newer: KubeObject): boolean => !setByAnother(fields, basis, newer)

    return scope.retryConflicts('status', async (attempt) => {
      if (attempt > 0) {
        await refreshAfterConflict(scope, attempt)
        if (reconciled.stale || !isHarmless(reconciled.require())) return 'stale'
      } else if (takeFromWatch(scope, isHarmless) && changesStatus(scope, change(), this.#clock.now()))
        await waitForOtherWriters(scope, isHarmless)
      const pending = this.#pendingFor(reconciled)
      const changed = await this.#apply(scope, change())
      this.#markStored(reconciled.key, pending)
      return changed ? 'changed' : 'unchanged'
    })
  }

  async save(scope: ClientScope, fields: unknown): Promise<void> {
    const { reconciled } = scope
    const merged = { ...this.#pendingFor(reconciled)?.fields, ...this.check(fields) }
    if (scope.dryRun) return this.#writeDespiteEdits(scope, () => ({ fields: merged }))
    const pending = { uid: reconciled.require().metadata.uid, fields: merged }
    this.#pending.set(reconciled.key, pending)
    await this.#writeDespiteEdits(scope, () => ({ fields: merged }))
    this.#markStored(reconciled.key, pending)
  }

  async showPause(scope: ClientScope, reason: PauseReason | undefined): Promise<void> {
    if (!reason && !statusOf(scope.reconciled.require()).conditions?.some(isRuntimePause)) return
    await this.#writeDespiteEdits(scope, () => ({ paused: reason ? pausedCondition(reason) : null }))
  }

  async savePending(scope: ClientScope): Promise<void> {
    if (this.#pendingFor(scope.reconciled)) await this.save(scope, {})
  }

  createdOnce(owner: KubeObject): string[] {
    return statusOf(owner).createdOnce ?? []
  }

  addCreatedOnce(scope: ClientScope, entry: string): Promise<void> {
    const started: Standing = { state: 'Reconciling', reason: 'Progressing', message: `Created ${entry}` }
    return this.#writeDespiteEdits(scope, (owner) => ({
      runtime: { createdOnce: [...new Set([...this.createdOnce(owner), entry])] },
      // If it still looked parked after a crash, its running child would not count against its limits.
      standing: this.read(owner).standing?.reason === 'Capacity' ? started : undefined,
    }))
  }

  removeCreatedOnce(scope: ClientScope, matches: (entry: string) => boolean): Promise<void> {
    return this.#writeDespiteEdits(scope, (owner) => ({
      runtime: { createdOnce: this.createdOnce(owner).filter((entry) => !matches(entry)) },
    }))
  }

  forget(key: string): void {
    this.#pending.delete(key)
  }

  /** Retries after any conflict, even an edit of the spec, since an outside id or a created child stays real. */
  async #writeDespiteEdits(
    scope: ClientScope,
    changeFor: (object: KubeObject) => StatusChange,
  ): Promise<void> {
    await scope.retryConflicts('status', async (attempt) => {
      if (attempt > 0) await refreshAfterConflict(scope, attempt)
      else takeFromWatch(scope)
      await this.#apply(scope, changeFor(scope.reconciled.require()))
    })
  }

  #apply(scope: ClientScope, change: StatusChange): Promise<boolean> {
    return applyStatus(scope, { ...change, timeField: this.#timeField }, this.#clock.now())
  }

  /** Fields that were saved for an earlier object of the same name do not count. */
  #pendingFor({ key, current }: ReconciledObject): PendingFields | undefined {
    const pending = this.#pending.get(key)
    return pending?.uid === current?.metadata.uid ? pending : undefined
  }

  #markStored(key: string, stored: PendingFields | undefined): void {
    // Another `save` may have added fields while this write was under way.
    if (this.#pending.get(key) === stored) this.#pending.delete(key)
  }
}

/** Whether someone else has changed a status field that we are about to set, even one that we do not own yet. */
function setByAnother(fields: UserStatus, before: KubeObject, after: KubeObject): boolean {
  return Object.keys(fields).some(
    (name) => name !== 'conditions' && !equal(statusOf(before)[name], statusOf(after)[name]),
  )
}
