import { TerminalError } from '../../failure/errors.js'
import { isOfKind, objectId, sameKind, type Kind, type KubeObject, type Manifest } from '../../kube/kind.js'
import { Pod, StatefulSet } from '../../kube/kinds.js'
import { earlierImagesAnnotation, earlierImagesFor } from '../../workloads/images.js'
import type { ChildOptions } from '../define/context-types.js'
import { appliedAnnotation } from '../ownership/marks.js'
import { ownerOf, type Link } from '../ownership/record.js'
import { applyIfChanged, asConflictIfReplaced, digestOf, onlyIfAbsent, type Apply } from '../write/apply.js'
import { dependOn, readLive } from '../write/reads.js'
import { write, type Attempt } from '../write/write.js'
import { applyOwned } from './apply-owned.js'
import { applyUnowned } from './apply-unowned.js'
import { childAddress, isChildOf } from './belonging.js'
import { withoutCopiedMarks } from './copied-marks.js'
import { asAdmitted, mayBeImmutable } from './immutable.js'
import { resolvePaths, storedManifest, valuesAt, withValues, type Step } from './initial.js'
import { hasExisted, isExpected, isIrreplaceable, noteExists, refuseNewValues } from './irreplaceable.js'
import { askForKept, dropKept, loadKept, saveKept, type Kept } from './kept-values.js'
import { checkRecreate, deleteForReplacement } from './recreate.js'
import { baselineOf, templatePathIn, withRestartMark } from './restart-on.js'
import type { ChildApply, ChildScope } from './scope.js'
import { annotated, recordFor, withOwner } from './with-owner.js'

/** One call of `ctx.apply`: reads the child, works out what to send, sends it, and replaces the child if it must. */
export async function applyChild(
  scope: ChildScope,
  kind: Kind,
  given: Manifest,
  options: ChildOptions,
): Promise<KubeObject> {
  const link = linkFor(scope, kind, options)
  const address = childAddress(scope.reconciled, kind, given, link === 'reference')
  const child = { kind, address, manifest: withoutCopiedMarks(given), options, link }
  const plan = planFor(child)
  // A dry run counts too, or it would end in a real deletion.
  scope.asked.applied.add(objectId(kind, address))
  if (options.recreate) askForKept(scope, child)
  // A change to either of these reconciles no owner by itself.
  if (!link || link === 'retained') dependOn(scope, kind, address)
  for (const hooks of scope.hooks) if (hooks.beforeApply) await hooks.beforeApply(scope, child)

  const stored = await write(scope, { kind, address, operation: 'apply' }, (attempt) =>
    applyOnce(scope, attempt, plan),
  )
  if (scope.dryRun || stored.metadata.deletionTimestamp) return stored
  if (options.recreate) await dropKept(scope, child)
  if (plan.irreplaceable) await noteExists(scope, child)
  return stored
}

function linkFor(
  { watches }: ChildScope,
  kind: Kind,
  { owner = true, retain }: ChildOptions,
): Link | undefined {
  if (retain && !owner)
    throw new TerminalError('retain is for a child, and { owner: false } makes none. Remove one of them.')
  if (!owner) return undefined
  if (retain) return 'retained'
  return watches.entriesFor(kind).some(({ byLabel }) => byLabel) ? 'label' : 'reference'
}

interface Plan extends ChildApply {
  /** Those of `initial`. */
  paths: Step[][]
  /** Where `restartOn` puts its mark. */
  templatePath: string[] | undefined
  irreplaceable: boolean
}

/** Checks the options, so that a mistake shows when the child is first made. */
function planFor(child: ChildApply): Plan {
  const { kind, manifest, options } = child
  const { initial = false, restartOn, recreate, retain } = options
  if (typeof initial !== 'boolean' && !Array.isArray(initial))
    throw new TerminalError("initial must be true, or a list of paths such as ['spec.replicas'].")
  if (initial === true && restartOn)
    throw new TerminalError(
      'restartOn cannot change a child that initial: true leaves as it is. Give initial a list of paths.',
    )
  if (recreate) checkRecreate(kind, options)
  return {
    paths: typeof initial === 'boolean' ? [] : resolvePaths(kind, manifest, initial),
    templatePath: restartOn && templatePathIn(kind, manifest),
    irreplaceable: retain === true && isIrreplaceable(child),
    ...child,
  }
}

