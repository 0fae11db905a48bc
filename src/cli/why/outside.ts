import type { KubeObject } from '../../kube/kind.js'
import { labelOf, outsideOf } from '../../runtime/ownership/outside-record.js'

/** A line for each of an object's resources outside the cluster. A poll is not stored, so it is never the last call. */
export function describeOutside(owner: KubeObject, when: (time: string) => string): string[] {
  const { record, held } = outsideOf(owner)
  return (record?.entries ?? []).map((entry) => {
    const { claims, call, at } = entry
    const id = held.find((each) => labelOf(each) === labelOf(entry))?.id
    const identity = id ?? (claims ? `${claims}, as its annotation says` : 'no id is known')
    return `${labelOf(entry)}: ${identity}${call && at ? `; last call: ${call}, ${when(at)}` : ''}`
  })
}
