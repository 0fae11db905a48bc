import type { JsonPatchStep } from '../../kube/client-types.js'
import { difference, isFields, isList, type Fields } from '../../kube/json.js'
import type { Address, Kind, KubeObject } from '../../kube/kind.js'
import { copyOf } from '../cache/decode.js'
import { takeFromWatch } from './newest-version.js'
import { readLive } from './reads.js'
import type { ClientScope } from './scope.js'
import { addressIn, differsFrom, write, type Attempt } from './write.js'

export interface GuardedPatch {
  /** Names the write in logs and metrics. */
  operation: string
  kind: Kind
  address: Address
  /** Patches only the object with this uid. */
  uid?: string
  /** A merge patch for the object as it is now, or a JSON patch of its finalizers. It is called again after each conflict. */
  patchFor: (current: KubeObject) => Fields | JsonPatchStep[]
}

/** Patches under a precondition. Resolves to `undefined` if the object is gone. */
export const guardedPatch = (scope: ClientScope, patch: GuardedPatch): Promise<KubeObject | undefined> =>
  write(scope, patch, (attempt) => patchOnce(attempt, patch))

/** One try of {@link guardedPatch}. */
export async function patchOnce(
  attempt: Attempt,
  { uid, patchFor }: Pick<GuardedPatch, 'uid' | 'patchFor'>,
): Promise<KubeObject | undefined> {
  const { scope, kind, address } = attempt
  const { client, fieldManager, reconciled } = scope
  const isItself = reconciled.is(kind, address)
  const onlyUid = isItself ? (reconciled.current?.metadata.uid ?? 'gone') : uid
  if (isItself) takeFromWatch(scope)
  const known = attempt.number === 0 ? await attempt.read() : undefined
  const current = known ?? (await readLive(scope, kind, address))
  if (!current || (onlyUid && current.metadata.uid !== onlyUid)) return undefined
  const patch = patchFor(current)
  if (Object.keys(patch).length === 0) return current

  const { resourceVersion } = current.metadata
  const guarded = isList(patch)
    ? patch
    : { ...patch, metadata: { ...(isFields(patch.metadata) ? patch.metadata : {}), resourceVersion } }
  try {
    const request = client.patch(kind, address, guarded, { fieldManager, fieldValidation: 'Strict' })
    return await attempt.send(request, differsFrom({ resourceVersion }), isList(patch) ? 'read' : 'write')
  } catch (error) {
    if (await attempt.failedAsGone(current, error)) return undefined
    throw error
  }
}

/** The part of `wanted` that differs from `current`, as a merge patch. */
export function changesTo(current: KubeObject, wanted: unknown): Fields {
  return isFields(wanted) ? difference(copyOf(current), wanted) : {}
}

/**
 * Adds or removes one finalizer, and leaves the others as they are at that moment. The patch tests only what it
 * depends on, so a write to any other part of the object causes no conflict. `mark` is an annotation to add with it.
 */
export function setFinalizer(
  scope: ClientScope,
  kind: Kind,
  object: KubeObject,
  name: string,
  present: boolean,
  mark?: string,
): Promise<KubeObject | undefined> {
  const { uid } = object.metadata
  return guardedPatch(scope, {
    operation: 'finalizer',
    kind,
    address: addressIn(object),
    uid,
    patchFor({ metadata: { finalizers, deletionTimestamp, annotations } }) {
      const position = finalizers?.indexOf(name) ?? -1
      // Once deletion has begun, the server refuses a new finalizer.
      if (present ? position >= 0 || deletionTimestamp : position < 0) return {}
      const sameObject = test('/metadata/uid', uid)
      const path = `/metadata/finalizers/${position}`
      if (!present) return [sameObject, test(path, name), { op: 'remove', path }]
      return [
        sameObject,
        test('/metadata/deletionTimestamp', null),
        test('/metadata/finalizers', finalizers ?? null),
        { op: 'add', path: '/metadata/finalizers', value: [...(finalizers ?? []), name] },
        ...(mark ? addAnnotation(annotations, mark) : []),
      ]
    },
  })
}

/** The server takes `null` to mean that the field is absent. */
const test = (path: string, value: unknown): JsonPatchStep => ({ op: 'test', path, value })

const addAnnotation = (present: object | undefined, name: string): JsonPatchStep[] =>
  present
    ? [{ op: 'add', path: `/metadata/annotations/${name.replace('/', '~1')}`, value: 'true' }]
    : [
        test('/metadata/annotations', null),
        { op: 'add', path: '/metadata/annotations', value: { [name]: 'true' } },
      ]

/** Sets an annotation of the reconciled object, or with no value removes it. It throws if that object has gone. */
export async function annotateOwner(
  scope: ClientScope,
  name: string,
  value: string | undefined,
): Promise<void> {
  const { kind, address } = scope.reconciled
  await guardedPatch(scope, {
    operation: 'patch',
    kind,
    address,
    patchFor: ({ metadata }) =>
      metadata.annotations?.[name] === value ? {} : { metadata: { annotations: { [name]: value ?? null } } },
  })
  scope.reconciled.require()
}
