import type { JsonPatchStep } from '../../../kube/client-types.js'
import { equal, isFields, isList, own } from '../../../kube/json.js'

/** The steps that turn `before` into `after`. They touch nothing that is the same in both. */
export function jsonPatch(before: unknown, after: unknown, path = ''): JsonPatchStep[] {
  if (equal(before, after)) return []
  if (before === undefined) return [{ op: 'add', path, value: after }]
  if (after === undefined) return [{ op: 'remove', path }]
  if (isList(before) && isList(after)) return listPatch(before, after, path)
  if (!isFields(before) || !isFields(after)) return [{ op: 'replace', path, value: after }]
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((name) =>
    jsonPatch(
      own(before, name),
      own(after, name),
      `${path}/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`,
    ),
  )
}

/** Items pair up from the start. Those that both lists end with are set aside, so that an insertion is one step. */
function listPatch(before: unknown[], after: unknown[], path: string): JsonPatchStep[] {
  let shared = 0
  while (
    shared < Math.min(before.length, after.length) &&
    equal(before.at(-1 - shared), after.at(-1 - shared))
  )
    shared++
  const [had, has] = [before.length - shared, after.length - shared]
  return Array.from({ length: Math.max(had, has) }, (_, index) =>
    jsonPatch(
      index < had ? before[index] : undefined,
      index < has ? (after[index] ?? null) : undefined,
      `${path}/${Math.min(index, has)}`,
    ),
  ).flat()
}
