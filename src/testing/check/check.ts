import { hasConverters } from '../../resource/versions.js'
import { resourcesOf } from '../../runtime/define/definitions.js'
import { startCluster } from '../cluster.js'
import { applyManifests } from '../install.js'
import { labelOf, type Snapshot } from './compare/snapshot.js'
import { wordsOf } from './process/command.js'
import { ConvergenceError } from './report.js'
import { openEnvironment, type CheckEnvironment } from './run/environment.js'
import type { Run } from './run/run.js'
import { runScenario } from './run/run-scenario.js'
import { problem } from './scenario/problem.js'
import { scenarioOf, type AnyOptions, type Scenario } from './scenario/scenario.js'
import type { CheckOptions, CheckReport, Fakes, Finding } from './scenario/types.js'
import { Search, type Progress } from './search.js'
import { learnFrom } from './undisturbed.js'

type Results = Omit<CheckReport, 'durationMs'>

/**
 * Runs a scenario with no fault, and then again for each fault at each place. Rejects with a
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
  // A bad command is reported before the slow start of a cluster.
  if (scenario.exec !== undefined) wordsOf(scenario.exec, { PATH: '-', KUBECONFIG: '-', HOME: '-' })
  const { onProgress = () => {} } = options
  const { kubeconfig, ...cluster } =
    options.kubeconfig === undefined
      ? await startCluster({ onProgress })
      : { kubeconfig: options.kubeconfig, stop() {} }
  try {
    const environment = await openEnvironment(kubeconfig, scenario.exec)
    const results = await check(environment, scenario, startedAt + scenario.budgetMs, onProgress).finally(
      () => environment.close(),
    )
    const { finding, ...report } = { ...results, durationMs: performance.now() - startedAt }
    if (finding) throw new ConvergenceError({ ...report, finding })
    return { ...report, finding }
  } finally {
    await cluster.stop()
  }
}

async function check(
  environment: CheckEnvironment,
  scenario: Scenario,
  deadline: number,
  onProgress: Progress,
): Promise<Results> {
  const roundTrips: string[] = []
  const endingWith = (finding: Finding | undefined): Results => ({
    ...{
      passed: [],
      notReached: [],
      impossible: [],
      undisturbed: [],
      varying: [],
      interchangeable: [],
      checkedAtRest: [],
    },
    ...{ roundTrips, finding },
  })
  await applyManifests(environment, scenario.crds)
  onProgress('Running the scenario undisturbed…')
  await environment.program?.tryOut(environment.upstream, scenario.quietMs, scenario.stepTimeoutMs)
  let conversionFinding: Finding | undefined
  const first = await runScenario(environment, scenario, {
    async play(player) {
      conversionFinding = await convertThereAndBack(player.run, (summary) => roundTrips.push(summary))
      if (!conversionFinding) await player.playThrough()
    },
  })
  const hasOnlyAdmissions = !environment.program && first.run.supervisor.controllers.length === 0
  const early = conversionFinding ?? first.finding
  if (early || hasOnlyAdmissions) return endingWith(early)
  const known = await learnFrom(first, environment, scenario)
  if ('finding' in known) return endingWith(known.finding)

  const search = new Search(environment, known, deadline, onProgress)
  const finding = await search.run()
  const { passed, notReached, impossible } = search
  const hasNoPlan = passed.length + notReached.length === 0 && !scenario.replay
  return {
    ...{ passed, notReached, impossible, roundTrips },
    finding:
      finding ??
      (scenario.strict ? findingForNotReached(hasNoPlan ? scenario.faults : notReached) : undefined),
    undisturbed: standingsIn(known.baseline.snapshotAfter(scenario.steps.length - 2)),
    varying: [...known.baseline.varying].sort(),
    interchangeable: known.baseline.interchangeable.sort(),
    checkedAtRest: known.atRestOnly,
  }
}

async function convertThereAndBack(
  run: Run,
  onPassed: (summary: string) => void,
): Promise<Finding | undefined> {
  const converted = resourcesOf(run.definitions).filter(({ definition }) => hasConverters(definition))
  if (converted.length === 0) return undefined
  const { tryRoundTrips } = await import('./round-trip/round-trip.js')
  return tryRoundTrips(converted, run.scenario.seed, onPassed)
}

const findingForNotReached = (plans: readonly string[]): Finding | undefined =>
  plans[0] === undefined
    ? undefined
    : {
        plan: plans[0],
        description:
          'Not every plan was reached, because time ran out, a write did not happen again or no fault applies',
        step: '',
        problems: plans.map((plan) => problem('not-reached', plan)),
        timeline: [],
      }

function standingsIn({ standings, namespace }: Snapshot): string[] {
  return standings.map(({ kind, standing, ...address }) => {
    const why = standing && standing.state !== 'Ready' ? ` (${standing.reason}: ${standing.message})` : ''
    return `${labelOf(kind, address, namespace)}: ${standing?.state ?? 'not reconciled'}${why}`
  })
}
