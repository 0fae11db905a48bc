// An object that is nested too deeply is cut on arrival, so that the code which walks objects can recurse. What is
// left serves to report on it and to delete it, and must never be written back or taken for the whole.
import { maxDepth } from '../base/limits.js'
import { TerminalError } from '../failure/errors.js'
import { cutBelow } from './json.js'
import { keyOf, type KubeObject } from './kind.js'

const cut = new WeakSet<KubeObject>()

export function cutIfTooDeep(object: KubeObject): void {
  if (cutBelow(object, maxDepth)) cut.add(object)
}

export const isTooDeep = (object: KubeObject): boolean => cut.has(object)

export function refuseIfTooDeep(object: KubeObject | undefined): void {
  if (!object || !isTooDeep(object)) return
  throw new TerminalError(
    `${object.kind} ${keyOf(object.metadata)} is nested more than ${maxDepth} levels deep. Flatten it, or store that part as text.`,
    { reason: 'TooDeep' },
  )
}
