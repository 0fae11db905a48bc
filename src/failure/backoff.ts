import type { Random } from '../observe/clock.js'
import { helperDefaults } from './defaults.js'

/** A wait that doubles from `baseMs` up to `maxMs`. */
export interface Backoff {
  baseMs: number
  maxMs: number
}

/** The wait after failure number `failures`: between half and all of the doubled figure, so that competing writers drift apart. */
export function backoffDelay(
  { baseMs, maxMs }: Backoff,
  failures: number,
  random: Random = helperDefaults.random,
): number {
  const ceiling = Math.min(maxMs, baseMs * 2 ** Math.min(failures - 1, 50))
  return Math.round(ceiling * (0.5 + random() / 2))
}
