import type { Registry } from 'prom-client'
import type { AccessOptions } from '../../kube/auth/kubeconfig.js'
import type { Clock, Random } from '../../observe/clock.js'
import type { Duration } from '../../base/duration.js'
import type { Logger } from '../../observe/logger.js'
import type { Activity, ObjectState } from '../controller/inspection.js'
import type { Definition } from '../define/definitions.js'
import type { WebhookOptions } from '../define/webhook-site.js'
import type { LeaderElectionOptions } from '../leader/options.js'

export type { Activity, ObjectState }

/** Options of `createManager`. */
export interface ManagerOptions extends AccessOptions {
  /** Controllers and admissions. */
  controllers: readonly Definition[]
  /** The namespaces to watch. Default: all. */
  namespaces?: readonly string[]
  /** Works only while it holds a Lease, or with `shards` on its share of the objects. Default: false. */
  leaderElection?: boolean | LeaderElectionOptions
  /** Where to serve `/metrics`, such as `':8080'`. Default: nowhere. */
  metricsAddress?: string
  /** Where to serve `/healthz` and `/readyz`. Default: nowhere. */
  healthProbeAddress?: string
  /** It matters only with an admission, or a resource that has converters. */
  webhooks?: WebhookOptions
  /** How long `stop` waits for reconciles. Default: 25 s, which fits a pod's grace period. */
  shutdownTimeout?: Duration
  /** The deadline of each request. Default: 60 s. */
  requestTimeout?: Duration
  /** The longest silence on a watch before it connects again. Default: 90 s. */
  watchTimeout?: Duration
  /** Slows down an object whose reconciles are caught in a loop with another writer. Default: true. */
  throttle?: boolean
  /** Default: `createLogger()`. */
  log?: Logger
  /** Times retries, requeues, pools, resyncs and reconcile deadlines. Default: the system's. */
  clock?: Clock
  /** Times requests, watches, the lease and shutdown, which a test that moves `clock` seldom wants moved. Default: the system's. */
  connectionClock?: Clock
  /** The source of jitter. Default: `Math.random`. */
  random?: Random
}

/** Runs controllers against one cluster. It can be started once. */
export interface Manager extends AsyncDisposable {
  /** Resolves when the caches have synced and the controllers run, or stand by for the lease. */
  start(): Promise<void>
  /** Lets reconciles finish, then releases the lease. Their signals abort after 2 s. */
  stop(): Promise<void>
  /** Stops as a crash would: nothing more is sent, and the lease is left to expire. */
  abort(): Promise<void>
  /** Says that a pool has room, so that the objects parked in it are tried now. */
  wake(pool: string): void
  activity(): Activity
  /** Every object that the controllers look after. */
  inspect(): ObjectState[]
  /** Resolves when the manager has stopped, and rejects if it had to, as when the lease is lost. */
  readonly stopped: Promise<void>
  readonly registry: Registry
}
