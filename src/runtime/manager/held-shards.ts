import type { KeyTest } from '../controller/running.js'
import { shardOf } from '../leader/shard-names.js'

/** Which of one controller's keys this replica works on. */
export interface HeldKeys {
  readonly has: KeyTest
  isEmpty(): boolean
  /** Returns a test for the keys that are new here, unless these shards have none of this controller's. */
  add(shards: readonly number[]): KeyTest | undefined
  delete(shard: number): void
  keysOf(shard: number): KeyTest
}

/** For a controller whose keys are all in the first shard. */
function allOrNone(): HeldKeys {
  let isHeld = false
  return {
    has: () => isHeld,
    isEmpty: () => !isHeld,
    add: (shards) => (shards.includes(0) ? ((isHeld = true), () => true) : undefined),
    delete: (shard) => void (isHeld &&= shard !== 0),
    keysOf: (shard) => () => shard === 0,
  }
}

export function heldKeys(count: number): HeldKeys {
  if (count === 1) return allOrNone()
  const held = new Set<number>()
  return {
    has: (key) => held.has(shardOf(key, count)),
    isEmpty: () => held.size === 0,
    add(shards) {
      for (const shard of shards) held.add(shard)
      return shards.length > 0 ? (key) => shards.includes(shardOf(key, count)) : undefined
    },
    delete: (shard) => void held.delete(shard),
    keysOf: (shard) => (key) => shardOf(key, count) === shard,
  }
}
