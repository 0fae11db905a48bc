// Children that someone deletes or changes by hand.
import { controllerOf, isOfKind, resourceName, type Kind, type KubeObject } from '../../../kube/kind.js'
import { Namespace, PersistentVolumeClaim, Secret } from '../../../kube/kinds.js'
import { extract } from '../../../runtime/managed-fields/extract.js'
import { ownerOf } from '../../../runtime/ownership/record.js'
import { hasFinished, isInitial, isMadeOnce, ownerIn, runsOnce } from '../compare/made-once.js'
import { leavesOf, type Leaf } from '../compare/set-fields.js'
import { isBuiltIn, isHealthy, labelOf, type Snapshot } from '../compare/snapshot.js'
import type { Stored } from '../run/environment.js'
import type { Player } from '../run/player.js'
import { targetOf } from '../run/traffic.js'
import { failOn, problem } from '../scenario/problem.js'
import { isSpecImmutable } from './edits.js'
import { expectState } from './expect.js'
import {
  firstOfEachKind,
  NotApplicable,
  pause,
  rest,
  script,
  unlessRefused,
  type Known,
  type Script,
} from './script.js'

export interface Child extends Stored {
  /** The first after which it exists. */
  step: number
  target: string
}

const mostDrifts = 3
// Nobody expects what was in these to come back.
const holdsData = [Namespace.kind, PersistentVolumeClaim.kind]
// Of a built-in kind, these are the fields that have no default and can be changed.
const changeable = /^(data\..+|spec\.replicas|spec\.selector\.[^.]+|.*\.containers\.\d+\.image)$/

export function childScripts(known: Known): Script[] {
  return [
    ...repairableIn(known).flatMap((child) => [
      ...(holdsData.includes(child.kind.kind) ? [] : [deleted(known, child)]),
      ...driftsOf(known, child).map((leaf) => drifted(known, child, leaf)),
    ]),
    ...firstOfEachKind(childrenIn(known, (object) => isOfKind(PersistentVolumeClaim, object))).map((claim) =>
      lostClaim(known, claim),
    ),
    ...childrenIn(known, hasFinished).map((child) => tidied(known, child)),
  ]
}

/** Those that the controller can make again as they were. */
export const repairableIn = (known: Known): Child[] =>
  childrenIn(known, (object, snapshot) => {
    const owner = ownerIn(snapshot, object)
    const isOnce = (owner !== undefined && runsOnce(owner, snapshot)) || isMadeOnce(object, snapshot)
    return !isOnce && !known.baseline.holdsRandomData(object, snapshot)
  })

export function childrenIn(
  { baseline, run }: Known,
  isWanted: (object: KubeObject, snapshot: Snapshot) => boolean,
): Child[] {
  const children = new Map<string, Child>()
  for (const step of [...run.scenario.steps.keys()].slice(0, -1)) {
    const snapshot = baseline.snapshotAfter(step)
    const wanted = snapshot.objects.flatMap((object): Child[] => {
      const { kind, actor } = run.scope.created.get(object.metadata.uid) ?? {}
      const isChild = actor === 'controller' && (ownerOf(object)?.link ?? 'none') !== 'none'
      if (!kind || !isChild || run.scenario.ignored(kind.kind) || object.metadata.deletionTimestamp) return []
      const target = baseline.mask(targetOf(kind.plural, object.metadata, snapshot.namespace))
      return isWanted(object, snapshot) ? [{ kind, object, step, target }] : []
    })
    for (const child of wanted) {
      const isAmbiguous = wanted.some((other) => other !== child && other.target === child.target)
      if (!isAmbiguous && !children.has(child.target)) children.set(child.target, child)
    }
  }
  return [...children.values()]
}

function driftsOf({ baseline }: Known, { object, step }: Child): Leaf[] {
  const fixed = baseline.fixedPaths(step, object)
  const [creator] =
    object.metadata.managedFields?.filter(
      ({ subresource, manager = '' }) => !subresource && !manager.startsWith('kube-'),
    ) ?? []
  return leavesOf(extract(object, creator?.fieldsV1 ?? {}))
    .filter(([steps, value]) => {
      const path = steps.join('.')
      // Whoever creates an object without an apply owns its defaults too.
      const mayBeDefault = creator?.operation !== 'Apply' && path === 'spec.replicas' && value === 1
      const isChangeable = isBuiltIn(object) ? changeable.test(path) : steps[0] === 'spec'
      return (
        isChangeable &&
        !mayBeDefault &&
        fixed.includes(path) &&
        !isInitial(path, object, baseline.snapshotAfter(step))
      )
    })
    .slice(0, mostDrifts)
}

