// Holds a deleted object until the user's `cleanup` has succeeded.
import { TerminalError } from '../../failure/errors.js'
import type { KubeObject } from '../../kube/kind.js'
import { fitName } from '../../workloads/names.js'
import { decode, decodeOrRaw } from '../cache/decode.js'
import type { AnyControllerOptions } from '../define/controller-types.js'
import { managerPrefix, trim } from '../managed-fields/trim.js'
import { addedFinalizerPrefix } from '../ownership/marks.js'
import { isFinished } from '../reconcile/outcome.js'
import { dropped, type Reconciliation } from '../reconcile/reconciliation.js'
import type { Slot } from '../state/key-states.js'
import { guardedPatch, setFinalizer } from '../write/patch.js'
import { readWhole } from '../write/reads.js'
import { defineFeature } from './registry.js'

type Finalizer = NonNullable<AnyControllerOptions['finalizer']>

/** The uid of an object whose finalizer is known to come from someone else, such as a pod template. */
const addedByOthers: Slot<string> = {}

/** A restore drops `managedFields`, so this says who added the finalizer too. */
const markOf = (name: string): string => addedFinalizerPrefix + fitName(name)

const has = ({ metadata }: KubeObject, name: string): boolean => metadata.finalizers?.includes(name) ?? false

defineFeature((deps) => {
  const { kind, options } = deps.config
  const { finalizer, takeOver } = options
  if (!finalizer) return undefined
  const inherited = takeOver?.finalizers ?? []

  return {
    async before(run, object) {
      if (object.metadata.deletionTimestamp) return undefined
      if (has(object, finalizer.name)) {
        if (!finalizer.when || isWanted(finalizer, decode(kind, object))) return undefined
        if (await isAddedByRuntime(run, finalizer.name)) await removeUnwanted(run, finalizer)
      } else {
        deps.states.delete(run.reconciled.key, addedByOthers)
        // An object that fails its schema throws here, and so gets no finalizer.
        if (isWanted(finalizer, decode(kind, object)))
          await setFinalizer(
            run.scope,
            kind,
            object,
            finalizer.name,
            true,
            finalizer.when && markOf(finalizer.name),
          )
      }
      return run.reconciled.current?.metadata.deletionTimestamp ? dropped(run) : undefined
    },

    async cleanup(run) {
      const { reconciled } = run
      // An object that fails its schema must still be cleaned up, or it could never be deleted.
      const copy = (): KubeObject => decodeOrRaw(kind, reconciled.require())
      const isExcused = async (): Promise<boolean> =>
        isUnwanted(finalizer, copy()) &&
        (await isAddedByRuntime(run, finalizer.name)) &&
        isUnwanted(finalizer, copy())
      const isDue =
        inherited.some((name) => has(reconciled.require(), name)) ||
        (has(reconciled.require(), finalizer.name) && !(await isExcused()))
      return isDue ? (ctx) => finalizer.cleanup(copy(), ctx) : undefined
    },

    async after({ scope, reconciled: { loaded } }, outcome) {
      if (!loaded?.metadata.deletionTimestamp || !isFinished(outcome)) return outcome
      for (const name of [...inherited, finalizer.name])
        if (has(loaded, name)) await setFinalizer(scope, kind, loaded, name, false)
      return outcome
    },
  }
})

function isWanted(finalizer: Finalizer, copy: KubeObject): boolean {
  const answer: unknown = finalizer.when?.(copy) ?? true
  if (answer instanceof Promise)
    throw new TerminalError('The function given as finalizer.when must not be async.')
  return Boolean(answer)
}

/** A `when` that throws excuses nothing. */
function isUnwanted(finalizer: Finalizer, copy: KubeObject): boolean {
  try {
    return !isWanted(finalizer, copy)
  } catch {
    return false
  }
}

/** Reading `managedFields` also brings the reconciled object up to date. */
async function isAddedByRuntime({ scope, reconciled }: Reconciliation, name: string): Promise<boolean> {
  const { states, identity, cache } = scope
  const object = reconciled.require()
  if (states.get(reconciled.key, addedByOthers) === object.metadata.uid) return false
  const stored = await readWhole(scope, reconciled.kind, object)
  const newest = trim({ ...stored, metadata: { ...stored.metadata } })
  cache.assume(reconciled.kind, newest)
  reconciled.update(newest, 'read')
  if (stored.metadata.annotations?.[markOf(name)]) return true

  const ours = [identity.name, ...identity.earlierNames(stored)].map((each) => managerPrefix + each)
  const adders = stored.metadata.managedFields?.filter(
    ({ fieldsV1 }) => fieldsV1?.['f:metadata']?.['f:finalizers']?.[`v:${JSON.stringify(name)}`],
  )
  if (adders?.length && adders.every(({ manager = '' }) => ours.includes(manager))) return true
  states.set(reconciled.key, addedByOthers, object.metadata.uid)
  return false
}

/** The patch names a version, so it cannot land after an edit that makes `when` true again. */
async function removeUnwanted(
  { scope, reconciled: { kind, address } }: Reconciliation,
  finalizer: Finalizer,
): Promise<void> {
  await guardedPatch(scope, {
    operation: 'finalizer',
    kind,
    address,
    patchFor: (current) =>
      has(current, finalizer.name) && isUnwanted(finalizer, decodeOrRaw(kind, current))
        ? {
            metadata: {
              finalizers: current.metadata.finalizers?.filter((name) => name !== finalizer.name),
              annotations: { [markOf(finalizer.name)]: null },
            },
          }
        : {},
  })
}
