// Which plans there are.
import { seededRandom } from '../random.js'
import { deletesObjects, faultEntries, type FaultName } from './scenario/faults.js'
import {
  isInjected,
  isScripted,
  nameOfPlan,
  numbered,
  type Plan,
  type PlannedFault,
  type Write,
} from './scenario/plan.js'
import type { Scenario } from './scenario/scenario.js'
import { arrivalScripts } from './scripts/arrival.js'
import { childScripts } from './scripts/children.js'
import { editScripts } from './scripts/edited.js'
import { expiryScripts } from './scripts/expiry.js'
import { recreationScripts } from './scripts/recreated.js'
import type { Known, Script } from './scripts/script.js'

export const scriptsFor = (known: Known): Script[] =>
  [childScripts, arrivalScripts, editScripts, recreationScripts, expiryScripts].flatMap((scriptsOf) =>
    scriptsOf(known),
  )

/**
 * The faults that are tried alone and in pairs. Most of those that only a simulation has are harmless alone, and are
 * left to the schedules unless the user names them.
 */
export const systematicFaults = ({ faults, chosen, replicas }: Scenario, isSimulated: boolean): FaultName[] =>
  faults.filter((fault) => {
    const isOfLeaders = replicas > 1 && ['hand-over', 'frozen-leader'].includes(fault)
    const isWanted = chosen.includes(fault) || isOfLeaders || fault === 'time-passes'
    return !faultEntries[fault].isSimulated || (isSimulated && isWanted)
  })

/** Each of these faults at each of its places. */
export function singleFaults(
  { baseline, run }: Known,
  scripts: readonly Script[],
  faults: readonly FaultName[],
): PlannedFault[] {
  const { steps } = run.scenario
  const { watched } = run
  const placesIn = (fault: FaultName, step: number, writes: Write[]): PlannedFault[] => {
    const isDeletion = step === steps.length - 1
    switch (faultEntries[fault].at) {
      case 'script':
        return scripts
          .map(({ planned }) => planned)
          .filter((each) => each.fault === fault && each.step === step)
      case 'run':
        return []
      case 'rest':
        return isDeletion ? [] : [{ fault, step, target: '', nth: 1 }]
      case 'watch':
        return writes.length > 0 ? watched.map((target) => ({ fault, step, target, nth: 1 })) : []
      case 'write':
        return isDeletion && deletesObjects(fault) ? [] : atWrites(fault, step, numbered(writes))
    }
  }
  return faults.flatMap((fault) =>
    baseline.writesByStep.flatMap((writes, step) => placesIn(fault, step, writes)),
  )
}

export const atWrites = (
  fault: FaultName,
  step: number,
  writes: (Write & { nth: number })[],
): PlannedFault[] =>
  writes
    .filter(({ countsAgainstQuota }) => fault !== 'quota' || countsAgainstQuota)
    .map(({ target, nth }) => ({ fault, step, target, nth }))

/**
 * Pairs in a random order. The second fault is at a write that followed the first one in its own run, so that pairs
 * strike the recovery too, and nearly all of them come about.
 */
export function drawPairs(
  writesAfter: ReadonlyMap<PlannedFault, Write[][]>,
  faults: readonly FaultName[],
  { seed, steps }: Scenario,
): Plan[] {
  const atWrite = faults.filter((fault) => faultEntries[fault].at === 'write')
  // Each pair has a number of its own, so a write that only some runs make does not change which others are drawn.
  const rank = (plan: Plan): number => seededRandom(`${seed} ${nameOfPlan(plan)}`)()
  const byRank = (plans: Plan[]): Plan[] =>
    plans
      .map((plan) => ({ plan, rank: rank(plan) }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ plan }) => plan)

  const pairsByFirst = byRank([...writesAfter.keys()].map((first) => [first])).flatMap(([first]) => {
    if (!first) return []
    const seconds = (writesAfter.get(first) ?? []).flatMap((writes, step) => {
      const mayDelete = !isScripted(first) && !deletesObjects(first.fault) && step < steps.length - 1
      const following = numbered(writes).filter(({ followsFault }) => followsFault)
      return atWrite
        .filter((fault) => mayDelete || !deletesObjects(fault))
        .flatMap((fault) => atWrites(fault, step, following))
    })
    // By the next step, the controller has recovered from the first fault.
    const sameStep = seconds.filter(({ step }) => step === first.step)
    return [
      [sameStep, seconds.filter((each) => !sameStep.includes(each))].flatMap((some) =>
        byRank(some.map((second) => [first, second])),
      ),
    ]
  })
  // Every first fault gets a pair before any gets two.
  const most = Math.max(0, ...pairsByFirst.map(({ length }) => length))
  return Array.from({ length: most }, (_, round) =>
    pairsByFirst.flatMap((pairs) => pairs.slice(round, round + 1)),
  ).flat()
}

const milder: Partial<Record<PlannedFault['fault'], FaultName>> = {
  'crash-after': 'lost-reply',
  'crash-before': 'unavailable',
  'crash-and-delete': 'delete',
  'expired-watch': 'lagging-watch',
  conflict: 'unavailable',
  quota: 'unavailable',
}

/** The plans that are one step smaller: with a fault less, an earlier write or a milder fault. */
export const smallerPlans = (plan: Plan): Plan[] => [
  ...plan.map((_, index) => plan.toSpliced(index, 1)).filter(({ length }) => length > 0),
  ...plan.flatMap((planned, index) => {
    const fault = milder[planned.fault]
    const isEarliest = planned.nth === 1 || !isInjected(planned)
    return [
      ...(isEarliest ? [] : [{ ...planned, nth: planned.nth - 1 }]),
      ...(fault ? [{ ...planned, fault }] : []),
    ].map((smaller) => plan.with(index, smaller))
  }),
]
