/** Names one kind of state that an object's reconciles keep between them. */
export interface Slot<State> {
  /** Lets go of whatever refers to the state from elsewhere, such as an index or a watch. */
  dispose?(state: State, key: string): void
  /** A reconcile has come to a result that is no mere interruption. `startedAt` is its tick. */
  concluded?(state: State, key: string, startedAt: number): void
  /** While an object has this state, no `when` filters the changes of its children. */
  readonly followsChildren?: boolean
}

/** All that one controller remembers about each key. It is a cache: a new process starts with none of it. */
export class KeyStates {
  readonly #byKey = new Map<string, Map<Slot<unknown>, unknown>>()
  #ticks = 0

  /** A number that is greater than every earlier one, for telling which of two things came first. */
  tick(): number {
    return ++this.#ticks
  }

  get<State>(key: string, slot: Slot<State>): State | undefined {
    // Only `set` stores a value, and always one of its slot's type.
    return this.#byKey.get(key)?.get(slot) as State | undefined
  }

  /** An earlier state in the slot is replaced, and not disposed of. */
  set<State>(key: string, slot: Slot<State>, state: State): State {
    this.#byKey.set(key, (this.#byKey.get(key) ?? new Map<Slot<unknown>, unknown>()).set(slot, state))
    return state
  }

  /** The state in a slot, which `make` gives the first time. */
  ensure<State>(key: string, slot: Slot<State>, make: () => NoInfer<State>): State {
    return this.get(key, slot) ?? this.set(key, slot, make())
  }

  delete<State>(key: string, slot: Slot<State>): void {
    const states = this.#byKey.get(key)
    const state = this.get(key, slot)
    if (!states || state === undefined) return
    states.delete(slot)
    if (states.size === 0) this.#byKey.delete(key)
    slot.dispose?.(state, key)
  }

  followsChildren(key: string): boolean {
    return [...(this.#byKey.get(key)?.keys() ?? [])].some((slot) => slot.followsChildren)
  }

  conclude(key: string, startedAt: number): void {
    this.#byKey.get(key)?.forEach((state, slot) => slot.concluded?.(state, key, startedAt))
  }

  forget(key: string): void {
    const states = this.#byKey.get(key)
    this.#byKey.delete(key)
    states?.forEach((state, slot) => slot.dispose?.(state, key))
  }
}
