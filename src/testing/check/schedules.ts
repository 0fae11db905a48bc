// A schedule is a long plan that a seed has drawn. It is finite, so each run ends in a calm in which it must converge.
import type { Random } from '../../observe/clock.js'
import { between, oneOf, seededRandom } from '../random.js'
import { atWrites } from './plans.js'
import { deletesObjects, faultEntries, type FaultName } from './scenario/faults.js'
import {
  isScripted,
  numbered,
  timingWith,
  type Plan,
  type PlannedFault,
  type Write,
} from './scenario/plan.js'
import type { Scenario } from './scenario/scenario.js'

type Place = Write & { step: number; nth: number }

const shareWithScript = 0.4
const mostFaults = 8
const crashes: readonly FaultName[] = ['crash-after', 'crash-before']

/** Draws the schedules of one check. The same number always gives the same schedule. */
export class Schedules {
  /** The writes that the scenario has, with no fault or after one. */
  readonly #places: Place[]
  readonly #scripts: { planned: PlannedFault; places: Place[] }[]

  /** @param writesAfter has the writes of each run with a single fault */
  constructor(
    private readonly scenario: Scenario,
    undisturbed: Write[][],
    writesAfter: ReadonlyMap<PlannedFault, Write[][]>,
    private readonly watched: readonly string[],
  ) {
    const runs = [...writesAfter]
    const plain = runs.filter(([planned]) => !isScripted(planned) && !deletesObjects(planned.fault))
    // Most faults should strike, so the writes that always come count more than those of a recovery.
    const usual = placesIn([undisturbed])
    this.#places = [...usual, ...usual, ...placesIn(plain.map(([, writes]) => writes))]
    this.#scripts = runs
      .filter(([planned]) => isScripted(planned))
      .map(([planned, writes]) => ({ planned, places: placesIn([writes]) }))
  }

  draw(number: number): Plan {
    const random = seededRandom(`${this.scenario.seed} schedule ${number}`)
    const script = random() < shareWithScript ? oneOf(random, this.#scripts) : undefined
    const places = script?.places ?? this.#places
    const allowed = this.scenario.faults.filter(
      (fault) => !['script', 'update'].includes(faultEntries[fault].at) && !(script && deletesObjects(fault)),
    )
    // A fault that is always there hides the bugs that need its absence, so each schedule has a share of its own.
    const share = random()
    const some = allowed.filter(() => random() < share)
    const drawn = (faults: readonly FaultName[], count: number): PlannedFault[] =>
      Array.from({ length: count }).flatMap(() => {
        const fault = oneOf(random, faults)
        return (fault && this.#place(fault, places, random)) ?? []
      })
    const faults = [
      ...drawn(some.length > 0 ? some : allowed, between(random, 1, between(random, 1, mostFaults))),
      ...drawn(
        allowed.filter((fault) => crashes.includes(fault)),
        between(random, 0, 3),
      ),
    ]
    const isFirst = (planned: PlannedFault, index: number): boolean =>
      faults.findIndex((other) => clash(planned, other)) === index
    return [
      timingWith(between(random, 1, 249_999_999), allowed),
      ...(script ? [script.planned] : []),
      ...faults.filter(isFirst).sort((a, b) => a.step - b.step),
    ]
  }

  #place(fault: FaultName, places: readonly Place[], random: Random): PlannedFault | undefined {
    const place = oneOf(random, places)
    if (!place) return undefined
    const { step } = place
    const { at } = faultEntries[fault]
    if (step === this.scenario.steps.length - 1 && (at === 'rest' || deletesObjects(fault))) return undefined
    if (at === 'write') return atWrites(fault, step, [place])[0]
    const target = at === 'rest' ? '' : oneOf(random, this.watched)
    return target === undefined ? undefined : { fault, step, target, nth: 1 }
  }
}

/** A place takes one fault, and the objects are deleted once. */
const clash = (a: PlannedFault, b: PlannedFault): boolean =>
  (a.step === b.step && a.target === b.target && a.nth === b.nth) ||
  (deletesObjects(a.fault) && deletesObjects(b.fault))

function placesIn(runs: Write[][][]): Place[] {
  const places = runs.flatMap((steps) =>
    steps.flatMap((writes, step) => numbered(writes).map((write) => ({ ...write, step }))),
  )
  return [...new Map(places.map((place) => [`${place.step} ${place.target} ${place.nth}`, place])).values()]
}
