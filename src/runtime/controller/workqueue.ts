import { parseKey } from '../../kube/kind.js'
import type { QueueReason } from '../watches/event-source.js'

/** `fresh` is for changes and timers. `backlog` is for work on every object at once, which can wait. */
export type Priority = 'fresh' | 'backlog'

const priorityOf = (reason: QueueReason): Priority =>
  reason === 'startup' || reason === 'resync' || reason === 'installed' ? 'backlog' : 'fresh'

const namespaceOf = (key: string): string => parseKey(key).namespace ?? ''

interface Item {
  reason: QueueReason
  addedAt: number
}

/** A queue with no duplicates. It keeps one iterator, since a new one would walk past every deleted entry. */
class Fifo {
  readonly items = new Map<string, Item>()
  readonly #head = this.items.entries()

  /** An iterator that has reached the end stays there, so this must never be called while the queue is empty. */
  first(): [key: string, item: Item] | undefined {
    return this.#head.next().value
  }
}

/** A namespace that has queued keys, and how many workers it is using. */
interface Candidate {
  namespace: string
  workers: number
}

/** The keys of one priority. Each namespace has a queue of its own, and they take turns. */
class NamespaceQueues {
  /** In the order of their turns. None is empty. */
  readonly #fifos = new Map<string, Fifo>()
  size = 0

  has(key: string): boolean {
    return this.#fifos.get(namespaceOf(key))?.items.has(key) ?? false
  }

  add(key: string, item: Item): void {
    const namespace = namespaceOf(key)
    const fifo = this.#fifos.get(namespace) ?? new Fifo()
    this.#fifos.set(namespace, fifo)
    fifo.items.set(key, item)
    this.size++
  }

  delete(key: string): boolean {
    const namespace = namespaceOf(key)
    const fifo = this.#fifos.get(namespace)
    if (!fifo?.items.delete(key)) return false
    if (fifo.items.size === 0) this.#fifos.delete(namespace)
    this.size--
    return true
  }

  /** The namespace that uses the fewest workers, and of those the one whose turn is next. */
  leastBusy(workersBy: ReadonlyMap<string, number>): Candidate | undefined {
    let best: Candidate | undefined
    for (const namespace of this.#fifos.keys()) {
      const workers = workersBy.get(namespace) ?? 0
      if (!best || workers < best.workers) best = { namespace, workers }
      if (workers === 0) break
    }
    return best
  }

  /** Takes a namespace's oldest key, and moves that namespace to the back. */
  shift(namespace: string): [key: string, item: Item] | undefined {
    const fifo = this.#fifos.get(namespace)
    const entry = fifo?.first()
    if (!fifo || !entry) return undefined
    this.#fifos.delete(namespace)
    this.#fifos.set(namespace, fifo)
    this.delete(entry[0])
    return entry
  }
}

// A steady stream of changes must not starve the backlog.
const freshPerBacklog = 9

/**
 * Keys to reconcile. A key that is added twice is queued once, with its first reason of the higher priority.
 * A key is never handed out again before `done`. A free worker goes to the namespace that uses the fewest.
 */
export class WorkQueue {
  readonly #queues = { fresh: new NamespaceQueues(), backlog: new NamespaceQueues() }
  /** Keys that are being reconciled, each with the reason why it was added again meanwhile. */
  readonly #active = new Map<string, QueueReason | undefined>()
  readonly #workersByNamespace = new Map<string, number>()
  readonly #now: () => number
  #freshInARow = 0

  constructor(now: () => number) {
    this.#now = now
  }

  depth(priority: Priority): number {
    return this.#queues[priority].size
  }

  /** Whether a key is queued or being reconciled. */
  has(key: string): boolean {
    return this.#active.has(key) || this.#queues.fresh.has(key) || this.#queues.backlog.has(key)
  }

  /** Returns false if the key was queued already. */
  add(key: string, reason: QueueReason): boolean {
    const { fresh, backlog } = this.#queues
    const priority = priorityOf(reason)
    if (this.#active.has(key)) {
      const before = this.#active.get(key)
      if (!before || (priorityOf(before) === 'backlog' && priority === 'fresh')) this.#active.set(key, reason)
      return before === undefined
    }
    if (fresh.has(key) || (priority === 'backlog' && backlog.has(key))) return false
    this.#queues[priority].add(key, { reason, addedAt: this.#now() })
    return priority === 'backlog' || !backlog.delete(key)
  }

  /** Whether a namespace has a queued key and uses no worker. */
  get hasUnservedNamespace(): boolean {
    return Object.values(this.#queues).some(
      (queue) => queue.leastBusy(this.#workersByNamespace)?.workers === 0,
    )
  }

  take(): { key: string; reason: QueueReason; queuedMs: number } | undefined {
    const { fresh, backlog } = this.#queues
    const nextFresh = fresh.leastBusy(this.#workersByNamespace)
    const nextBacklog = backlog.leastBusy(this.#workersByNamespace)
    const fromBacklog = this.#isBacklogsTurn(nextFresh, nextBacklog)
    const next = fromBacklog ? nextBacklog : nextFresh
    const entry = next && (fromBacklog ? backlog : fresh).shift(next.namespace)
    if (!next || !entry) return undefined

    const [key, { reason, addedAt }] = entry
    this.#freshInARow = fromBacklog || backlog.size === 0 ? 0 : this.#freshInARow + 1
    this.#active.set(key, undefined)
    this.#workersByNamespace.set(next.namespace, next.workers + 1)
    return { key, reason, queuedMs: this.#now() - addedAt }
  }

  done(key: string): void {
    const reason = this.#active.get(key)
    const namespace = namespaceOf(key)
    const workers = (this.#workersByNamespace.get(namespace) ?? 0) - 1
    this.#active.delete(key)
    if (workers > 0) this.#workersByNamespace.set(namespace, workers)
    else this.#workersByNamespace.delete(namespace)
    if (reason) this.add(key, reason)
  }

  #isBacklogsTurn(fresh: Candidate | undefined, backlog: Candidate | undefined): boolean {
    if (!fresh || !backlog) return !fresh
    if (fresh.workers !== backlog.workers) return backlog.workers < fresh.workers
    return this.#freshInARow >= freshPerBacklog
  }
}
