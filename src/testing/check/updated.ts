// A fault at a write of an update must end as that update does with no fault.
import { Baseline } from './compare/baseline.js'
import { PassingTime } from './passing-time.js'
import type { Player } from './run/player.js'
import type { RunOptions, RunResult } from './run/run-scenario.js'
import { isScripted, updateStep, type Plan } from './scenario/plan.js'
import { NotApplicable, type Known, type Script, type Update } from './scripts/script.js'

export type Play = (plan: Plan, options: Partial<RunOptions> & { isBaseline?: boolean }) => Promise<RunResult>

/** What one script's updates come to when nothing disturbs them. */
export class Updated {
  readonly passingTime: PassingTime

  private constructor(
    script: Script,
    private readonly update: Update,
    private readonly baseline: Baseline,
    play: Play,
  ) {
    this.passingTime = new PassingTime(baseline, (step, then) =>
      play([script.planned], {
        undisturbed: 1,
        play: (player) => this.#playThrough(player, step).then(() => then(player)),
      }),
    )
  }

  /** Resolves to `undefined` if two runs do not agree, or show no update that is carried out. */
  static async learn(known: Known, script: Script, play: Play): Promise<Updated | undefined> {
    // A fault may change which owner gets what they share out, and only the scenario's own steps show what that is.
    if (known.baseline.interchangeable.length > 0) return undefined
    const record = (undisturbed: number) =>
      play([script.planned], { undisturbed, isBaseline: true, play: script.play })
    try {
      const [first, second] = [await record(1), await record(2)]
      const baseline = new Baseline(first, second, known.run.scenario.ignored)
      const isRepeated = first.steps.length === second.steps.length && baseline.disagreements.length === 0
      return script.update && isRepeated ? new Updated(script, script.update, baseline, play) : undefined
    } catch (error) {
      if (error instanceof NotApplicable) return undefined
      throw error
    }
  }

  /** A fault before the update would give it another state to start from. */
  static mayJudge(plan: Plan): boolean {
    const faults = plan.filter((planned) => !isScripted(planned))
    return (
      faults.length > 0 &&
      faults.every(
        ({ fault, step }) => fault !== 'revert' && step >= updateStep.there && step <= updateStep.back,
      )
    )
  }

  /** How to play a plan, if its steps have been learned. */
  playOf(plan: Plan): ((player: Player) => Promise<void>) | undefined {
    const last = Math.max(...plan.map(({ step }) => step))
    if (last >= this.baseline.stepCount) return undefined
    return async (player) => {
      await this.#playThrough(player, last)
      if (player.run.deleting) await player.playDeletion()
    }
  }

  async #playThrough(player: Player, last: number): Promise<void> {
    await this.update.begin(player)
    for (let step = 1; step <= last && !player.run.deleting; step++)
      await player.playStep(step, this.baseline)
  }
}
