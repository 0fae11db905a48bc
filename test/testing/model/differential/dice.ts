import { createHash } from 'node:crypto'

/** Not the simulation's generator, so that a change to that leaves the requests as they are. */
function seededRandom(seed: string): () => number {
  let drawn = 0
  return () => createHash('sha256').update(`${seed}/${drawn++}`).digest().readUInt32BE() / 2 ** 32
}

/** Seeded choices. */
export class Dice {
  constructor(readonly next: () => number) {}

  static seeded(seed: string): Dice {
    return new Dice(seededRandom(seed))
  }

  chance(probability: number): boolean {
    return this.next() < probability
  }

  pick<T>(...options: T[]): T {
    return options[Math.floor(this.next() * options.length)] as T
  }

  maybe<T>(value: T, probability = 0.5): T | undefined {
    return this.chance(probability) ? value : undefined
  }

  /** The usual value, and now and then one that the server should refuse. */
  mostly<T>(usual: T, ...bad: unknown[]): T {
    const other = this.pick(...bad) as T
    return this.chance(0.012) ? other : usual
  }

  /** Some of the items, at times in another order. */
  some<T>(...items: T[]): T[] {
    const kept = items.filter(() => this.chance(0.55))
    return this.chance(0.3) ? kept.reverse() : kept
  }

  /** Makes the choices of `seed`, but for a share of them. So samples resemble each other, as a user's edits do. */
  near(seed: string, share: number): Dice {
    const usual = seededRandom(seed)
    return new Dice(() => {
      const [same, other] = [usual(), this.next()]
      return this.chance(share) ? other : same
    })
  }
}
