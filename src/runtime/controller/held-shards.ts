import { shardOf } from '../leader/shard-names.js'

/** Which of one controller's keys this replica works on. */
export class HeldShards {
  readonly #count: number
  readonly #held = new Set<number>()

  constructor(count: number) {
    this.#count = count
  }

  of(key: string): number {
    return shardOf(key, this.#count)
  }

  has(key: string): boolean {
    return this.#held.has(this.of(key))
  }

  /** Returns a test for the keys that are new here, unless these shards have none of this controller's. */
  add(shards: readonly number[]): ((key: string) => boolean) | undefined {
    const added = shards.filter((shard) => shard < this.#count)
    for (const shard of added) this.#held.add(shard)
    return added.length > 0 ? (key) => added.includes(this.of(key)) : undefined
  }

  /** Returns a test for the shard's keys. */
  delete(shard: number): (key: string) => boolean {
    this.#held.delete(shard)
    return (key) => this.of(key) === shard
  }
}