/** Plays the scenario up to the child's step, and finds the child in this run. */
export async function reach(player: Player, { kind, step, target }: Child): Promise<KubeObject> {
  await player.playThrough(step)
  const { scope, mask } = player.run
  const found = scope
    .objects()
    .find(
      (each) =>
        resourceName(each.kind) === resourceName(kind) &&
        mask(targetOf(kind.plural, each.object.metadata, scope.namespace)) === target,
    )
  if (!found) throw new NotApplicable()
  return found.object
}

const deleted = (known: Known, child: Child): Script =>
  script({ fault: 'delete-child', step: child.step, target: child.target }, async (player) => {
    const object = await reach(player, child)
    player.run.noteFault(`${child.target} is deleted by hand`)
    const before = await player.run.snapshot()
    await unlessRefused(player.run.view.client.delete(child.kind, object))
    await expectState(player, known, { step: child.step, before, isPrompt: true })
  })

/** A claim need not come back. But if one does and the owners are Ready, they must have dealt with the loss. */
const lostClaim = (known: Known, child: Child): Script => ({
  ...script({ fault: 'delete-child', step: child.step, target: child.target }, async (player) => {
    const { run } = player
    const claim = await reach(player, child)
    run.noteFault(`${child.target} is deleted by hand`)
    // The invariants may count on the data.
    run.invariants.isSuspended = true
    await unlessRefused(run.view.client.delete(child.kind, claim))
    const now = await rest(player, known)
    const next = await run.view.client.get(child.kind, claim)
    const isBack = next && next.metadata.uid !== claim.metadata.uid
    if (!isBack || !isHealthy(now, known.baseline.snapshotAfter(child.step))) return
    await expectState(player, known, {
      step: child.step,
      before: player.steps[child.step]?.settled,
      mayKeep: true,
    })
  }),
  isTriedAlone: true,
})

/** Whoever tidies a finished Job away does not ask for its work again. */
const tidied = (known: Known, child: Child): Script =>
  script({ fault: 'delete-finished', step: child.step, target: child.target }, async (player) => {
    const { run } = player
    const object = await reach(player, child)
    run.noteFault(`${child.target} is deleted by hand`)
    const before = await run.snapshot()
    await unlessRefused(run.view.client.delete(child.kind, object))
    await pause(player)
    run.crash()
    const { snapshot } = await expectState(player, known, { step: child.step, before })
    // Work that follows a spec, such as a migration, may be safe to repeat.
    const owner = known.given.find(({ uid }) => uid === controllerOf(child.object)?.uid)
    const again = snapshot.createdByController.slice(before.createdByController.length)
    if (owner && isSpecImmutable(owner.schema) && again.some(({ kind }) => kind === object.kind))
      failOn([
        problem(
          'extra-child',
          `${labelOf(object.kind, object.metadata, snapshot.namespace)} runs a second time`,
        ),
      ])
  })

function drifted(known: Known, child: Child, [steps, value]: Leaf): Script {
  const target = `${child.target}/${steps.join('.')}`
  const path = steps.map((step) => `/${step.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')
  return script({ fault: 'drift', step: child.step, target }, async (player) => {
    const object = await reach(player, child)
    player.run.noteFault(`${target} is changed by hand`)
    const settled = await player.run.snapshot()
    const drift = await unlessRefused(
      player.run.view.client.patch(child.kind, object, [
        { op: 'replace', path, value: changed(child.kind, value) },
      ]),
    )
    const objects = settled.objects.map((each) => (each.metadata.uid === drift.metadata.uid ? drift : each))
    await expectState(player, known, { step: child.step, before: { ...settled, objects }, isPrompt: true })
  })
}

function changed({ kind }: Kind, value: Leaf[1]): Leaf[1] {
  if (typeof value === 'string') return kind === Secret.kind ? btoa('changed') : `${value}x`
  return typeof value === 'number' ? value + 1 : !value
}
