// A fault can take minutes, and meanwhile a TTL may end. What time alone brings about is no finding.
import type { Baseline } from './compare/baseline.js'
import type { Player } from './run/player.js'
import type { RunResult } from './run/run-scenario.js'
import type { Problem } from './scenario/types.js'

// A run that misses some events comes to rest a little sooner.
const slackMs = 1000

/** Plays an undisturbed run through a step, and goes on with `then`. */
export type PlayThrough = (step: number, then: (player: Player) => Promise<void>) => Promise<unknown>

/** Knows how an undisturbed simulation goes on if the next step does not come. */
export class PassingTime {
  /** By step, how soon each problem appears. */
  readonly #timelines = new Map<number, Promise<Map<string, number>>>()

  constructor(
    private readonly baseline: Baseline,
    private readonly playThrough: PlayThrough,
  ) {}

  /** Whether an undisturbed run would have had all of this run's problems by the same time. */
  async explains({ run, finding }: RunResult, step = run.step): Promise<boolean> {
    if (!finding || run.deleting) return false
    const following = this.#timelines.get(step) ?? this.#follow(step)
    this.#timelines.set(step, following)
    const timeline = await following
    return finding.problems.every(
      (each) => (timeline.get(this.#nameOf(each)) ?? Infinity) <= run.settledSinceMs + slackMs,
    )
  }

  async #follow(step: number): Promise<Map<string, number>> {
    const timeline = new Map<string, number>()
    await this.playThrough(step, async ({ run: { scenario, environment }, settle }) => {
      await settle({
        quietMs: scenario.quietMs,
        unfinished: 0,
        isEndless: true,
        onRest: (snapshot) => {
          for (const name of this.baseline.problemsAfter(step, snapshot).map(this.#nameOf))
            if (!timeline.has(name)) timeline.set(name, environment.clock.monotonic())
        },
      })
    })
    return timeline
  }

  readonly #nameOf = ({ type, message }: Problem): string => `${type} ${this.baseline.mask(message)}`
}
