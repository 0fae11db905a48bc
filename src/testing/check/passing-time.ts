// A fault can take minutes, and meanwhile a TTL may end. What time alone brings about is no finding.
import type { Baseline } from './compare/baseline.js'
import type { Backend } from './run/backend.js'
import { runScenario, type RunResult } from './run/run-scenario.js'
import type { Problem } from './scenario/types.js'

// A run that misses some events comes to rest a little sooner.
const slackMs = 1000

/** Knows how an undisturbed simulation goes on if the next step does not come. */
export class PassingTime {
  /** By step, how soon each problem appears. */
  readonly #timelines = new Map<number, Promise<Map<string, number>>>()

  constructor(
    private readonly backend: Backend,
    private readonly baseline: Baseline,
  ) {}

  /** Whether an undisturbed run would have had all of this run's problems by the same time. */
  async explains({ run: { step, settledSinceMs, scenario }, finding }: RunResult): Promise<boolean> {
    if (!this.backend.isSimulated || !finding || step >= scenario.steps.length - 1) return false
    const following = this.#timelines.get(step) ?? this.#follow(step)
    this.#timelines.set(step, following)
    const timeline = await following
    return finding.problems.every(
      (each) => (timeline.get(this.#nameOf(each)) ?? Infinity) <= settledSinceMs + slackMs,
    )
  }

  async #follow(step: number): Promise<Map<string, number>> {
    const { backend, baseline } = this
    const timeline = new Map<string, number>()
    await runScenario(backend, {
      undisturbed: 1,
      play: async (player) => {
        const { scenario, environment } = player.run
        await player.playThrough(step)
        await player.settle({
          quietMs: scenario.quietMs,
          unfinished: 0,
          isEndless: true,
          onRest: (snapshot) => {
            for (const name of baseline.problemsAfter(step, snapshot).map(this.#nameOf))
              if (!timeline.has(name)) timeline.set(name, environment.clock.monotonic())
          },
        })
      },
    })
    return timeline
  }

  readonly #nameOf = ({ type, message }: Problem): string => `${type} ${this.baseline.mask(message)}`
}
