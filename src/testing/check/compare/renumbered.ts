// A service that counts its ids gives a later one to what is made again after a fault.
import { isFields } from '../../../kube/json.js'
import { isOfKind, type KubeObject } from '../../../kube/kind.js'
import { Secret } from '../../../kube/kinds.js'
import type { Snapshot } from './snapshot.js'
import { decoded, hasGrown } from './words.js'

// The letter of an escape in JSON, as in \n, is no part of an id.
const id = /(?<![\w\\])[A-Za-z][\w-]*\d[\w-]*/g

const idsIn = ({ fakes }: Snapshot): string[] => [...new Set(JSON.stringify(fakes ?? null).match(id))].sort()

/** The snapshot with the expected ids, if the fakes have others in their place. A copy of a lost id stays wrong. */
export function withExpectedIds(expected: Snapshot, actual: Snapshot): Snapshot | undefined {
  const [wanted, found] = [idsIn(expected), idsIn(actual)]
  const renamed = new Map<string, string>()
  for (const lost of wanted.filter((each) => !found.includes(each))) {
    const later = found.find((each) => !wanted.includes(each) && !renamed.has(each) && hasGrown(lost, each))
    if (later) renamed.set(later, lost).set(lost, 'lost')
  }
  if (renamed.size === 0) return undefined
  const rename = (text: string): string => text.replace(id, (each) => renamed.get(each) ?? each)
  const renameIn = <T>(value: T): T => JSON.parse(rename(JSON.stringify(value))) as T
  function renameInObject(object: KubeObject): KubeObject {
    if (!isOfKind(Secret, object) || !isFields(object.data)) return renameIn(object)
    const data = Object.entries(object.data).map(
      ([key, value]) => [key, btoa(rename(decoded(value)))] as const,
    )
    return Object.assign(renameIn(object), { data: Object.fromEntries(data) })
  }
  return { ...actual, fakes: renameIn(actual.fakes), objects: actual.objects.map(renameInObject) }
}
