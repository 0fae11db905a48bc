// The server fills in a workload's `rollingUpdate`, and refuses it beside any other type of strategy. An apply removes
// only the fields that it owns, so we must own that one first.
import { ApiError } from '../../failure/api-error.js'
import { clone, isFields, valueAt, type Fields } from '../../kube/json.js'
import type { FieldSet, KubeObject, ManagedFieldsEntry } from '../../kube/kind.js'
import { union } from '../managed-fields/extract.js'
import { readWhole } from './reads.js'
import { differsFrom, type Attempt } from './write.js'

/** The name of the strategy in `spec`, if the only cause of `refusal` is a `rollingUpdate` that `desired` does not have. */
export function strategyWithLeftover(desired: Fields, refusal: unknown): string | undefined {
  const causes = refusal instanceof ApiError ? refusal.details?.causes : undefined
  return ['strategy', 'updateStrategy'].find(
    (name) =>
      causes?.length &&
      // Or we would own someone's partition after an apply that failed, and the next apply would remove it.
      causes.every(({ field }) => field === `spec.${name}.rollingUpdate`) &&
      isFields(valueAt(desired, ['spec', name])) &&
      !valueAt(desired, ['spec', name, 'rollingUpdate']),
  )
}

/**
 * Makes `fieldManager` the only owner of a strategy's `rollingUpdate`, and changes no value. `basis` is the
 * resourceVersion that the refused apply had as its precondition.
 */
export async function takeRollingUpdate(
  attempt: Attempt,
  current: KubeObject,
  { strategy, fieldManager, basis }: { strategy: string; fieldManager: string; basis: string | undefined },
): Promise<KubeObject> {
  const { scope, kind, address } = attempt
  const { metadata: stored } = await readWhole(scope, kind, current)
  const isOurs = ({ manager, operation, subresource }: ManagedFieldsEntry): boolean =>
    manager === fieldManager && operation === 'Apply' && !subresource
  const entries = stored.managedFields ?? []
  const ours: ManagedFieldsEntry & { fieldsType?: string } = entries.find(isOurs) ?? {
    manager: fieldManager,
    operation: 'Apply',
    apiVersion: kind.apiVersion,
    fieldsType: 'FieldsV1',
  }
  const path = ['f:spec', `f:${strategy}`, 'f:rollingUpdate']
  const field = path.reduceRight<FieldSet>((inner, step) => ({ [step]: inner }), {})
  const metadata = {
    resourceVersion: basis ?? stored.resourceVersion,
    managedFields: [
      { ...ours, fieldsV1: union(without(ours.fieldsV1, path), field) },
      ...entries
        .filter((each) => !isOurs(each))
        .map((each) => ({ ...each, fieldsV1: without(each.fieldsV1, path) })),
    ],
  }
  return attempt.send(
    scope.client.patch(kind, address, { metadata }, { fieldManager }),
    differsFrom(metadata),
  )
}

/** A step that is left with nothing inside goes too, or it would stand for the whole field. */
function without(fields: FieldSet = {}, [step, ...rest]: string[]): FieldSet {
  if (!step || !fields[step]) return fields
  const { [step]: inner, ...others } = fields
  const left = rest.length > 0 ? without(inner, rest) : {}
  return Object.keys(left).length > 0 ? { ...others, [step]: left } : others
}

/** A dry run stores no change of owner. This strategic merge patch has much the same result as the apply would. */
export function asPatch(desired: Fields, strategy: string): Fields {
  const patch = clone(desired)
  const fields = valueAt(patch, ['spec', strategy])
  if (isFields(fields)) fields.rollingUpdate = null
  return patch
}
