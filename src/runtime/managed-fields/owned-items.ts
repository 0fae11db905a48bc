// Finds the items of a list in a set of owned fields, which names each by its keys (`k:`) or by its value (`v:`).
import { canonicalJson, parseJson, stringifyJson } from '../../kube/json-text.js'
import { isFields, own } from '../../kube/json.js'
import type { FieldSet } from '../../kube/kind.js'
import { anyOwner } from './trim.js'

export interface OwnedItem {
  /** The keys, or the value. */
  identity: unknown
  /** What is owned inside the item. */
  inner: FieldSet
}

// No kind has nearly so many, but anyone can write a set of fields.
const mostKeys = 8

// Most objects share their sets of fields.
const known = new WeakMap<FieldSet, OwnedItems>()

/** The owned items of one list. The time to find one does not depend on how many there are. */
export class OwnedItems {
  readonly #items: OwnedItem[]
  readonly #keys: string[]
  readonly #controller: OwnedItem | undefined
  /** By the keys that were asked for, and then by their values. */
  readonly #indexes = new Map<string, Map<string, OwnedItem>>()

  static in(owned: FieldSet): OwnedItems {
    let items = known.get(owned)
    if (!items) known.set(owned, (items = new OwnedItems(owned)))
    return items
  }

  private constructor(owned: FieldSet) {
    const steps = Object.entries(owned).filter(([step]) => /^[kv]:/.test(step))
    this.#items = steps.map(([step, inner]) => ({ identity: parseJson(step.slice(2)), inner }))
    const keyed = steps[0]?.[0].startsWith('k:') ? this.#items : []
    const keys = keyed.flatMap(({ identity }) => (isFields(identity) ? Object.keys(identity) : []))
    this.#keys = [...new Set(keys)].slice(0, mostKeys)
    this.#controller = keyed.find(({ identity }) => isFields(identity) && identity.uid === anyOwner)
  }

  ofStored(item: unknown): OwnedItem | undefined {
    return this.#find(item, this.#keys)
  }

  /** An apply may leave out a key that has a default, such as a port's protocol. */
  ofDesired(item: unknown): OwnedItem | undefined {
    return this.#find(
      item,
      this.#keys.filter((key) => isFields(item) && own(item, key) !== undefined),
    )
  }

  #find(item: unknown, keys: string[]): OwnedItem | undefined {
    if (this.#controller && isFields(item) && item.controller === true) return this.#controller
    const idOf = (value: unknown): string =>
      this.#keys.length > 0 && isFields(value)
        ? stringifyJson(keys.map((key) => own(value, key)))
        : canonicalJson(value)
    let index = this.#indexes.get(keys.join())
    if (!index) {
      // Of two that look alike without a key, the first counts.
      index = new Map(this.#items.toReversed().map((each) => [idOf(each.identity), each]))
      this.#indexes.set(keys.join(), index)
    }
    return index.get(idOf(item))
  }
}
