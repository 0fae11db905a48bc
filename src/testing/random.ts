import { createHash } from 'node:crypto'
import type { Random } from '../observe/index.js'

/** The same numbers in [0, 1) for the same seed. */
export function seededRandom(seed: number | string): Random {
  let drawn = 0
  return () => createHash('sha256').update(`${seed}/${drawn++}`).digest().readUInt32BE() / 2 ** 32
}
