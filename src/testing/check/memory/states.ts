import { crc32 } from 'node:zlib'
import type { Store } from '../../model/store.js'
import type { Mask } from '../compare/flatten.js'

// Past these, memory would grow with the number of schedules.
const mostStates = 1_000_000
const mostTexts = 20_000
const bookkeeping = new Set(['managedFields', 'resourceVersion', 'uid'])
const isBackground = (resource: string): boolean => /^(events|leases)\b/.test(resource)
/** A number this large is a time. */
const largest = 1e9

/** Counts the distinct states that a check's simulations pass through, random values and times aside. */
export class States {
  readonly seen = new Set<number>()
  /** The states that were new since the last call of `takeNew`, if anyone calls it. */
  #new: number[] | undefined
  readonly #texts = new Map<string, number>()

  takeNew(): number[] {
    const taken = this.#new ?? [...this.seen]
    this.#new = []
    return taken
  }

  /** A state's hash is the sum of its objects' hashes, so each change costs only its own object. */
  follow(store: Store, mask: Mask): void {
    const hashes = new Map<string, number>()
    let state = 0
    store.subscribe(({ resource, before, after }) => {
      if (isBackground(resource)) return
      const uid = (after ?? before)?.metadata.uid ?? ''
      const hash = after ? this.#hash(after, mask) : 0
      state = (state + hash - (hashes.get(uid) ?? 0)) | 0
      hashes.set(uid, hash)
      if (this.seen.size >= mostStates || this.seen.has(state)) return
      this.seen.add(state)
      this.#new?.push(state)
    })
  }

  #hash(value: unknown, mask: Mask): number {
    if (typeof value === 'string') return this.#hashText(value, mask)
    if (typeof value === 'number') return value < largest ? mix(value + 2) : 0
    if (typeof value !== 'object' || value === null) return Number(value === true)
    let sum = 0
    for (const [key, inner] of Object.entries(value))
      if (!bookkeeping.has(key)) sum = (sum + mix(this.#hashText(key, mask) ^ this.#hash(inner, mask))) | 0
    return mix(sum)
  }

  #hashText(text: string, mask: Mask): number {
    let hash = this.#texts.get(text)
    if (hash === undefined) {
      const masked = mask(text)
      hash = masked.includes('*') ? 0 : crc32(masked) | 0
      if (this.#texts.size >= mostTexts) this.#texts.clear()
      this.#texts.set(text, hash)
    }
    return hash
  }
}

function mix(value: number): number {
  const spread = Math.imul(value ^ (value >>> 16), 0x9e3779b1)
  return spread ^ (spread >>> 15)
}
