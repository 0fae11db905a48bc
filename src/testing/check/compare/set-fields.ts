import { isFields, isList } from '../../../kube/json.js'
import type { KubeObject } from '../../../kube/kind.js'
import { extract } from '../../../runtime/managed-fields/extract.js'
import { placeOf } from './alignment.js'

export type Leaf = [steps: string[], value: string | number | boolean]

export function leavesOf(value: unknown, steps: string[] = []): Leaf[] {
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean')
    return [[steps, value]]
  return isFields(value) || isList(value)
    ? Object.entries(value).flatMap(([step, inner]) => leavesOf(inner, [...steps, step]))
    : []
}

/** Whether anyone has set a field of the spec. Kubernetes fills in the others once, and leaves them as they are. */
export const isSet = (object: KubeObject | undefined, field: string): boolean =>
  object?.metadata.managedFields?.some(({ fieldsV1 = {} }) =>
    leavesOf(extract(object, fieldsV1)).some(
      ([steps]) => placeOf('', steps.join('.')) === placeOf('', field),
    ),
  ) ?? false
