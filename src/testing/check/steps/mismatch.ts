import { isFields, isList, own } from '../../../kube/json.js'
import { Secret } from '../../../kube/kinds.js'

/**
 * Says where an object is not as `wanted`. It may have more fields, and more items in its lists. `null` stands for a
 * field that is absent, and an empty list for one with no items.
 */
export const firstMismatch = (wanted: { kind: string }, actual: object): string | undefined =>
  mismatchAt([], wanted, actual, wanted.kind === Secret.kind)

function mismatchAt(path: string[], wanted: unknown, actual: unknown, isSecret: boolean): string | undefined {
  const field = path.join('.')
  const show = (value: unknown): string =>
    value === undefined || value === null ? 'absent' : JSON.stringify(value)
  if (isFields(wanted))
    return Object.entries(wanted)
      .map(([name, inner]) =>
        mismatchAt([...path, name], inner, isFields(actual) ? own(actual, name) : undefined, isSecret),
      )
      .find(Boolean)
  if (isList(wanted)) {
    const items = isList(actual) ? actual : []
    if (wanted.length === 0) return items.length === 0 ? undefined : `${field} is not empty`
    const missing = wanted.find((each) => items.every((item) => mismatchAt(path, each, item, isSecret)))
    return missing === undefined ? undefined : `${field} has no item like ${show(missing)}`
  }
  // Kubernetes leaves out a count of 0, a false and an empty text.
  if (wanted === actual || (!wanted && (actual ?? undefined) === undefined)) return undefined
  return isSecret ? `${field} has another value` : `${field} is ${show(actual)} instead of ${show(wanted)}`
}
