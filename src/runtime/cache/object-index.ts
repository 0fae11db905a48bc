import type { KubeObject } from '../../kube/kind.js'

/** The values that an object is filed under. */
export type Indexer = (object: KubeObject) => readonly string[]

/** Finds the keys of objects by a value that is worked out from each. */
export class ObjectIndex {
  readonly indexer: Indexer
  readonly #keys = new Map<string, Set<string>>()

  constructor(indexer: Indexer) {
    this.indexer = indexer
  }

  keys(value: string): Iterable<string> {
    return this.#keys.get(value) ?? []
  }

  values(): Iterable<string> {
    return this.#keys.keys()
  }

  update(key: string, before: KubeObject | undefined, after: KubeObject | undefined): void {
    for (const value of before ? this.indexer(before) : []) {
      const keys = this.#keys.get(value)
      if (keys?.delete(key) && keys.size === 0) this.#keys.delete(value)
    }
    for (const value of after ? this.indexer(after) : []) {
      this.#keys.set(value, (this.#keys.get(value) ?? new Set<string>()).add(key))
    }
  }
}
