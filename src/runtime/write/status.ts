import { clone, equal, own, type Fields } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'
import {
  conditionsFor,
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
import { differsFrom, type Attempt } from './write.js'

/** The status fields that a controller's own code sets. */
export type UserStatus = Fields & { conditions?: ConditionInput[] }

/** A change to status. In `fields` and `runtime`, `undefined` removes a field. */
export interface StatusChange {
  fields?: UserStatus
  runtime?: Omit<RuntimeStatus, 'conditions'>
  standing?: Standing
  /** Sets the condition of one type, or without a `value` removes it. The others stay. */
  condition?: { type: string; value?: ConditionInput }
  /** The field that gets the time, if anything is written. */
  timeField?: string
}

/**
 * Applies the reconciled object's status once, with its newest known resourceVersion as a precondition.
 * Resolves to false if nothing had to be written.
 */
export async function applyStatus(attempt: Attempt, change: StatusChange, now: number): Promise<boolean> {
  const { scope, kind, address } = attempt
  const { client, fieldManager, reconciled } = scope
  const object = reconciled.require()
  const owned = ownedStatus(object, fieldManager)
  const desired = desiredStatus(object, owned, change, now)
  const isOutdated = outdatedBy(desired, change)
  if (isUpToDate(scope, desired, owned, isOutdated)) return false
  if (change.timeField) desired[change.timeField] = new Date(now).toISOString()

  const { resourceVersion } = object.metadata
  try {
    const manifest = { metadata: { resourceVersion, ...address }, status: desired }
    const request = client.apply(kind, manifest, { subresource: 'status', fieldManager, force: true })
    const response = await attempt
      .send(request, differsFrom(object.metadata))
      .catch((refusal: unknown) =>
        patchIfMisfit(attempt, object, wholeStatus(statusOf(object), owned, desired, isOutdated), refusal),
      )
    const removals = leftovers(statusOf(response), desired, isOutdated)
    if (Object.keys(removals).length > 0) await patchStatus(attempt, response, removals)
    return true
  } catch (error) {
    if (await repairRemovedVersion(attempt, resourceVersion, error)) return applyStatus(attempt, change, now)
    // A deleted object is reported as that, and not as a 404 that would spend an attempt.
    if (await attempt.failedAsGone(object, error)) reconciled.require()
    throw error
  }
}

/** Whether {@link applyStatus} would send anything. */
export function changesStatus(scope: ClientScope, change: StatusChange, now: number): boolean {
  const object = scope.reconciled.require()
  const owned = ownedStatus(object, scope.fieldManager)
  const desired = desiredStatus(object, owned, change, now)
  return !isUpToDate(scope, desired, owned, outdatedBy(desired, change))
}

function isUpToDate(
  { reconciled, fieldManager }: ClientScope,
  desired: Status,
  owned: Status,
  isOutdated: ConditionTest,
): boolean {
  const object = reconciled.require()
  return (
    !statusOf(object).conditions?.some(isOutdated) &&
    isStored(desired, owned, statusOf(object)) &&
    !isOwnedAtOtherVersion(reconciled.kind, object, fieldManager, 'status')
  )
}

/** The status that an apply of `desired` is meant to leave: other writers' fields and conditions stay. */
function wholeStatus(stored: Status, owned: Status, desired: Status, isOutdated: ConditionTest): Status {
  const ours = byType([...(owned.conditions ?? []), ...(desired.conditions ?? [])])
  const theirs = (stored.conditions ?? []).filter(
    (condition) => !ours.has(condition.type) && !isOutdated(condition),
  )
  return clone({ ...stored, ...desired, conditions: [...(desired.conditions ?? []), ...theirs] })
}

/** An apply that leaves a field out removes it only if no other field manager owns it too. This patch does. */
function leftovers(stored: Status, desired: Status, isOutdated: ConditionTest): Fields {
  const dropped = Object.keys(desired).filter(
    (name) => desired[name] === undefined && Object.hasOwn(stored, name),
  )
  const patch: Fields = Object.fromEntries(dropped.map((name) => [name, null]))
  const conditions = stored.conditions?.filter((condition) => !isOutdated(condition))
  return conditions?.length === stored.conditions?.length ? patch : { ...patch, conditions }
}

const isRuntimes = ({ type }: ConditionInput): boolean => runtimeConditionTypes.has(type)

type ConditionTest = (condition: ConditionInput) => boolean

/** Finds a `Reconciling` or `Stalled` that `desired` contradicts, or a condition that is being removed, whoever wrote it. */
function outdatedBy({ conditions = [] }: Status, change: StatusChange): ConditionTest {
  const [wanted, hasStanding] = [byType(conditions), conditions.some(isRuntimes)]
  return (condition) =>
    (condition.type === change.condition?.type || (isRuntimes(condition) && hasStanding)) &&
    !wanted.has(condition.type)
}

/** A controller may have a condition for each item of a long list. Of two with one type, the first counts. */
const byType = <T extends ConditionInput>(conditions: readonly T[] = []): Map<string, T> =>
  new Map(conditions.toReversed().map((condition) => [condition.type, condition]))

function desiredStatus(
  object: KubeObject,
  owned: Status,
  { fields = {}, runtime, standing, condition: single }: StatusChange,
  now: number,
): Status {
  const stored = byType(statusOf(object).conditions)
  const stamped = (input: ConditionInput) =>
    stamp(input, [stored.get(input.type) ?? []].flat(), object.metadata.generation, now)
  const before = owned.conditions ?? []
  const users = new Map(fields.conditions?.map((condition) => [condition.type, stamped(condition)]))
  const conditions = [
    ...(standing ? conditionsFor(standing).map(stamped) : before.filter(isRuntimes)),
    ...('conditions' in fields ? [...users.values()] : before).filter(
      (condition) => !isRuntimes(condition) && condition.type !== single?.type,
    ),
    ...(single?.value ? [stamped(single.value)] : []),
  ]
  const desired: Status = {}
  Object.assign(desired, owned, fields, runtime, { conditions })
  return desired
}

function isStored(desired: Status, owned: Status, stored: Status): boolean {
  const { conditions = [], ...fields } = desired
  const [present, wanted] = [byType(stored.conditions), byType(conditions)]
  return (
    Object.entries(fields).every(([name, value]) => equal(value, own(stored, name))) &&
    conditions.every((condition) => equal(present.get(condition.type), condition)) &&
    (owned.conditions ?? []).every(({ type }) => wanted.has(type))
  )
}
