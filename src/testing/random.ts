import { createHash } from 'node:crypto'
import type { Random } from '../observe/index.js'

/** The same numbers in [0, 1) for the same seed. */
export function seededRandom(seed: number | string): Random {
  // A simulation draws too often to hash each time, so the hash only starts a xorshift generator of 128 bits.
  const start = createHash('sha256').update(`${seed}`).digest()
  let [a = 0, b = 0, c = 0, d = 0] = [0, 4, 8, 12].map((at) => start.readInt32BE(at))
  return () => {
    const mixed = a ^ (a << 11)
    a = b
    b = c
    c = d
    d ^= (d >>> 19) ^ mixed ^ (mixed >>> 8)
    return (d >>> 0) / 2 ** 32
  }
}

/** A whole number from `least` to `most`. */
export const between = (random: Random, least: number, most: number): number =>
  least + Math.floor(random() * (most - least + 1))

export const oneOf = <T>(random: Random, choices: readonly T[]): T | undefined =>
  choices[between(random, 0, choices.length - 1)]

export function randomUuid(random: Random): string {
  const hex = (digits: number): string =>
    Math.floor(random() * 16 ** digits)
      .toString(16)
      .padStart(digits, '0')
  return `${hex(8)}-${hex(4)}-4${hex(3)}-${between(random, 8, 11).toString(16)}${hex(3)}-${hex(6)}${hex(6)}`
}
