import type { Random } from '../../../observe/clock.js'
import type { Actor } from '../../model/actors/options.js'
import { oneOf } from '../../random.js'
import type { FaultName } from '../scenario/faults.js'
import { lateFaultsIn } from '../scenario/plan.js'

/** How long things take in one simulation, in milliseconds. That decides their order. */
export interface Delays {
  /** Of a request on its way to the server, or of a response on its way back. */
  hop(): number
  /** Of each event of one new watch. */
  ofWatch(): () => number
  ofActor(actor: Actor): number
}

/** As on an idle cluster. Kubernetes is slower than a controller that reacts to one write. */
export const steadyDelays = (hopMs = 1): Delays => ({
  hop: () => hopMs,
  ofWatch: () => () => 2,
  ofActor: () => 5,
})

/** Each watch and each actor gets a pace of its own, and may be far behind if the timing allows that. */
export function randomDelays(random: Random, timing: number): Delays {
  const faults = lateFaultsIn(timing)
  function pace(means: readonly number[]): () => number {
    const mean = oneOf(random, means) ?? 0
    return () => 1 - Math.floor(mean * Math.log(1 - random()))
  }
  const means = (fault: FaultName) => [0, 0, 3, 20, ...(faults.includes(fault) ? [200, 2000] : [])]
  const actors = new Map<Actor, () => number>()
  return {
    hop: pace([0, 1, 3, 20]),
    ofWatch: () => pace(means('lagging-watch')),
    ofActor(actor) {
      const delay = actors.get(actor) ?? pace(means('late-kubernetes'))
      actors.set(actor, delay)
      return delay()
    },
  }
}
