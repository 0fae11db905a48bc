import { objectId, type Address, type Kind } from '../../kube/kind.js'

/**
 * Makes the parallel calls of one reconcile take turns at each object. Otherwise they would all send the same
 * resourceVersion, and conflict with each other.
 */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>()

  /** Starts `work` when the earlier work on this object has ended. `work` must not wait for a turn at the same object. */
  take<T>(kind: Kind, address: Address, work: () => Promise<T>): Promise<T> {
    const id = objectId(kind, address)
    const turn = this.#last.get(id)?.then(work, work) ?? work()
    this.#last.set(id, turn)
    return turn
  }
}
