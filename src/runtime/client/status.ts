import { clone, equal, own, type Fields } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'
import {
  conditionsFor,
  isRuntimePause,
  runtimeConditionTypes,
  stamp,
  type ConditionInput,
  type RuntimeStatus,
  type Standing,
} from '../../resource/conditions.js'
import { ownedStatus, statusOf, type Status } from '../managed-fields/owned-status.js'
import { isOwnedAtOtherVersion } from '../managed-fields/trim.js'
import { repairRemovedVersion } from './removed-version.js'
import type { ClientScope } from './scope.js'
import { patchIfMisfit, patchStatus } from './status-patch.js'
import { differsFrom, failedAsGone, track } from './track.js'

/** The status fields that a controller's own code sets. */
export type UserStatus = Fields & { conditions?: ConditionInput[] }

/** A change to status. In `fields` and `runtime`, `undefined` removes a field. */
export interface StatusChange {
  fields?: UserStatus
  runtime?: Omit<RuntimeStatus, 'conditions'>
  standing?: Standing
  /** Sets the `Paused` condition, or with `null` removes it. */
  paused?: ConditionInput | null
  /** The field that gets the time, if anything is written. */
  timeField?: string
}

/**
 * Applies the reconciled object's status once, with its newest known resourceVersion as a precondition.
 * Resolves to false if nothing had to be written.
 */
export async function applyStatus(scope: ClientScope, change: StatusChange, now: number): Promise<boolean> {
  const { client, fieldManager, reconciled } = scope
  const { kind, address } = reconciled
  const object = reconciled.require()
  const owned = ownedStatus(object, fieldManager)
  const desired = desiredStatus(object, owned, change, now)
  if (isUpToDate(scope, desired, owned)) return false
  if (change.timeField) desired[change.timeField] = new Date(now).toISOString()

  try {
    const manifest = {
      metadata: { ...address, resourceVersion: object.metadata.resourceVersion },
      status: desired,
    }
    const request = client.apply(kind, manifest, { subresource: 'status', fieldManager, force: true })
    const response = await track(scope, {
      kind,
      address,
      request,
      madeVersion: differsFrom(object.metadata),
    }).catch((refusal: unknown) =>
      patchIfMisfit(scope, object, wholeStatus(statusOf(object), owned, desired), refusal),
    )
    const removals = leftovers(statusOf(response), desired)
    if (Object.keys(removals).length > 0) await patchStatus(scope, response, removals)
    return true
  } catch (error) {
    const target = { kind, address, basis: object.metadata.resourceVersion }
    if (await repairRemovedVersion(scope, target, error)) return applyStatus(scope, change, now)
    // A deleted object is reported as that, and not as a 404 that would spend an attempt.
    if (await failedAsGone(scope, kind, object, error)) reconciled.require()
    throw error
  }
}

/** Whether {@link applyStatus} would send anything. */
export function changesStatus(scope: ClientScope, change: StatusChange, now: number): boolean {
  const object = scope.reconciled.require()
  const owned = ownedStatus(object, scope.fieldManager)
  return !isUpToDate(scope, desiredStatus(object, owned, change, now), owned)
}

function isUpToDate({ reconciled, fieldManager }: ClientScope, desired: Status, owned: Status): boolean {
  const object = reconciled.require()
  return (
    isStored(desired, owned, statusOf(object)) &&
    !isOwnedAtOtherVersion(reconciled.kind, object, fieldManager, 'status')
  )
}

/** The status that an apply of `desired` is meant to leave: other writers' fields and conditions stay. */
function wholeStatus(stored: Status, owned: Status, desired: Status): Status {
  const ours = [...(owned.conditions ?? []), ...(desired.conditions ?? [])].map(({ type }) => type)
  const theirs = (stored.conditions ?? []).filter(
    (condition) => !ours.includes(condition.type) && !isOutdated(condition, desired),
  )
  return clone({ ...stored, ...desired, conditions: [...(desired.conditions ?? []), ...theirs] })
}

/** An apply that leaves a field out removes it only if no other field manager owns it too. This patch does. */
function leftovers(stored: Status, desired: Status): Fields {
  const dropped = Object.keys(desired).filter(
    (name) => desired[name] === undefined && Object.hasOwn(stored, name),
  )
  const patch: Fields = Object.fromEntries(dropped.map((name) => [name, null]))
  const conditions = stored.conditions?.filter((condition) => !isOutdated(condition, desired))
  return conditions?.length === stored.conditions?.length ? patch : { ...patch, conditions }
}

const isRuntimes = ({ type }: ConditionInput): boolean => runtimeConditionTypes.has(type)

/** Whether this is a `Reconciling`, `Stalled` or pause that `desired` contradicts, whoever wrote it. */
const isOutdated = (condition: ConditionInput, { conditions = [] }: Status): boolean =>
  (isRuntimePause(condition) || (isRuntimes(condition) && conditions.some(isRuntimes))) &&
  !conditions.some(({ type }) => type === condition.type)

function desiredStatus(
  object: KubeObject,
  owned: Status,
  { fields = {}, runtime, standing, paused }: StatusChange,
  now: number,
): Status {
  const stamped = (input: ConditionInput) =>
    stamp(input, statusOf(object).conditions ?? [], object.metadata.generation, now)
  const before = owned.conditions ?? []
  const users = new Map(fields.conditions?.map((condition) => [condition.type, stamped(condition)]))
  const conditions = [
    ...(standing ? conditionsFor(standing).map(stamped) : before.filter(isRuntimes)),
    ...('conditions' in fields ? [...users.values()] : before).filter(
      (condition) => !isRuntimes(condition) && (paused === undefined || condition.type !== 'Paused'),
    ),
    ...(paused ? [stamped(paused)] : []),
  ]
  return { ...owned, ...fields, ...runtime, conditions }
}

function isStored(desired: Status, owned: Status, stored: Status): boolean {
  const { conditions = [], ...fields } = desired
  return (
    !stored.conditions?.some((condition) => isOutdated(condition, desired)) &&
    Object.entries(fields).every(([name, value]) => equal(value, own(stored, name))) &&
    conditions.every((wanted) => stored.conditions?.some((condition) => equal(condition, wanted))) &&
    (owned.conditions ?? []).every(({ type }) => conditions.some((wanted) => wanted.type === type))
  )
}
