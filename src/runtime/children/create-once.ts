import { hasReason } from '../../failure/api-error.js'
import { TransientError } from '../../failure/errors.js'
import {
  controllerOf,
  isOfKind,
  keyOf,
  type Kind,
  type KubeObject,
  type ManagedFieldsEntry,
  type Manifest,
} from '../../kube/kind.js'
import { Job } from '../../kube/kinds.js'
import { jobOutcomeOf } from '../../workloads/jobs.js'
import { appliedAnnotation, isUnrecorded, unrecordedFinalizer } from '../ownership/marks.js'
import { ownerOf } from '../ownership/record.js'
import type { Child } from '../watches/watches.js'
import { patchOnce, setFinalizer } from '../write/patch.js'
import { dependOn, read, readLive, readLiveInTurn, readReconciledLive } from '../write/reads.js'
import { write, type Attempt } from '../write/write.js'
import { childAddress, hasContent, isChildOf, nameTaken } from './belonging.js'
import { withoutCopiedMarks } from './copied-marks.js'
import { addEntry, entryFor, failedOfReplacement, wasCreatedOnce } from './creation-record.js'
import { addedContent, isApply, isLostChild, mayAdopt } from './lost-child.js'
import type { ChildScope } from './scope.js'
import { annotated, applyRecord, linkNow, recordFor, referenceTo, seal, withOwner } from './with-owner.js'

/** Says that the child is a Job of `runJob`. */
interface JobRun {
  /** Stands for what it is made from. */
  digest?: string
}

/**
 * Three steps, each safe to crash after: create the child with a finalizer, so that it cannot vanish unseen;
 * record it on the owner; remove the finalizer.
 */
export async function createOnce(
  scope: ChildScope,
  kind: Kind,
  manifest: Manifest,
  run?: JobRun,
): Promise<KubeObject | undefined> {
  const { reconciled } = scope
  const address = childAddress(reconciled, kind, manifest, true)
  const isRecorded = (): boolean => wasCreatedOnce(scope, kind, address)

  const made = await write(scope, { kind, address, operation: 'create' }, async (attempt) => {
    let child = await read(scope, kind, address)
    if (!child || !isChildOf(reconciled, child)) {
      // A lagging cache may lack both the owner's record and the child, so both are read from the server.
      if (!isRecorded()) await readLiveInTurn(scope, reconciled.kind, reconciled.address)
      if (child || isRecorded()) child = await readLive(scope, kind, address)
      if (!isRecorded()) child ??= await createOrRead(scope, attempt, manifest, run)
    }
    if (!child || isChildOf(reconciled, child)) return child
    dependOn(scope, kind, address)
    const showsWeMadeIt = (entry: ManagedFieldsEntry): boolean =>
      isApply(entry) || addedContent(entry) || !hasContent(manifest)
    if (await isLostChild(scope, kind, child, showsWeMadeIt)) return takeBack(scope, attempt, child)
    if (isRecorded()) return undefined
    throw nameTaken(scope, kind, child, 'Use another name, or delete it.')
  })
  return made && !scope.dryRun ? recordAndRelease(scope, kind, made) : made
}

/** Finishes a `createOnce` that a crash or an error left half done, even if it is never called again. */
export async function finishCreation(scope: ChildScope, { kind, object, owner }: Child): Promise<void> {
  const isLinked = owner.link === 'reference' || owner.link === 'cleanup'
  // A record that goes by the owner's name alone can be forged, and must not reach the owner's status.
  if (isLinked && isChildOf(scope.reconciled, object)) await recordAndRelease(scope, kind, object)
  // An owner that is not cached may be outside our selector, and another controller's to look after.
  else if (!isLinked || (await readReconciledLive(scope))?.metadata.uid !== owner.uid)
    await setFinalizer(scope, kind, object, unrecordedFinalizer, false)
}

/** Creates the child, or returns whatever has its name already. */
async function createOrRead(
  scope: ChildScope,
  attempt: Attempt,
  given: Manifest,
  run: JobRun | undefined,
): Promise<KubeObject> {
  const { client, fieldManager, reconciled } = scope
  const { kind, address } = attempt
  if (reconciled.stale)
    throw new TransientError(`${reconciled.key} changed before its ${kind.kind} was created`)
  const record = {
    ...recordFor(scope, address, linkNow(scope, 'reference', undefined), undefined),
    job: run !== undefined || undefined,
  }
  const owned = withOwner(scope, withoutCopiedMarks(given), record)
  const { metadata, ...content } = run?.digest ? annotated(owned, appliedAnnotation, run.digest) : owned
  const finalizers = [...(metadata.finalizers ?? []), unrecordedFinalizer]
  const manifest = { ...content, metadata: { ...metadata, ...address, finalizers } }
  try {
    // By default the server would drop a misspelt field, and this child is never made again.
    const request = client.create(kind, manifest, { fieldManager, fieldValidation: 'Strict' })
    return await seal(attempt, await attempt.send(request, () => true), record)
  } catch (error) {
    if (!hasReason(error, 'AlreadyExists')) throw error
    dependOn(scope, kind, address)
    const other = await readLive(scope, kind, address)
    if (!other) throw new TransientError(`${kind.kind} ${address.name} was still being deleted`)
    return other
  }
}

/** Makes the reconciled object the controlling owner of a lost child again, and changes nothing else. */
async function takeBack(scope: ChildScope, attempt: Attempt, child: KubeObject): Promise<KubeObject> {
  const { kind, address } = attempt
  if (linkNow(scope, 'reference', child) === 'cleanup')
    return applyRecord(
      attempt,
      child,
      recordFor(scope, address, 'cleanup', child),
      child.metadata.resourceVersion,
    )
  if (!(await mayAdopt(scope))) return child
  const oldUid = controllerOf(child)?.uid
  const taken = await patchOnce(attempt, {
    uid: child.metadata.uid,
    patchFor(current) {
      if (controllerOf(current)?.uid !== oldUid) return {}
      const reference = referenceTo(scope.reconciled)
      const others = current.metadata.ownerReferences?.filter(
        ({ uid }) => uid !== oldUid && uid !== reference.uid,
      )
      return { metadata: { ownerReferences: [...(others ?? []), reference] } }
    },
  })
  if (!taken || !isChildOf(scope.reconciled, taken))
    throw new TransientError(`${kind.kind} ${keyOf(address)} changed while it was being taken back`)
  return ownerOf(taken)?.record
    ? taken
    : applyRecord(attempt, taken, recordFor(scope, address, 'reference', taken))
}

async function recordAndRelease(scope: ChildScope, kind: Kind, child: KubeObject): Promise<KubeObject> {
  await addEntry(scope, entryFor(scope, kind, child.metadata))
  if (isOfKind(Job, child) && ownerOf(child)?.isJobRun) {
    // A Job of `runJob` keeps the finalizer until its result is recorded too, or it is deleted without one.
    const outcome = failedOfReplacement(scope, child) ? undefined : jobOutcomeOf(child)
    if (outcome) await addEntry(scope, entryFor(scope, kind, child.metadata, outcome))
    else if (!child.metadata.deletionTimestamp) return child
  }
  if (!isUnrecorded(child)) return child
  return (await setFinalizer(scope, kind, child, unrecordedFinalizer, false)) ?? child
}
