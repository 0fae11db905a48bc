// An owner must go when it is deleted, whatever has become of its inputs, and as its last spec says.
import { controllerOf } from '../../../kube/kind.js'
import { describeDifference, differences, type Difference } from '../compare/differences.js'
import { isHealthy, type Snapshot } from '../compare/snapshot.js'
import { mentions } from '../compare/words.js'
import type { AnyManifest } from '../../manifests.js'
import type { Player } from '../run/player.js'
import type { RunResult } from '../run/run-scenario.js'
import { fakesKind } from '../scenario/ignore.js'
import { failOn, problem } from '../scenario/problem.js'
import { childrenIn } from './children.js'
import { describeEdit, editableOwners, fieldName } from './edited.js'
import { editsOf, isOfChoice, withEdit, type Edit } from './edits.js'
import {
  apply,
  beginWith,
  isNamedBy,
  isTaken,
  NotApplicable,
  offRoute,
  pause,
  replacing,
  rest,
  script,
  unlessRefused,
  without,
  type Given,
  type Known,
  type Script,
} from './script.js'
import { isWorking } from './updates.js'

export function deletionScripts(known: Known): Script[] {
  const { given, baseline } = known
  if (!known.run.scenario.mayDeleteEarly) return []
  const present = baseline.snapshotAfter(0).objects.map(({ metadata }) => metadata.uid)
  const owners = given.filter(({ role, uid }) => role === 'owner' && present.includes(uid))
  // An owner is an input to one that names it.
  const isNamed = (one: Given): boolean => owners.some((other) => isNamedBy(one, other))
  const inputs =
    owners.length > 0
      ? given.filter((each) => each.role === 'input' || (each.role === 'owner' && isNamed(each)))
      : []
  return [
    ...(childrenIn(known, () => true).length > 0
      ? [script({ fault: 'delete-foreground' }, deleteInForeground)]
      : []),
    ...inputs.map((input) =>
      script({ fault: 'delete-input-first', target: input.target }, async (player) => {
        await player.playThrough(0)
        player.run.noteFault(`${input.target} is deleted first`)
        await unlessRefused(player.run.view.client.delete(input.kind, input.address))
        await deleteWithout(player, input.address.name, input.manifest)
      }),
    ),
    ...inputs.map((input) =>
      script({ fault: 'delete-failing', target: input.target }, async (player) => {
        await beginWith(player, `${input.target} never comes`, without(given, [input]))
        await deleteWithout(player, input.address.name, input.manifest)
      }),
    ),
    ...editableOwners(known).flatMap((owner) =>
      editsOf(owner.manifest, owner.schema)
        .filter(({ steps, given }) => steps[0] === 'spec' && given === undefined)
        .flatMap((edit) =>
          typeof edit.value === 'string' && edit.nth === 1
            ? addAndDelete(known, owner, edit, edit.value)
            : [],
        ),
    ),
    ...editableOwners(known).flatMap((owner) =>
      editsOf(owner.manifest, owner.schema)
        .filter(isOfChoice)
        .map((edit) => editAndDelete(known, owner, edit)),
    ),
  ]
}

/** The garbage collector takes the children first, and may be quicker than the controller. */
async function deleteInForeground(player: Player): Promise<void> {
  const { run } = player
  await player.playThrough(0)
  const owned = run.scope
    .objects()
    .filter(({ object }) => run.scope.created.has(object.metadata.uid) && controllerOf(object))
  run.noteFault('the controller is down while the objects are deleted, and their children go first')
  run.crash(undefined, async () => {
    await run.deleteObjects()
    for (const { kind, object } of owned) await isTaken(run.view.client.delete(kind, object))
  })
  await offRoute(player, pause(player))
  const end = await player.deleteAndSettle()
  if (!owned.some(({ object }) => waitsFor(object.metadata.name, end))) await player.playDeletion()
}

/** Whether an owner that is being deleted says, and not by a mere error, that it needs this. */
const waitsFor = (name: string, { standings, mustBeDeleted }: Snapshot): boolean =>
  mustBeDeleted.some(({ metadata }) => metadata.deletionTimestamp) &&
  standings.some(
    ({ standing }) =>
      standing !== undefined &&
      !['Retriable', 'RetriesExhausted'].includes(standing.reason) &&
      mentions(standing.message, name),
  )

/**
 * Without its credentials, a controller may leave what is outside the cluster. It may also wait for the input, if it
 * names that, and then it must finish once the input is back.
 */
async function deleteWithout(player: Player, name: string, input?: AnyManifest): Promise<void> {
  const { run } = player
  await offRoute(player, pause(player))
  const end = await player.deleteAndSettle()
  if (!waitsFor(name, end)) return failOn(player.leftovers(end))
  if (!input) return
  run.note(`check: ${name} is back`)
  await apply(player, input)
  await pause(player)
  await player.playDeletion()
}

/** An optional text that leaves its owner waiting names an input that the scenario does not have. */
const addAndDelete = (known: Known, owner: Given, edit: Edit, name: string): Script =>
  script({ fault: 'delete-failing', target: fieldName(owner, edit) }, async (player) => {
    await player.playThrough(0)
    player.run.noteFault(`now ${describeEdit(owner, edit)}`)
    await apply(player, withEdit(owner.manifest, edit))
    if (isHealthy(await pause(player), known.baseline.snapshotAfter(0))) throw new NotApplicable()
    await deleteWithout(player, name)
  })

/** A policy counts as it is at the deletion, and not as it was at first. */
function editAndDelete(known: Known, owner: Given, edit: Edit): Script {
  const { baseline, given } = known
  const other = withEdit(owner.manifest, edit)
  const shapeOf = (snapshot: Snapshot) => baseline.flatten({ ...snapshot, objects: snapshot.mustBeDeleted })
  const isEmptied = (snapshot: Snapshot): boolean => baseline.leaksOutside(snapshot).length === 0

  async function reference(player: Player): Promise<void> {
    await beginWith(player, `from the start ${describeEdit(owner, edit)}`, replacing(given, owner, other))
    player.record(await rest(player, known))
    player.record(await player.deleteAndSettle())
  }

  async function play(player: Player, recording?: RunResult): Promise<void> {
    const [created, deleted] = recording?.steps.map(({ settled }) => settled) ?? []
    const usual = baseline.snapshotAfter(0)
    if (!created || !deleted || !isWorking(created, usual)) throw new NotApplicable()
    await player.playThrough(0)
    player.run.noteFault(`now ${describeEdit(owner, edit)}`)
    await apply(player, other)
    if (!isHealthy(await rest(player, known), usual)) throw new NotApplicable()
    await player.run.invariants.dropBroken()
    // What is left may show its history, so only its presence counts.
    const unlike = (snapshot: Snapshot): Difference[] => {
      const isAlikeOutside = !baseline.emptiesFakes || isEmptied(deleted) === isEmptied(snapshot)
      return differences(shapeOf(deleted), shapeOf(snapshot)).filter(({ kind, path }) =>
        kind === fakesKind ? !isAlikeOutside : path === undefined,
      )
    }
    const end = await player.deleteAndSettle((snapshot) => unlike(snapshot).length)
    failOn(
      unlike(end).map((each) => problem('different-state', describeDifference(each, 'without that history'))),
    )
  }
  return {
    ...script({ fault: 'edit-and-delete', target: fieldName(owner, edit), nth: edit.nth }, play),
    reference,
  }
}
