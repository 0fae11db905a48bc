import { TerminalError } from '../../failure/errors.js'
import { clone } from '../../kube/json.js'
import { keyOf, withoutManagedFields, type Kind, type KubeObject } from '../../kube/kind.js'
import { messageOf } from '../../base/usage-error.js'
import { refuseIfTooDeep } from '../../kube/too-deep.js'

/** A copy that user code may change at will. */
export function copyOf<T extends KubeObject>(stored: T): T {
  return clone(withoutManagedFields(stored))
}

/** A copy that has been checked against its kind's schema. It throws a `TerminalError` for one that fails. */
export function decode<T extends KubeObject>(kind: Kind<T>, stored: KubeObject): T {
  refuseIfTooDeep(stored)
  // The server vouches for the shape of a kind that has no schema here.
  return kind.parse ? kind.parse(copyOf(stored)) : (copyOf(stored) as T)
}

/** As {@link decode}, for an object other than the reconciled one, so that the error names it. */
export function decodeRelated<T extends KubeObject>(kind: Kind<T>, stored: KubeObject): T {
  refuseIfTooDeep(stored)
  try {
    return decode(kind, stored)
  } catch (cause) {
    const message = `${kind.kind} ${keyOf(stored.metadata)} is not valid: ${messageOf(cause)}`
    throw new TerminalError(message, { reason: 'InvalidDependency', cause })
  }
}

/** As {@link decode}, for callers that must go on with an object that fails its schema. */
export function decodeOrRaw<T extends KubeObject>(kind: Kind<T>, stored: KubeObject): T {
  try {
    return decode(kind, stored)
  } catch {
    return copyOf(stored) as T
  }
}

/** Copies of those objects that pass their schema, so that a bad one stops no others. */
export function decodeValid<T extends KubeObject>(
  kind: Kind<T>,
  objects: KubeObject[],
  onInvalid?: (error: unknown) => void,
): T[] {
  return objects.flatMap((object) => {
    try {
      return [decodeRelated(kind, object)]
    } catch (error) {
      onInvalid?.(error)
      return []
    }
  })
}
