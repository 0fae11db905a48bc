import type { Baseline, Recording } from '../compare/baseline.js'
import { causeOf } from '../scenario/cause.js'
import { describePlan, nameOfPlan, type Plan } from '../scenario/plan.js'
import { Divergence } from '../scenario/problem.js'
import type { Finding, Problem } from '../scenario/types.js'
import type { Backend, RunRequest } from './backend.js'
import { Player } from './player.js'
import type { Run } from './run.js'
import { SecretValues } from './secret-values.js'

/** What a run recorded, and its finding if it failed. */
export interface RunResult extends Recording {
  run: Run
  finding?: Finding
  /** The finding if it lacked a permission. */
  denial?: Finding
}

export interface RunOptions extends RunRequest {
  baseline?: Baseline
  /** Default: every step. */
  play?: ((player: Player) => Promise<void>) | undefined
}

/** Runs a scenario once, up to the first step that fails. */
export const runScenario = (
  backend: Backend,
  { baseline, play = (player) => player.playThrough(), ...request }: RunOptions,
): Promise<RunResult> =>
  backend.withRun(request, async (run, settle) => {
    const player = new Player(run, settle, baseline)
    const findingWith = (problems: Problem[]): Finding | undefined =>
      problems.length > 0 ? findingOf(run, request.disturbance?.plan ?? [], run.step, problems) : undefined
    const start = await run.snapshot()
    const problems = await play(player).then(
      () => [],
      (error: unknown) => {
        if (error instanceof Divergence) return error.problems
        throw error
      },
    )
    return {
      run,
      start,
      steps: player.steps,
      finding: findingWith(problems),
      denial: findingWith(run.supervisor.missingPermissions()),
    }
  })

export const findingOf = (
  { scenario, timeline, environment, mask, traffic }: Run,
  plan: Plan,
  step: number,
  problems: Problem[],
): Finding => ({
  plan: nameOfPlan(plan),
  replay: nameOfPlan(plan),
  cause: causeOf({ problems }, mask),
  otherPlans: [],
  description: describePlan(plan, scenario.steps),
  step: scenario.steps[step]?.name ?? '',
  problems: withoutSecrets(problems, traffic.secrets),
  timeline: [...timeline],
  ...(environment.output && { output: environment.output() }),
})

/** Only values and errors are searched, since a Secret may hold a plain word, such as an object's name. */
function withoutSecrets(problems: Problem[], secrets: readonly string[]): Problem[] {
  const values = new SecretValues()
  for (const json of secrets.filter((each) => each.startsWith('{')))
    values.addAllOf(JSON.parse(json) as object)
  const shown = /(?<= is |, and )"(?:[^"\\]|\\.)*"?|(?<= (failed|failing): ).*/gs
  return problems.map(({ type, message }) => ({
    type,
    message: message.replace(shown, (text) => values.hideIn(text)),
  }))
}
