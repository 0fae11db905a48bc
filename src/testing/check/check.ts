import { UsageError } from '../../observe/index.js'
import { hasConverters } from '../../resource/versions.js'
import { resourcesOf } from '../../runtime/define/definitions.js'
import { startCluster } from '../cluster.js'
import { applyManifests } from '../install.js'
import { nameOfPlan, plansFor, type Plan } from './plans.js'
import { findingOf, runScenario, type RunResult } from './run-scenario.js'
import { problem, Baseline } from './baseline.js'
import { ConvergenceError } from './report.js'
import { scenarioOf, type AnyOptions, type Scenario } from './scenario.js'
import { openEnvironment, type CheckEnvironment } from './environment.js'
import { labelOf } from './snapshot.js'
import type { CheckOptions, CheckReport, Fakes, Finding } from './types.js'

type Progress = (message: string) => void
type Results = Omit<CheckReport, 'durationMs'>

/**
 * Runs a scenario with no fault, and then again for each fault at each write. Rejects with a
 * `ConvergenceError` if any run ends in a different state than the undisturbed one.
 *
 * @example
 * await checkConvergence({
 *   controllers: new URL('./controller.ts', import.meta.url),
 *   apply: ['samples/greeting.yaml'],
 *   steps: { reword: ({ client }) => client.patch(Greeting, 'hello', { spec: { message: 'Hi' } }) },
 * })
 */
export function checkConvergence<F extends Fakes | undefined = undefined>(
  options: CheckOptions<F>,
): Promise<CheckReport>
export async function checkConvergence(options: AnyOptions): Promise<CheckReport> {
  const startedAt = performance.now()
  const scenario = scenarioOf(options)
  const { onProgress = () => {} } = options
  const { kubeconfig, ...cluster } =
    options.kubeconfig === undefined
      ? await startCluster({ onProgress })
      : { kubeconfig: options.kubeconfig, stop() {} }
  try {
    const environment = await openEnvironment(kubeconfig)
    const results = await search(environment, scenario, startedAt + scenario.budgetMs, onProgress).finally(
      () => environment.close(),
    )
    const { finding, ...report } = { ...results, durationMs: performance.now() - startedAt }
    if (finding) throw new ConvergenceError({ ...report, finding })
    return { ...report, finding }
  } finally {
    await cluster.stop()
  }
}

async function search(
  environment: CheckEnvironment,
  scenario: Scenario,
  deadline: number,
  onProgress: Progress,
): Promise<Results> {
  const roundTrips: string[] = []
  const emptyResults = { passed: [], notReached: [], undisturbed: [], varying: [], roundTrips }
  await applyManifests(environment, scenario.crds)
  onProgress('Running the scenario twice undisturbed…')
  const first = await runScenario(environment, scenario, {
    async beforeSteps({ definitions }) {
      const converted = resourcesOf(definitions).filter(({ definition }) => hasConverters(definition))
      if (converted.length === 0) return undefined
      const { tryRoundTrips } = await import('./round-trip.js')
      return tryRoundTrips(converted, scenario.seed, (summary) => roundTrips.push(summary))
    },
  })
  if (first.finding) return { ...emptyResults, finding: first.finding }
  if (first.run.controllers.length === 0) return { ...emptyResults, finding: undefined }
  refuseIdleScenario(first)
  const second = await runScenario(environment, scenario)
  if (second.finding) return { ...emptyResults, finding: second.finding }

  const recordingOf = ({ start, steps }: RunResult) => ({ start, steps })
  const baseline = new Baseline(recordingOf(first), recordingOf(second), scenario.ignored)
  const [disagreement] = baseline.disagreements
  if (disagreement) {
    const problems = disagreement.messages.map((message) =>
      problem('different-state', `In the second of two identical runs, ${message}`),
    )
    return { ...emptyResults, finding: findingOf(second.run, undefined, disagreement.step, problems) }
  }

  const plans =
    scenario.replay ?? plansFor(scenario.faults, baseline.writesByStep, [...first.run.traffic.watched].sort())
  const concurrency = first.run.isConfined ? scenario.concurrency : 1
  const outcomes = await tryPlans(plans, { concurrency, deadline, onProgress }, (plan) =>
    runScenario(environment, scenario, { plan, baseline }),
  )
  const named = (outcome?: 'passed') => plans.filter((plan) => outcomes.get(plan) === outcome).map(nameOfPlan)
  if (scenario.replay?.length && outcomes.size === 0)
    throw new UsageError(
      `The write of plan ${named()[0]} did not happen. Run the whole check to get the current plans.`,
    )
  return {
    passed: named('passed'),
    notReached: named(),
    finding: plans.map((plan) => outcomes.get(plan)).find((outcome) => typeof outcome === 'object'),
    undisturbed: standingsIn(first),
    varying: [...baseline.varying].sort(),
    roundTrips,
  }
}

/**
 * Runs plans until the first finding or the deadline. A plan whose fault was never injected has no outcome.
 */
async function tryPlans(
  plans: readonly Plan[],
  { concurrency, deadline, onProgress }: { concurrency: number; deadline: number; onProgress: Progress },
  runPlan: (plan: Plan) => Promise<RunResult>,
): Promise<Map<Plan, Finding | 'passed'>> {
  const outcomes = new Map<Plan, Finding | 'passed'>()
  const waiting = [...plans]
  let ended = 0
  async function work(): Promise<void> {
    for (let plan = waiting.shift(); plan; plan = waiting.shift()) {
      const { finding, run } = await runPlan(plan).catch((error: unknown) => {
        waiting.length = 0
        throw error
      })
      if (finding || run.injector?.hasInjected) outcomes.set(plan, finding ?? 'passed')
      if (finding || performance.now() > deadline) waiting.length = 0
      onProgress(`Run ${++ended} of ${plans.length}: ${nameOfPlan(plan)}`)
    }
  }
  // Every run must finish its cleanup before an error is rethrown.
  const workers = Array.from({ length: concurrency }, work)
  await Promise.allSettled(workers)
  await Promise.all(workers)
  return outcomes
}

/**
 * If the controllers write nothing, no fault can be injected and the check would pass without testing them.
 */
function refuseIdleScenario({ run, steps }: RunResult): void {
  if (steps.some(({ writes }) => writes.length > 0)) return
  const kinds = [...new Set(run.controllers.map(({ kind }) => kind.kind))].join(' or ')
  throw new UsageError(
    `The controllers wrote nothing, so there is nothing to check. Apply a ${kinds} that they act on.`,
  )
}

function standingsIn({ steps }: RunResult): string[] {
  const { standings = [], namespace = '' } = steps.at(-2)?.settled ?? {}
  return standings.map(({ kind, standing, ...address }) => {
    const why = standing && standing.state !== 'Ready' ? ` (${standing.reason}: ${standing.message})` : ''
    return `${labelOf(kind, address, namespace)}: ${standing?.state ?? 'not reconciled'}${why}`
  })
}
