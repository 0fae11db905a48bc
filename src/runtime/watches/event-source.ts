import type { Change } from '../cache/store.js'

/**
 * Why a key was queued.
 * - `startup`: the controller has just started.
 * - `resync`: the resync period has passed.
 * - `installed`: an optional kind has appeared on the server.
 * - `event`: the object, one of its children or something that it read has changed.
 * - `source`: one of the controller's `sources` has asked for it.
 * - `retry`: the wait after an error is over.
 * - `requeue`: the `requeueAfter` of its last result has passed.
 * - `capacity`: the pool that it is parked in may have room.
 * - `stale`: the object changed during its last reconcile, so that result was dropped.
 */
export type QueueReason =
  'startup' | 'resync' | 'installed' | 'event' | 'source' | 'retry' | 'requeue' | 'capacity' | 'stale'

/** What a controller gives each of its event sources. */
export interface EventSink {
  /** Asks for a reconcile. Pass the `change` behind it, so that the echo of our own write can be ignored. */
  enqueue: (key: string, reason: QueueReason, change?: Change) => void
  /** Aborts when the controller stops. */
  signal: AbortSignal
}

/** Tells a controller which objects to reconcile, from when it is called until the signal aborts. */
export type EventSource = (sink: EventSink) => void

/** How a feature asks for a reconcile. */
export interface Queue {
  /** Queues a key. A wait after an error goes on. */
  add(key: string, reason: QueueReason): void
  /** Queues a key as a change does, which under the default retry policy ends a wait after an error. */
  wake(key: string, reason: QueueReason): void
  /** As `wake`, but later. Returns false if the key was deferred already. */
  defer(key: string, afterMs: number): boolean
}
