// An owner that is made again under its name, and a restarted controller that sees the past.
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { StaleView } from '../run/stale-view.js'
import { failOn, problem } from '../scenario/problem.js'
import {
  apply,
  disturb,
  expectState,
  NotApplicable,
  pause,
  remove,
  script,
  type Given,
  type Known,
  type Script,
} from './script.js'

export function recreationScripts({ run, given, baseline }: Known): Script[] {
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
      script(
        { fault: 'recreate', target: owner.target },
        async (player) => void (await recreate(player, owner)),
      ),
    ),
    ...(mayBeStale ? ownSteps : []).map((step) =>
      script({ fault: 'stale-view', step }, async (player) => {
        await player.playThrough(step)
        await restartAt(player, step, latestVersion(player.steps[step - 1]?.settled))
      }),
    ),
    ...owners
      .filter((owner) => mayBeStale && hasFinalizers(owner))
      .map((owner) =>
        script({ fault: 'stale-recreate', target: owner.target }, async (player) =>
          restartAt(player, 0, await recreate(player, owner)),
        ),
      ),
  ]
}

/** Resolves to a resourceVersion at which the old one was being deleted, if it had a finalizer. */
async function recreate(player: Player, owner: Given): Promise<string | undefined> {
  await player.playThrough(0)
  disturb(player, `${owner.target} is deleted and created again`)
  const version = await remove(player, owner)
  await apply(player, owner.manifest)
  await expectState(player, 0)
  return version
}

const latestVersion = (snapshot: Snapshot | undefined): string | undefined =>
  snapshot?.objects
    .map(({ metadata }) => metadata.resourceVersion)
    .sort((a, b) => Number(a) - Number(b))
    .at(-1)

async function restartAt(player: Player, step: number, version: string | undefined): Promise<void> {
  const { run } = player
  if (!version) throw new NotApplicable()
  const before = await run.snapshot()
  const watched = [...run.supervisor.processes.values()].flatMap((process) => process.watchedPaths())
  const view = new StaleView(version, watched)
  disturb(player, 'the controller restarts, and lists an older version')
  run.supervisor.restart({ view })
  await pause(player)
  run.note('check: the watches catch up')
  view.catchUp()
  await pause(player)
  const after = await expectState(player, step)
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
