// What time or an event brings about must not wait for the next restart, and must come about after one too.
import { Baseline } from '../compare/baseline.js'
import { describeDifference, differences } from '../compare/differences.js'
import { flatten } from '../compare/flatten.js'
import type { Snapshot } from '../compare/snapshot.js'
import type { Backend } from '../run/backend.js'
import type { Player } from '../run/player.js'
import { runScenario, type RunResult } from '../run/run-scenario.js'
import { failOn, problem } from '../scenario/problem.js'
import type { Scenario } from '../scenario/scenario.js'
import type { Problem } from '../scenario/types.js'
import { failPods, reachPods, stepWithPods } from './pods.js'
import { isNamedBy, pause, remove, script, type Given, type Known, type Script } from './script.js'

// A certificate lasts for a year, and its second renewal may need a timer that the first did not set.
const jumps = ['400d', '400d', '400d']

export function expiryScripts(known: Known): Script[] {
  const { run, expiry, given } = known
  // The check cannot move a program's clock, and so cannot rule out that it polls.
  if (run.scenario.exec !== undefined) return []
  const step = run.scenario.steps.length - 2
  const podsStep = stepWithPods(known)
  const afterRestart = (baseline: Baseline) => async (player: Player) => {
    await player.playThrough(step)
    player.run.noteFault('the controller restarts, and time passes')
    player.run.crash()
    await player.settleWithout((snapshot) => baseline.problemsAfter(step + 1, snapshot))
  }
  const unready = (at: number) => async (player: Player) => {
    const pods = await reachPods(player, known, at)
    player.run.noteFault('every pod is unready from now on')
    await failPods(player, known, pods)
    await expectNothingLeftToDo(player, '1d')
  }
  return [
    ...(expiry ? [script({ fault: 'time-passes', step }, afterRestart(expiry))] : []),
    script({ fault: 'clock-jump', step }, async (player) => {
      await player.playThrough(step)
      player.run.noteFault('years pass')
      for (const jump of jumps) await expectNothingLeftToDo(player, jump)
      failOn(deletedInUse(known, step, await player.run.snapshot()))
    }),
    ...given
      .filter(({ role }) => role === 'input')
      .map((input) =>
        script({ fault: 'unnoticed', target: input.target }, async (player) => {
          await player.playThrough(0)
          player.run.noteFault(`${input.target} is deleted for good`)
          await remove(player, input)
          await expectNothingLeftToDo(player, '1d')
        }),
      ),
    ...(podsStep === undefined
      ? []
      : [script({ fault: 'unnoticed', step: podsStep, target: 'pods' }, unready(podsStep))]),
  ].map((each) => ({ ...each, waitsOnPurpose: true, isTriedAlone: each.planned.fault !== 'time-passes' }))
}

/** Every timer has fired by then, so whatever a restart changes is work that nothing would have woken. */
export async function expectNothingLeftToDo(player: Player, duration: string): Promise<void> {
  const { run } = player
  const settle = () =>
    player.settle({ quietMs: run.scenario.quietMs, unfinished: Infinity, mostWaitMs: 120_000 })
  await pause(player)
  run.note(`check: the clock moves ${duration} ahead`)
  await run.view.advance(duration)
  const before = await settle()
  // One that is still at work may take its next step at a restart.
  if (before.standings.some(({ standing }) => standing?.state !== 'Ready')) return
  run.note('check: the controller restarts')
  run.crash()
  const changes = differences(
    flatten(await pause(player), run.scenario.ignored),
    flatten(before, run.scenario.ignored),
  )
  failOn(changes.map((each) => problem('different-state', describeDifference(each, 'after a restart'))))
}

/** A collector may take what nobody uses, but not what an owner names and cannot be Ready without. */
function deletedInUse({ given, baseline }: Known, step: number, now: Snapshot): Problem[] {
  const is = ({ kind, address }: Given, other: { kind: string; name: string }) =>
    other.kind === kind.kind && other.name === address.name
  const exists = (one: Given, { objects }: Snapshot) =>
    objects.some(({ kind, metadata }) => is(one, { kind, name: metadata.name }))
  const isReady = (one: Given, { standings }: Snapshot) =>
    standings.some((each) => is(one, each) && each.standing?.state === 'Ready')
  const before = baseline.snapshotAfter(step)
  const users = given.filter((one) => isReady(one, before) && exists(one, now) && !isReady(one, now))
  return given
    .filter((one) => exists(one, before) && !exists(one, now))
    .flatMap((one) =>
      users
        .filter((user) => isNamedBy(one, user))
        .map((user) =>
          problem('different-state', `${one.target} is deleted in time, but ${user.target} still needs it`),
        ),
    )
}

/** There is no expiry to learn if time changes nothing, or changes something for ever, as for a cron schedule. */
export async function learnExpiry(
  backend: Backend,
  scenario: Scenario,
): Promise<Pick<Known, 'expiry' | 'isTimeless'>> {
  const { ignored, quietMs, steps } = scenario
  const differ = (a: Snapshot, b: Snapshot) =>
    differences(flatten(a, ignored), flatten(b, ignored)).length > 0
  let isTimeless = false
  async function record(undisturbed: number): Promise<RunResult | undefined> {
    const result = await runScenario(backend, {
      undisturbed,
      async play(player) {
        const letTimePass = () => player.settle({ quietMs, unfinished: 0, isEndless: true })
        await player.playThrough(steps.length - 2)
        const before = await player.run.snapshot()
        const settled = await letTimePass()
        isTimeless = !differ(before, settled)
        if (!isTimeless && !differ(settled, await letTimePass())) player.steps.push({ writes: [], settled })
      },
    })
    return result.steps.length === steps.length ? result : undefined
  }
  const first = await record(1)
  const second = first && (await record(2))
  const baseline = second && new Baseline(first, second, ignored)
  return { isTimeless, expiry: baseline?.disagreements.length === 0 ? baseline : undefined }
}
