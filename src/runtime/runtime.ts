import type { CapacityPools } from '../failure/capacity-pools.js'
import type { SharedPause } from '../failure/pause.js'
import type { Client } from '../kube/client-types.js'
import type { Clock, Random } from '../observe/clock.js'
import type { Logger } from '../observe/logger.js'
import type { Cache } from './cache/cache.js'
import type { Settings } from './controller.js'
import type { Dependencies } from './dependencies.js'
import type { EventRecorder } from './events.js'
import type { Limits } from './limits.js'
import type { ControllerMetrics } from './metrics.js'
import type { Sources } from './sources.js'

/** What the controllers of one manager share. */
export interface Shared {
  client: Client
  cache: Cache
  pools: CapacityPools
  pause: SharedPause
  events: EventRecorder
  /** Makes sure that a quota's pool is woken when the quota changes. */
  followQuotas(): void
  clock: Clock
  random: Random
  log: Logger
  /** Saves making a logger for each turn whose only line would be dropped. */
  logsDebug: boolean
  /** Aborts when shutdown begins. */
  draining: AbortSignal
  /** Aborts when no more may be written. */
  halted: AbortSignal
}

/** What the reconciles of one controller share. */
export interface Runtime extends Shared {
  settings: Settings
  sources: Sources
  dependencies: Dependencies
  limits: Limits
  metrics: ControllerMetrics
}
