// Someone removes or changes what the controller has made outside the cluster. The controller's own calls show how.
import { equal, isFields } from '../../../kube/json.js'
import { leavesOf } from '../compare/set-fields.js'
import { asJson, type Snapshot } from '../compare/snapshot.js'
import { hasGrown } from '../compare/words.js'
import type { Player } from '../run/player.js'
import type { RunResult } from '../run/run-scenario.js'
import { numbered, type Write } from '../scenario/plan.js'
import { failOn } from '../scenario/problem.js'
import { editableOwners, fieldName } from './edited.js'
import { changesOf, editsOf, isChange, withEdit, type Change } from './edits.js'
import { expectState } from './expect.js'
import {
  apply,
  beginWith,
  manifestsOf,
  NotApplicable,
  offRoute,
  pause,
  rest,
  script,
  type Given,
  type Known,
  type Script,
} from './script.js'

const mostCalls = 6
const outageTries = 12

export function outsideScripts(known: Known): Script[] {
  const { baseline, run, given } = known
  if (!baseline.emptiesFakes || given.some(({ isRequest }) => isRequest)) return []
  const step = run.scenario.steps.length - 2
  const cleanup = numbered(run.traffic.writesByStep.at(-1) ?? []).filter(({ call }) => call)
  if (cleanup.length === 0) return []
  return [
    ...cleanup.slice(0, mostCalls).map((call): Script => ({
      planned: { fault: 'delete-outside', step, target: call.target, nth: call.nth },
      play: (player) => removeOutside(player, known, step, call),
    })),
    ...editableOwners(known)
      .flatMap((owner) => driftsOf(owner).map((change) => driftOutside(known, owner, change)))
      .slice(0, mostCalls),
    script({ fault: 'outside-outage' }, (player) => outage(player, known)),
  ].map((each) => ({ ...each, isTriedAlone: true }))
}

async function removeOutside(player: Player, known: Known, step: number, call: Write): Promise<void> {
  await player.playThrough(step)
  const before = await player.run.snapshot()
  const removed = await repeat(player, [call], known.run.scope.namespace)
  if (equal(removed.fakes, before.fakes)) throw new NotApplicable()
  await expectRepair(player, known, step, removed, `someone else calls ${call.target}`)
  // What is left outside may no longer be known as the owner's.
  if (player.run.scenario.mayDeleteEarly) failOn(player.leftovers(await player.deleteAndSettle()))
}

/** A service may be unable to shrink what has grown, so a lower value takes the place of a higher one. */
function driftsOf({ manifest, schema }: Given): Change[] {
  const lower = editsOf(manifest, schema)
    .filter(isChange)
    .filter(({ given, value }) => hasGrown(String(value), String(given)))
  return changesOf(manifest, schema).map(
    (change) => lower.find(({ steps }) => equal(steps, change.steps)) ?? change,
  )
}

function driftOutside(known: Known, owner: Given, change: Change): Script {
  const target = fieldName(owner, change)
  async function reference(player: Player): Promise<void> {
    await player.playThrough(0)
    player.run.traffic.writes = []
    await apply(player, withEdit(owner.manifest, change))
    player.record(await rest(player, known))
  }

  async function play(player: Player, edited?: RunResult): Promise<void> {
    const calls = edited?.steps[1]?.writes.filter(({ call }) => call) ?? []
    await player.playThrough(0)
    const before = await player.run.snapshot()
    const changed = await repeat(player, calls, edited?.run.scope.namespace ?? '')
    // What those calls have added, the controller may rightly take for someone else's.
    const pathsIn = ({ fakes }: Snapshot) => leavesOf(fakes).map(([steps]) => steps)
    if (equal(changed.fakes, before.fakes) || !equal(pathsIn(changed), pathsIn(before)))
      throw new NotApplicable()
    await expectRepair(
      player,
      known,
      0,
      changed,
      `someone else makes the calls that an edit of ${target} leads to`,
    )
  }
  return { ...script({ fault: 'drift-outside', target }, play), reference }
}

/** A controller may use up its retries and say so. It may not take a service that is down for one that has answered. */
async function outage(player: Player, known: Known): Promise<void> {
  const { run } = player
  async function during(action: () => Promise<void>): Promise<Snapshot> {
    run.areFakesDown = true
    await action()
    for (let tries = 0; tries < outageTries; tries++) await pause(player).then(() => run.view.advance('1m'))
    const snapshot = await offRoute(player, pause(player))
    run.areFakesDown = false
    run.note('check: the fakes answer again')
    if (snapshot.standings.some(({ standing }) => standing?.reason === 'RetriesExhausted'))
      throw new NotApplicable()
    return snapshot
  }
  if (!known.isTimeless) throw new NotApplicable()
  const before = await during(() =>
    beginWith(player, 'every call to a fake fails for a while', manifestsOf(known.given)),
  )
  await expectState(player, known, { before })
  if (!run.scenario.mayDeleteEarly) return
  run.noteFault('the same while the objects are deleted')
  await during(() => run.deleteObjects())
  await player.playDeletion()
}

/** Makes the calls of a run that had another namespace, and resolves to the state after them. */
async function repeat({ run }: Player, calls: readonly Write[], namespace: string): Promise<Snapshot> {
  for (const { target, args } of calls) {
    const names = target.split('.').slice(1)
    const holder = names.slice(0, -1).reduce<unknown>((outer, name) => fieldIn(outer, name), run.view.fakes)
    const method = fieldIn(holder, names.at(-1) ?? '')
    if (typeof method !== 'function') throw new NotApplicable()
    try {
      const text = JSON.stringify(asJson(args)).replaceAll(namespace, run.scope.namespace)
      await Reflect.apply(method, holder, JSON.parse(text) as unknown[])
    } catch {
      // The call named a random id or had arguments that are no data, or the service does not allow it yet.
      throw new NotApplicable()
    }
  }
  return run.snapshot()
}

/** A controller need not look, and one that does may leave the matter to a person. */
async function expectRepair(
  player: Player,
  known: Known,
  step: number,
  before: Snapshot,
  what: string,
): Promise<void> {
  const { run } = player
  run.noteFault(`${what}, and then the controller restarts`)
  const calls = run.traffic.writes.length
  run.crash()
  const after = await pause(player)
  const hasLooked = run.traffic.writes.slice(calls).some((write) => write.call)
  const reports = after.standings.some(
    ({ standing }) => standing && standing.state !== 'Ready' && standing.reason !== 'Retriable',
  )
  if (hasLooked && !reports) await expectState(player, known, { step, before })
}

const fieldIn = (value: unknown, name: string): unknown => (isFields(value) ? value[name] : undefined)
