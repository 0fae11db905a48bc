import type { Clock, Random } from '../observe/clock.js'
import type { Send } from './send.js'

/** All that is not deterministic. Given the same world, the runtime does the same. */
export interface World {
  /** Times retries, requeues, pools, resyncs and reconcile deadlines. */
  clock: Clock
  /** Times requests, watches and the Lease, which a test that moves `clock` seldom wants moved. */
  connectionClock: Clock
  /** Times shutdown, metrics, and the short waits that only order work. No option replaces it, so it never stands still. */
  processClock: Clock
  random: Random
  /** A new UUID. */
  id(this: void): string
  send: Send
}

/** What is known of the API server to which a world's `send` leads. */
export interface Server {
  /** Names the server in errors, logs, metrics and spans. */
  url: URL
  /** The namespace for a name that comes without one. */
  namespace: string
  /** Closes the connections, if there are any. */
  close?: () => Promise<void>
}