async function applyOnce(scope: ChildScope, attempt: Attempt, plan: Plan): Promise<KubeObject> {
  const { reconciled } = scope
  const { kind, address, options, link } = plan
  let current = await attempt.read()
  if (reconciled.is(kind, address)) current = reconciled.require()
  if (!current && plan.irreplaceable && isExpected(scope, plan))
    current = await readLive(scope, kind, address)
  if (!current) {
    if (plan.irreplaceable) refuseNewValues(scope, plan)
    return send(
      scope,
      attempt,
      plan,
      manifestFor(plan, options.recreate ? await loadKept(scope, plan) : undefined),
    )
  }

  const stored = options.initial ? storedManifest(scope, kind, current) : undefined
  const manifest =
    options.initial === true && stored ? stored : manifestFor(plan, keptFrom(plan, current, stored))
  let refusal: unknown
  try {
    return await send(scope, attempt, plan, withEarlierImages(manifest, current), current)
  } catch (error) {
    const mayReplace = options.recreate && options.initial !== true && isChildOf(reconciled, current)
    if (!mayReplace || !link || !mayBeImmutable(error)) throw error
    refusal = error
  }

  const kept = keptFrom(plan, current, current)
  const replacement = manifestFor(plan, kept)
  await deleteForReplacement(attempt, current, {
    replacement: withOwner(scope, replacement, recordFor(scope, address, link, undefined)),
    refusal,
    recreate: options.recreate,
    save: () => saveKept(scope, plan, kept),
  })
  return scope.dryRun ? current : send(scope, attempt, plan, replacement)
}

/** Lets a pod's readiness tell its old containers from those that have the new image. */
function withEarlierImages(manifest: Manifest, current: KubeObject): Manifest {
  const images = isOfKind(Pod, current) ? earlierImagesFor(current, manifest) : undefined
  return images ? annotated(manifest, earlierImagesAnnotation, images) : manifest
}

/** What the next version of a child takes from the present one. `source` has the initial values. */
const keptFrom = (
  { manifest, paths, templatePath }: Plan,
  current: KubeObject,
  source: object | undefined,
): Kept => ({
  values: source ? valuesAt(source, manifest, paths) : {},
  baseline: templatePath && baselineOf(current, templatePath),
})

/** Without `kept`, the child is a new one. */
function manifestFor(
  { kind, manifest, options, paths, templatePath }: Plan,
  kept: Kept | undefined,
): Manifest {
  const valued = kept && paths.length > 0 ? withValues(kept.values, kind, manifest, paths) : manifest
  const marked = templatePath
    ? withRestartMark(valued, templatePath, options.restartOn ?? [], kept?.baseline)
    : valued
  // A refusal would delete the first, and the second has claim templates, which policies often fill in.
  if (!(options.recreate || sameKind(kind, StatefulSet)) || options.initial === true) return marked
  return annotated(
    marked,
    appliedAnnotation,
    digestOf({ ...withValues({}, kind, marked, paths), metadata: undefined }),
  )
}

function send(
  scope: ChildScope,
  attempt: Attempt,
  plan: Plan,
  manifest: Manifest,
  current?: KubeObject,
): Promise<KubeObject> {
  const { kind, address, link, options } = plan
  // An initial field is sent with its stored value, which must not undo a newer one.
  const resourceVersion = options.initial ? current?.metadata.resourceVersion : undefined
  const apply: Apply = {
    manifest,
    current,
    guard: current ? { uid: current.metadata.uid, resourceVersion } : onlyIfAbsent,
    options: { force: true },
    rephrase: async (desired, refusal) =>
      current && mayBeImmutable(refusal) ? asAdmitted(attempt, current, desired) : undefined,
  }
  // A person may restore an irreplaceable child by hand, without its record.
  const isRestored =
    plan.irreplaceable && current !== undefined && !ownerOf(current) && hasExisted(scope, plan)
  const adopt = options.adopt === true || isRestored
  const sent = scope.reconciled.is(kind, address)
    ? applyIfChanged(attempt, apply)
    : link
      ? applyOwned(scope, attempt, apply, { link, adopt })
      : applyUnowned(scope, attempt, apply, adopt)
  return sent.catch(asConflictIfReplaced)
}
