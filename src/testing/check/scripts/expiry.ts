// What a controller has set a timer for, such as a TTL, must come about after a restart too.
import { Baseline } from '../compare/baseline.js'
import { differences } from '../compare/differences.js'
import { flatten } from '../compare/flatten.js'
import type { Snapshot } from '../compare/snapshot.js'
import type { Backend } from '../run/backend.js'
import { runScenario, type RunResult } from '../run/run-scenario.js'
import type { Scenario } from '../scenario/scenario.js'
import { disturb, script, type Known, type Script } from './script.js'

export function expiryScripts({ run, expiry }: Known): Script[] {
  const step = run.scenario.steps.length - 2
  if (!expiry) return []
  return [
    script({ fault: 'time-passes', step }, async (player) => {
      await player.playThrough(step)
      disturb(player, 'the controller restarts, and time passes')
      player.run.crash()
      await player.settleWithout((snapshot) => expiry.problemsAfter(step + 1, snapshot))
    }),
  ]
}

/** There is nothing to learn if time changes nothing, or changes something for ever, as for a cron schedule. */
export async function learnExpiry(backend: Backend, scenario: Scenario): Promise<Baseline | undefined> {
  const { ignored, quietMs, steps } = scenario
  const differ = (a: Snapshot, b: Snapshot) =>
    differences(flatten(a, ignored), flatten(b, ignored)).length > 0
  async function record(undisturbed: number): Promise<RunResult | undefined> {
    const result = await runScenario(backend, {
      undisturbed,
      async play(player) {
        const letTimePass = () => player.settle({ quietMs, unfinished: 0, isEndless: true })
        await player.playThrough(steps.length - 2)
        const before = await player.run.snapshot()
        const settled = await letTimePass()
        if (differ(before, settled) && !differ(settled, await letTimePass()))
          player.steps.push({ writes: [], settled })
      },
    })
    return result.steps.length === steps.length ? result : undefined
  }
  const first = await record(1)
  const second = first && (await record(2))
  const baseline = second && new Baseline(first, second, ignored)
  return baseline?.disagreements.length === 0 ? baseline : undefined
}
