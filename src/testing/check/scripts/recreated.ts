// An owner that is made again under its name, and a restarted controller that sees the past.
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { StaleView } from '../run/stale-view.js'
import { failOn, problem } from '../scenario/problem.js'
import { withAllChanges } from './edited.js'
import { expectState } from './expect.js'
import {
  apply,
  beginWith,
  firstOfEachKind,
  manifestsOf,
  NotApplicable,
  offRoute,
  pause,
  remove,
  replacing,
  rest,
  script,
  type Given,
  type Known,
  type Script,
} from './script.js'

export function recreationScripts(known: Known): Script[] {
  const { run, given, baseline } = known
  const owners = given.filter(({ role }) => role === 'owner')
  const hasFinalizers = ({ uid }: Given): boolean =>
    baseline
      .snapshotAfter(0)
      .objects.some(({ metadata }) => metadata.uid === uid && metadata.finalizers?.length)
  const ownSteps = [...run.scenario.steps.keys()].slice(1, -1)
  // Whoever takes a Lease over lists again, so it never works from an old view.
  const mayBeStale = run.scenario.replicas === 1 && run.scenario.shards === 1
  return [
    ...owners.map((owner) =>
      script({ fault: 'recreate', target: owner.target }, async (player) => {
        await recreate(player, known, owner)
        await player.playDeletion()
      }),
    ),
    ...firstOfEachKind(given.filter(({ role }) => role !== 'other')).map((owner) =>
      script({ fault: 'recreate', target: owner.target, nth: 2 }, (player) => replace(player, known, owner)),
    ),
    ...(mayBeStale ? ownSteps : []).map((step) =>
      script({ fault: 'stale-view', step }, async (player) => {
        await player.playThrough(step)
        await restartAt(player, known, step, latestVersion(player.steps[step - 1]?.settled))
      }),
    ),
    ...owners
      .filter((owner) => mayBeStale && hasFinalizers(owner))
      .map((owner) =>
        script({ fault: 'stale-recreate', target: owner.target }, async (player) =>
          restartAt(player, known, 0, await recreate(player, known, owner)),
        ),
      ),
  ]
}

/** Resolves to a resourceVersion at which the old one was being deleted, if it had a finalizer. */
async function recreate(player: Player, known: Known, owner: Given): Promise<string | undefined> {
  await player.playThrough(0)
  player.run.noteFault(`${owner.target} is deleted and created again`)
  const version = await remove(player, owner)
  await apply(player, owner.manifest)
  await expectState(player, known, { before: player.steps[0]?.settled })
  return version
}

/** Nothing of an earlier object of the same name may show in the new one. */
async function replace(player: Player, known: Known, owner: Given): Promise<void> {
  const other = await withAllChanges(player, known, owner)
  const edit = { from: replacing(known.given, owner, other), to: manifestsOf(known.given) }
  await beginWith(player, `at first ${owner.target} is ${JSON.stringify(other.spec) ?? 'another'}`, edit.from)
  const before = await offRoute(player, rest(player, known))
  player.run.note(`check: ${owner.target} is deleted, and created as it was given`)
  await remove(player, owner)
  await apply(player, owner.manifest)
  await expectState(player, known, { before, edit })
}

const latestVersion = (snapshot: Snapshot | undefined): string | undefined =>
  snapshot?.objects
    .map(({ metadata }) => metadata.resourceVersion)
    .sort((a, b) => Number(a) - Number(b))
    .at(-1)

async function restartAt(
  player: Player,
  known: Known,
  step: number,
  version: string | undefined,
): Promise<void> {
  const { run } = player
  if (!version) throw new NotApplicable()
  const before = await run.snapshot()
  const watched = [...run.supervisor.processes.values()].flatMap((process) => process.watchedPaths())
  const view = new StaleView(version, watched)
  run.noteFault('the controller restarts, and lists an older version')
  run.supervisor.restart({ view })
  await pause(player)
  run.note('check: the watches catch up')
  view.catchUp()
  await pause(player)
  // An invariant counts only if a real server could have given it this view.
  run.invariants.isSuspended = !view.isPossible
  const { snapshot: after } = await expectState(player, known, {
    step,
    before: player.steps[step - 1]?.settled,
  })
  if (!view.isPossible) return
  // A child that was deleted and made again looks the same, but a volume has lost its data by then.
  const kept = new Set(after.objects.map(({ metadata }) => metadata.uid))
  failOn(
    before.objects
      .filter(({ kind, metadata }) => !kept.has(metadata.uid) && !run.scenario.ignored(kind))
      .map(({ kind, metadata }) =>
        problem('different-state', `${labelOf(kind, metadata, before.namespace)} was deleted`),
      ),
  )
}
