// Someone removes what the controller has made outside the cluster. The controller's own cleanup shows how.
import { equal, isFields } from '../../../kube/json.js'
import { asJson } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { numbered, type Write } from '../scenario/plan.js'
import { failOn } from '../scenario/problem.js'
import { expectState } from './expect.js'
import { NotApplicable, pause, type Known, type Script } from './script.js'

const mostCalls = 6

export function outsideScripts(known: Known): Script[] {
  const { baseline, run, given } = known
  if (!baseline.emptiesFakes || given.some(({ isRequest }) => isRequest)) return []
  const step = run.scenario.steps.length - 2
  return numbered(run.traffic.writesByStep.at(-1) ?? [])
    .filter(({ call }) => call)
    .slice(0, mostCalls)
    .map((call) => ({
      planned: { fault: 'delete-outside', step, target: call.target, nth: call.nth },
      play: (player) => removeOutside(player, known, step, call),
      isTriedAlone: true,
    }))
}

async function removeOutside(player: Player, known: Known, step: number, call: Write): Promise<void> {
  const { run } = player
  await player.playThrough(step)
  const before = await run.snapshot()
  const names = call.target.split('.').slice(1)
  const holder = names.slice(0, -1).reduce<unknown>((outer, name) => fieldIn(outer, name), run.view.fakes)
  const method = fieldIn(holder, names.at(-1) ?? '')
  if (typeof method !== 'function') throw new NotApplicable()
  try {
    const text = JSON.stringify(asJson(call.args)).replaceAll(known.run.scope.namespace, run.scope.namespace)
    await Reflect.apply(method, holder, JSON.parse(text) as unknown[])
  } catch {
    // The call named a random id or had arguments that are no data, or the service does not allow it yet.
    throw new NotApplicable()
  }
  const removed = await run.snapshot()
  if (equal(removed.fakes, before.fakes)) throw new NotApplicable()

  run.noteFault(`someone else calls ${call.target}, and then the controller restarts`)
  const calls = run.traffic.writes.length
  run.crash()
  const after = await pause(player)
  // A controller need not look, and one that does may leave the matter to a person.
  const hasLooked = run.traffic.writes.slice(calls).some((write) => write.call)
  const reports = after.standings.some(
    ({ standing }) => standing && standing.state !== 'Ready' && standing.reason !== 'Retriable',
  )
  if (hasLooked && !reports) await expectState(player, known, { step, before: removed })
  // What is left outside may no longer be known as the owner's.
  if (run.scenario.mayDeleteEarly) failOn(player.leftovers(await player.deleteAndSettle()))
}

const fieldIn = (value: unknown, name: string): unknown => (isFields(value) ? value[name] : undefined)
