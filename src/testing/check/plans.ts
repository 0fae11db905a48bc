// Which plans there are.
import { seededRandom } from '../random.js'
import { deletesObjects, faultEntries, type FaultName } from './scenario/faults.js'
import {
  canWait,
  isInjected,
  isScripted,
  nameOfPlan,
  numbered,
  updateStep,
  type Plan,
  type PlannedFault,
  type Write,
} from './scenario/plan.js'
import type { Scenario } from './scenario/scenario.js'
import { additionScripts } from './scripts/additions.js'
import { arrivalScripts } from './scripts/arrival.js'
import { badEditScripts } from './scripts/bad-edits.js'
import { childScripts } from './scripts/children.js'
import { deletionScripts } from './scripts/deletions.js'
import { editScripts } from './scripts/edited.js'
import { expiryScripts } from './scripts/expiry.js'
import { meanwhileScripts } from './scripts/meanwhile.js'
import { neighbourScripts } from './scripts/neighbour.js'
import { outsideScripts } from './scripts/outside.js'
import { podScripts } from './scripts/pods.js'
import { randomSecretScripts } from './scripts/random-secrets.js'
import { recreationScripts } from './scripts/recreated.js'
import { reportScripts } from './scripts/reports.js'
import type { Known, Script } from './scripts/script.js'
import { strangerScripts } from './scripts/stranger.js'

export const scriptsFor = (known: Known): Script[] =>
  [
    childScripts,
    randomSecretScripts,
    additionScripts,
    strangerScripts,
    arrivalScripts,
    editScripts,
    badEditScripts,
    meanwhileScripts,
    podScripts,
    reportScripts,
    outsideScripts,
    neighbourScripts,
    deletionScripts,
    recreationScripts,
    expiryScripts,
  ].flatMap((scriptsOf) => scriptsOf(known))

/**
 * The faults that are tried alone and in pairs. Most of those that only a simulation has are harmless alone, and are
 * left to the schedules unless the user names them.
 */
export const systematicFaults = ({ faults, chosen, replicas }: Scenario, isSimulated: boolean): FaultName[] =>
  faults.filter((fault) => {
    const isOfLeaders = replicas > 1 && ['hand-over', 'frozen-leader'].includes(fault)
    const isWanted = chosen.includes(fault) || isOfLeaders || faultEntries[fault].at === 'script'
    return !faultEntries[fault].isSimulated || (isSimulated && isWanted)
  })

/** Each of these faults at each of its places. */
export const singleFaults = (
  { baseline, run }: Known,
  scripts: readonly Script[],
  faults: readonly FaultName[],
): PlannedFault[] =>
  faults
    .filter((fault) => faultEntries[fault].at !== 'update')
    .flatMap((fault) =>
      faultEntries[fault].at === 'script'
        ? scripts.map(({ planned }) => planned).filter((planned) => planned.fault === fault)
        : baseline.writesByStep.flatMap((writes, step, all) =>
            placesIn(
              fault,
              { step, writes: numbered(writes), isDeletion: step === all.length - 1 },
              run.watched,
            ),
          ),
    )

/** The same in the updates that have passed alone. A write between the same two others is struck in only one of them. */
export function faultsInUpdates(
  { run, baseline }: Known,
  scripts: readonly Script[],
  faults: readonly FaultName[],
  writesAfter: ReadonlyMap<PlannedFault, Write[][]>,
): Plan[] {
  const ofScenario = new Set(baseline.writesByStep.flatMap(surroundingsOf))
  const seen = new Set<string>()
  return scripts
    .toSorted((a, b) => Number(b.update?.isDeletedAlike ?? false) - Number(a.update?.isDeletedAlike ?? false))
    .flatMap(({ planned, update }) =>
      (update && !update.isLarge ? [updateStep.there, updateStep.back] : []).flatMap((step) => {
        const all = writesAfter.get(planned)?.[step] ?? []
        // An owner that has waited for an input makes what it would have made at first.
        const isFirstWork = planned.fault === 'late' || all.some(({ isCreation }) => isCreation)
        const surroundings = surroundingsOf(all)
        const writes = numbered(all).filter((_, at) => {
          const each = surroundings[at] ?? ''
          return !seen.has(each) && !(isFirstWork && ofScenario.has(each)) && seen.add(each)
        })
        if (writes.length === 0) return []
        const mayDelete = step === updateStep.there && update?.isDeletedAlike && run.scenario.mayDeleteEarly
        const watched = run.watched.filter((kind) =>
          writes.some(({ target }) => target.split('/')[0] === kind.split('.')[0]),
        )
        return faults
          .filter((fault) => mayDelete || !deletesObjects(fault))
          .flatMap((fault) => placesIn(fault, { step, writes, isDeletion: false }, watched))
          .map((second) => [planned, second])
      }),
    )
}

const surroundingsOf = (writes: readonly Write[]): string[] =>
  writes.map((_, at) =>
    [at - 1, at, at + 1].map((near) => `${writes[near]?.target} ${writes[near]?.isCreation}`).join(),
  )

function placesIn(
  fault: FaultName,
  { step, writes, isDeletion }: { step: number; writes: (Write & { nth: number })[]; isDeletion: boolean },
  watched: readonly string[],
): PlannedFault[] {
  switch (faultEntries[fault].at) {
    case 'script':
    case 'run':
      return []
    case 'rest':
      return isDeletion ? [] : [{ fault, step, target: '', nth: 1 }]
    case 'watch':
      return writes.length > 0 ? watched.map((target) => ({ fault, step, target, nth: 1 })) : []
    case 'write':
    case 'update':
      return isDeletion && deletesObjects(fault) ? [] : atWrites(fault, step, writes)
  }
}

// A method that is polled has no end of calls, and a status may be written at each of them.
const mostRepeats = 6
const atAnyCall: readonly FaultName[] = [
  'crash-after',
  'crash-before',
  'lost-reply',
  'unavailable',
  'crash-and-delete',
]

function canStrike(fault: FaultName, write: Write & { nth: number }): boolean {
  if (write.target.endsWith('/status') && write.nth > mostRepeats) return false
  if (!write.call) return fault !== 'quota' || write.countsAgainstQuota
  return (
    write.nth <= mostRepeats &&
    (atAnyCall.includes(fault) || (['delete', 'revert'].includes(fault) && canWait(write)))
  )
}

export const atWrites = (
  fault: FaultName,
  step: number,
  writes: (Write & { nth: number })[],
): PlannedFault[] =>
  writes.filter((write) => canStrike(fault, write)).map(({ target, nth }) => ({ fault, step, target, nth }))

/** The first of each list, then the second of each, and so on. */
const interleaved = <T>(lists: readonly (readonly T[])[]): T[] =>
  Array.from({ length: Math.max(0, ...lists.map(({ length }) => length)) }, (_, round) =>
    lists.flatMap((list) => list.slice(round, round + 1)),
  ).flat()

/** One plan of each fault before a second of any, so that a short budget is not spent on the first faults alone. */
export function inTurns(plans: readonly Plan[]): Plan[] {
  const faultOf = (plan: Plan) => plan.at(-1)?.fault
  return interleaved(
    [...new Set(plans.map(faultOf))].map((fault) => plans.filter((plan) => faultOf(plan) === fault)),
  )
}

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
  return interleaved(pairsByFirst)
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
