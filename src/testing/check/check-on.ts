// The whole check, on one backend.
import { hasConverters } from '../../resource/versions.js'
import { resourcesOf } from '../../runtime/define/definitions.js'
import { labelOf, type Snapshot } from './compare/snapshot.js'
import { whyNotRepeatable } from './repeatable.js'
import type { Backend } from './run/backend.js'
import { runScenario } from './run/run-scenario.js'
import { mostShown } from './report.js'
import { problem } from './scenario/problem.js'
import type { Scenario } from './scenario/scenario.js'
import type { CheckReport, Finding } from './scenario/types.js'
import { Search, type SearchOptions } from './search.js'
import { Trials, type Failure } from './trials.js'
import { learn, type Undisturbed } from './undisturbed.js'

export type Results = Omit<CheckReport, 'durationMs' | 'finding'>

/** Holds what one backend shows to another. Either method may throw to end the check there. */
export interface Judge {
  /** Before any fault is tried. */
  judgeUndisturbed(learned: Undisturbed | { finding: Finding | undefined }): Promise<void>
  confirms(known: Undisturbed, failure: Failure): Promise<boolean>
}

export async function checkOn(
  backend: Backend,
  scenario: Scenario,
  options: SearchOptions,
  judge?: Judge,
): Promise<Results> {
  const results: Results = {
    server: backend.isSimulated ? 'memory' : 'real',
    findings: [],
    accepted: [],
    noPlace: [],
    untried: [],
    passed: [],
    notReached: [],
    impossible: [],
    schedules: 0,
    states: 0,
    undisturbed: [],
    varying: [],
    interchangeable: [],
    checkedAtRest: [],
    roundTrips: [],
    notes: [],
  }
  const conversionFinding = await convertThereAndBack(backend, scenario, results.roundTrips)
  if (conversionFinding) return { ...results, findings: [conversionFinding] }
  options.onProgress(`${backend.isSimulated ? 'Simulating' : 'Running'} the scenario undisturbed…`)
  const known = await learn(backend, scenario)
  await judge?.judgeUndisturbed(known)
  if ('finding' in known) return { ...results, findings: known.finding ? [known.finding] : [] }

  const trials = new Trials(backend, known)
  const search = new Search(trials, options)
  await search.run()
  const { failures, acceptedFindings } = search.findings
  for (const failure of failures.slice(0, mostShown))
    if (judge) failure.finding.confirmed = await judge.confirms(known, failure)
  const { passed, notReached, impossible, noPlace, schedules, notes } = search
  const later = [...trials.denials.values()].filter(({ cause }) =>
    known.findings.every((each) => each.cause !== cause),
  )
  const others = [...known.findings, ...later]
  const accepted = [...others.filter((each) => scenario.accepted.covers(each)), ...acceptedFindings]
  const found = others.filter((each) => !accepted.includes(each))
  const searched = failures.map(({ finding }) => finding)
  // If the user has chosen the faults, what those find comes first.
  const comesFirst = found.filter(({ plan }) => plan === 'undisturbed' && !scenario.isNarrowed)
  const findings = [...new Set([...comesFirst, ...searched, ...found])]
  if (findings.length === 0) findings.push(...[findingForNotReached(search, scenario) ?? []].flat())
  const isWhole = !scenario.isNarrowed && search.untried.length === 0
  const unused = isWhole ? scenario.accepted.unused([...findings, ...accepted]) : []
  notes.push(...unused.map((cause) => `This accepted finding did not appear, so its entry can go: ${cause}`))
  return {
    ...results,
    findings,
    accepted,
    noPlace,
    untried: search.untried,
    passed,
    notReached,
    impossible,
    schedules,
    states: options.states.size,
    undisturbed: standingsIn(known.baseline.snapshotAfter(scenario.steps.length - 2)),
    varying: [...known.baseline.varying].sort(),
    interchangeable: known.baseline.interchangeable.sort(),
    checkedAtRest: known.atRestOnly,
    notes: [
      ...notes,
      ...(backend.isSimulated
        ? await notesOnRepeating(trials, failures.slice(0, mostShown))
        : (backend.notes?.() ?? [])),
    ],
  }
}

/** Plays the undisturbed run and each finding again, with the same seed. */
async function notesOnRepeating(trials: Trials, failures: Failure[]): Promise<string[]> {
  const undisturbed = () => runScenario(trials.backend, { undisturbed: 1 })
  let note = whyNotRepeatable(await undisturbed(), await undisturbed())
  for (const { plan, result } of failures) {
    const again = note ? undefined : await trials.try(plan)
    if (again && 'result' in again) note = whyNotRepeatable(result, again.result)
  }
  return note ? [note] : []
}

async function convertThereAndBack(
  backend: Backend,
  { seed }: Scenario,
  summaries: string[],
): Promise<Finding | undefined> {
  const converted = resourcesOf(await backend.definitions()).filter(({ definition }) =>
    hasConverters(definition),
  )
  if (converted.length === 0) return undefined
  const { tryRoundTrips } = await import('./round-trip/round-trip.js')
  return tryRoundTrips(converted, seed, (summary) => summaries.push(summary))
}

/** A pass must not claim what was not tried. */
function findingForNotReached(
  search: Search,
  { strict, partial, replay, faults }: Scenario,
): Finding | undefined {
  const { passed, notReached, untried, schedulesLeft, findings } = search
  const hasNoPlan = passed.length + notReached.length + findings.acceptedFindings.length === 0 && !replay
  const left = schedulesLeft > 0 ? [...notReached, `${schedulesLeft} schedules`] : notReached
  const [plan, ...otherPlans] = strict ? (hasNoPlan ? faults : left) : partial ? [] : untried
  if (plan === undefined) return undefined
  return {
    ...{ plan, otherPlans, replay: plan, cause: 'not-reached', step: '', timeline: [] },
    description: strict
      ? 'Not every plan was reached, because time ran out, a write did not happen again or no fault applies'
      : `The budget ended before the single faults did. ${passed.length} runs converged, and ${untried.length} were not tried. Raise the budget, or accept a partial check with --partial`,
    problems: [plan, ...otherPlans].map((each) => problem('not-reached', each)),
  }
}

function standingsIn({ standings, namespace }: Snapshot): string[] {
  return standings.map(({ kind, standing, ...address }) => {
    const why = standing && standing.state !== 'Ready' ? ` (${standing.reason}: ${standing.message})` : ''
    return `${labelOf(kind, address, namespace)}: ${standing?.state ?? 'not reconciled'}${why}`
  })
}
