import { parseKey } from '../../kube/kind.js'
import type { KeyTest } from '../controller/running.js'
import { shardOf } from '../leader/shard-names.js'

/** Which of one controller's keys this replica works on. */
export interface HeldKeys {
  readonly has: KeyTest
  isEmpty(): boolean
  /** Returns a test for the keys that are new here, unless these shards have none of this controller's. */
  add(shards: readonly number[], exceptNamespaces: readonly string[]): KeyTest | undefined
  /** The same, for a namespace that `add` left out. */
  addNamespace(shards: readonly number[], namespace: string): KeyTest | undefined
  delete(shard: number): void
  keysOf(shard: number): KeyTest
}

const namespaceOf = (key: string): string => parseKey(key).namespace ?? ''

/** With a count of 1, all keys are in the first shard. */
export function heldKeys(count: number): HeldKeys {
  /** Each shard, with the namespaces that are left out of it. */
  const held = new Map<number, Set<string>>()
  const shardFor = (key: string): number => (count === 1 ? 0 : shardOf(key, count))
  const has: KeyTest = (key) => {
    const leftOut = held.get(shardFor(key))
    return leftOut !== undefined && (leftOut.size === 0 || !leftOut.has(namespaceOf(key)))
  }
  return {
    has,
    isEmpty: () => held.size === 0,
    add(shards, exceptNamespaces) {
      const added = shards.filter((shard) => shard < count)
      for (const shard of added) held.set(shard, new Set(exceptNamespaces))
      return added.length > 0 ? (key) => added.includes(shardFor(key)) && has(key) : undefined
    },
    addNamespace(shards, namespace) {
      const added = shards.filter((shard) => held.get(shard)?.delete(namespace))
      return added.length > 0
        ? (key) => namespaceOf(key) === namespace && added.includes(shardFor(key))
        : undefined
    },
    delete: (shard) => void held.delete(shard),
    keysOf: (shard) => (key) => shardFor(key) === shard,
  }
}
