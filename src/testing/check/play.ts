import { setTimeout as delay } from 'node:timers/promises'
import { messageOf } from '../../observe/index.js'
import { describePlan, nameOfPlan, undisturbed, type Plan } from './plans.js'
import { problem, type Recording, type Reference } from './reference.js'
import { comeToRest, Divergence } from './rest.js'
import { Run } from './run.js'
import type { Scenario } from './scenario.js'
import type { Site } from './site.js'
import { differences, flatten, labelOf, type Snapshot } from './snapshot.js'
import type { Finding, Problem } from './types.js'

/** How a run went. */
export interface Played extends Recording {
  run: Run
  finding?: Finding
}

/** Plays a scenario once, up to the first step that goes wrong. */
export async function play(
  site: Site,
  scenario: Scenario,
  disturbance?: { plan: Plan; reference: Reference },
): Promise<Played> {
  const { plan, reference } = disturbance ?? {}
  const run = new Run(site, scenario, plan && reference && { plan, mask: reference.mask })
  try {
    await run.setUp()
    const played: Played = { run, start: await run.snapshot(), steps: [] }
    const last = scenario.steps.length - 1
    for (let step = 0; step <= last; step = run.deleting ? Math.max(step + 1, last) : step + 1) {
      try {
        played.steps.push(await playStep(run, step, reference))
      } catch (error) {
        if (!(error instanceof Divergence)) throw error
        return { ...played, finding: findingOf(run, plan, step, error.problems) }
      }
    }
    return played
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

async function playStep(
  run: Run,
  step: number,
  reference: Reference | undefined,
): Promise<Recording['steps'][number]> {
  const { steps, quietMs } = run.scenario
  const { name, act } = steps[step] ?? {}
  const isDeletion = step === steps.length - 1
  const wasCutShort = run.deleting
  const writes = (run.traffic.writes = [])
  run.note(`STEP: ${name}`)
  run.saboteur?.beginStep(step, run.reconciled)

  let acting = act !== undefined
  let failed: Problem[] = []
  if (step === 0) await run.begin()
  else if (isDeletion) await run.deleteObjects()
  else {
    // A step may wait for the controller, whose waits are skipped meanwhile.
    void attempt(`Step "${name}"`, async () => void (await act?.(run.view))).then((problems) => {
      failed = problems
      acting = false
    })
  }

  function problemsWith(snapshot: Snapshot): Problem[] {
    if (!isDeletion) return run.deleting ? [] : (reference?.problemsAfter(step, snapshot) ?? [])
    const left = leftovers(run, snapshot)
    if (left.length > 0 || !reference) return left
    return wasCutShort ? reference.leaksOutside(snapshot) : reference.problemsAfter(step, snapshot)
  }
  const rest = async (): Promise<Snapshot> => {
    const snapshot = await comeToRest(run, {
      isRight: (now) => (isDeletion || reference !== undefined) && problemsWith(now).length === 0,
      patienceMs: reference || isDeletion ? 3 * quietMs : quietMs,
      unfinished: reference?.unfinishedAfter(step) ?? 0,
      isActing: () => acting && !run.deleting,
    })
    fail([...(run.deleting ? [] : failed), ...problemsWith(snapshot)])
    return snapshot
  }

  const snapshot = await rest()
  if (run.deleting && !isDeletion) return { writes, rest: snapshot }
  if (!reference && step === steps.length - 2) fail(stillFailing(snapshot))
  if (run.saboteur?.wantsRestart) fail(await changesByRestart(run, snapshot, rest))
  for (const [invariant, holds] of Object.entries(run.scenario.invariants ?? {}))
    fail(await attempt(`Invariant "${invariant}"`, () => holds(run.view)))
  return { writes, rest: snapshot }
}

/** What has settled must stay as it is, to the letter, when it is reconciled again. */
async function changesByRestart(
  run: Run,
  settled: Snapshot,
  rest: () => Promise<Snapshot>,
): Promise<Problem[]> {
  const { ignored } = run.scenario
  // So that a timestamp moves, from either clock and even if it is in whole seconds.
  await delay(1000)
  run.skewMs = 1000
  run.saboteur?.restart()
  const changes = differences(flatten(settled, ignored), flatten(await rest(), ignored))
  run.skewMs = 0
  return changes.map((change) =>
    problem('endless-writing', `One more reconcile changed what had settled. ${change}`),
  )
}

function fail(problems: Problem[]): void {
  if (problems.length > 0) throw new Divergence(problems)
}

async function attempt(subject: string, code: () => unknown): Promise<Problem[]> {
  try {
    return (await code()) === false ? [problem('assertion', `${subject} does not hold`)] : []
  } catch (error) {
    return [problem('assertion', `${subject} failed: ${messageOf(error)}`)]
  }
}

function leftovers({ scenario }: Run, { mortal, namespace }: Snapshot): Problem[] {
  return mortal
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

/** A controller that only ever throws would do the same in every run, and so pass. */
const stillFailing = ({ standings, namespace }: Snapshot): Problem[] =>
  standings
    .filter(({ standing, busy }) => standing?.reason === 'Retriable' || (busy && !standing))
    .map(({ kind, standing, ...address }) =>
      problem(
        'stuck',
        `${labelOf(kind, address, namespace)} keeps failing: ${standing?.message ?? 'see the timeline'}`,
      ),
    )
