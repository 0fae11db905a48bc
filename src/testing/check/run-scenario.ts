import { setTimeout as delay } from 'node:timers/promises'
import { messageOf } from '../../observe/index.js'
import { describePlan, nameOfPlan, undisturbed, type Plan } from './plans.js'
import { problem, type Recording, type Baseline } from './baseline.js'
import { waitUntilSettled, Divergence } from './settle.js'
import { Run } from './run.js'
import type { Scenario } from './scenario.js'
import type { CheckEnvironment } from './environment.js'
import { differences, flatten, labelOf, type Snapshot } from './snapshot.js'
import type { Finding, Problem } from './types.js'

/** What a run recorded, and its finding if it failed. */
export interface RunResult extends Recording {
  run: Run
  finding?: Finding
}

interface RunOptions {
  plan?: Plan
  baseline?: Baseline
  /** Looks at the run once it is set up. A finding ends it. */
  beforeSteps?: (run: Run) => Promise<Finding | undefined>
}

/** Runs a scenario once, up to the first step that fails. */
export async function runScenario(
  environment: CheckEnvironment,
  scenario: Scenario,
  { plan, baseline, beforeSteps }: RunOptions = {},
): Promise<RunResult> {
  const run = new Run(environment, scenario, plan && baseline && { plan, mask: baseline.mask })
  try {
    await run.setUp()
    const result: RunResult = { run, start: await run.snapshot(), steps: [] }
    const finding = await beforeSteps?.(run)
    if (finding) return { ...result, finding }
    const last = scenario.steps.length - 1
    for (let step = 0; step <= last; step = run.deleting ? Math.max(step + 1, last) : step + 1) {
      try {
        result.steps.push(await runStep(run, step, baseline))
      } catch (error) {
        if (!(error instanceof Divergence)) throw error
        return { ...result, finding: findingOf(run, plan, step, error.problems) }
      }
    }
    return result
  } finally {
    await run.close()
  }
}

export function findingOf(
  { scenario, timeline }: Run,
  plan: Plan | undefined,
  step: number,
  problems: Problem[],
): Finding {
  const nameOf = (index: number) => scenario.steps[index]?.name ?? ''
  return {
    plan: plan ? nameOfPlan(plan) : undisturbed,
    description: plan ? describePlan(plan, nameOf(plan.step)) : 'No fault at all',
    step: nameOf(step),
    problems,
    timeline: [...timeline],
  }
}

async function runStep(
  run: Run,
  step: number,
  baseline: Baseline | undefined,
): Promise<Recording['steps'][number]> {
  const { steps, quietMs } = run.scenario
  const { name, act } = steps[step] ?? {}
  const isDeletion = step === steps.length - 1
  const wasDeletedEarly = run.deleting
  const writes = (run.traffic.writes = [])
  run.note(`STEP: ${name}`)
  run.injector?.beginStep(step, run.reconciled)

  let stepRunning = act !== undefined
  let failed: Problem[] = []
  if (step === 0) await run.begin()
  else if (isDeletion) await run.deleteObjects()
  else {
    // Not awaited: a step may wait for the controller, whose timers must be skipped in the meantime.
    void problemsFrom(`Step "${name}"`, async () => void (await act?.(run.view))).then((problems) => {
      failed = problems
      stepRunning = false
    })
  }

  function problemsWith(snapshot: Snapshot): Problem[] {
    if (!isDeletion) return run.deleting ? [] : (baseline?.problemsAfter(step, snapshot) ?? [])
    const left = leftovers(run, snapshot)
    if (left.length > 0 || !baseline) return left
    return wasDeletedEarly ? baseline.leaksOutside(snapshot) : baseline.problemsAfter(step, snapshot)
  }
  const settle = async (): Promise<Snapshot> => {
    const snapshot = await waitUntilSettled(run, {
      isExpected: (now) => (isDeletion || baseline !== undefined) && problemsWith(now).length === 0,
      quietMs: baseline || isDeletion ? 3 * quietMs : quietMs,
      unfinished: baseline?.unfinishedAfter(step) ?? 0,
      isStepRunning: () => stepRunning && !run.deleting,
    })
    fail([...(run.deleting ? [] : failed), ...problemsWith(snapshot)])
    return snapshot
  }

  const snapshot = await settle()
  if (run.deleting && !isDeletion) return { writes, settled: snapshot }
  if (!baseline && step === steps.length - 2) fail(stillFailing(snapshot))
  if (run.injector?.wantsRestart) fail(await changesByRestart(run, snapshot, settle))
  for (const [invariant, holds] of Object.entries(run.scenario.invariants ?? {}))
    fail(await problemsFrom(`Invariant "${invariant}"`, () => holds(run.view)))
  return { writes, settled: snapshot }
}

/**
 * Restarts the controllers and reports any change, because reconciling a settled object must change nothing.
 */
async function changesByRestart(
  run: Run,
  settled: Snapshot,
  settle: () => Promise<Snapshot>,
): Promise<Problem[]> {
  const { ignored } = run.scenario
  // Move both clocks by a second, so that a rewritten timestamp differs even if it is in whole seconds.
  await delay(1000)
  run.skewMs = 1000
  run.injector?.restart()
  const changes = differences(flatten(settled, ignored), flatten(await settle(), ignored))
  run.skewMs = 0
  return changes.map((change) =>
    problem('endless-writing', `One more reconcile changed what had settled. ${change}`),
  )
}

function fail(problems: Problem[]): void {
  if (problems.length > 0) throw new Divergence(problems)
}

async function problemsFrom(subject: string, code: () => unknown): Promise<Problem[]> {
  try {
    return (await code()) === false ? [problem('assertion', `${subject} does not hold`)] : []
  } catch (error) {
    return [problem('assertion', `${subject} failed: ${messageOf(error)}`)]
  }
}

function leftovers({ scenario }: Run, { mustBeDeleted, namespace }: Snapshot): Problem[] {
  return mustBeDeleted
    .filter(({ kind, metadata }) => metadata.deletionTimestamp || !scenario.ignored(kind))
    .map(({ kind, metadata }) => {
      const label = labelOf(kind, metadata, namespace)
      return metadata.deletionTimestamp
        ? problem(
            'stuck',
            `${label} is never deleted. It is held by ${metadata.finalizers?.join(', ') ?? 'what is in it'}`,
          )
        : problem('leak', `${label} outlives the deletion`)
    })
}

/** A controller that always throws behaves the same in every run, so it would pass without this check. */
const stillFailing = ({ standings, namespace }: Snapshot): Problem[] =>
  standings
    .filter(({ standing, busy }) => standing?.reason === 'Retriable' || (busy && !standing))
    .map(({ kind, standing, ...address }) =>
      problem(
        'stuck',
        `${labelOf(kind, address, namespace)} keeps failing: ${standing?.message ?? 'see the timeline'}`,
      ),
    )
