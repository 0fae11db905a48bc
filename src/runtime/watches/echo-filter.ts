import { versionOf, type KubeObject } from '../../kube/kind.js'
import type { Change } from '../cache/store.js'
import type { KeyStates, Slot } from '../state/key-states.js'

/** A write of our own. For a deletion, `object` is the version that was deleted. */
export type OwnWrite = Pick<Change, 'object' | 'deleted'>

interface UnderWay {
  writes: OwnWrite[]
  pendingEvents: Change[]
}

/** The uids of what an object's last reconcile deleted, if it failed. */
const deletedInFailure: Slot<string[]> = {}

/**
 * Keeps the watch event for an object's own write, its echo, from reconciling that object again.
 * The event can come after the write's response, and then the cache has marked it with its author.
 * It can also come before, so events that arrive during a reconcile are judged when it ends.
 *
 * A deletion is an echo only if the reconcile that made it failed. A reconcile that succeeds may be waiting for
 * the object to go, but one that undoes its work and throws must not cut its own backoff short.
 */
export class EchoFilter {
  readonly #controller: string
  readonly #underWay = new Map<string, UnderWay>()
  readonly #states: KeyStates

  constructor(controller: string, states: KeyStates) {
    this.#controller = controller
    this.#states = states
  }

  beginReconcile(key: string): void {
    this.#underWay.set(key, { writes: [], pendingEvents: [] })
  }

  /** Notes that the reconcile of `key` made this version. Returns the author for the cache to mark it with. */
  wrote(key: string, object: KubeObject): string {
    this.#underWay.get(key)?.writes.push({ object, deleted: false })
    return this.#authorOf(key)
  }

  deleted(key: string, object: KubeObject): void {
    this.#underWay.get(key)?.writes.push({ object, deleted: true })
  }

  /** Whether this change should reconcile `key` now. */
  passes(key: string, change: Change): boolean {
    if (change.author === this.#authorOf(key) || this.#followsFailure(key, change)) return false
    const underWay = this.#underWay.get(key)
    underWay?.pendingEvents.push(change)
    return !underWay
  }

  /** Returns what the reconcile wrote, and the changes that arrived meanwhile and are no echoes. */
  endReconcile(key: string, failed: boolean): { writes: OwnWrite[]; missed: Change[] } {
    const { writes = [], pendingEvents = [] } = this.#underWay.get(key) ?? {}
    this.#underWay.delete(key)
    const deletedUids = writes.filter(({ deleted }) => deleted).map(({ object }) => object.metadata.uid)
    if (failed && deletedUids.length > 0) this.#states.set(key, deletedInFailure, deletedUids)
    else this.#states.delete(key, deletedInFailure)

    const written = new Set(writes.filter(({ deleted }) => !deleted).map(({ object }) => versionOf(object)))
    // A change that a new list revealed may stand for several, and only the last of them is known to be ours.
    const isEcho = (change: Change): boolean =>
      this.#followsFailure(key, change) ||
      (!change.deleted && !change.relisted && written.has(versionOf(change.object)))
    return { writes, missed: pendingEvents.filter((change) => !isEcho(change)) }
  }

  #followsFailure(key: string, { object }: Change): boolean {
    return this.#states.get(key, deletedInFailure)?.includes(object.metadata.uid) ?? false
  }

  #authorOf(key: string): string {
    return `${this.#controller} ${key}`
  }
}
