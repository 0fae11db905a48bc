import type { Client } from '../../kube/client-types.js'
import type { Logger } from '../../observe/logger.js'
import type { Warnings } from '../../observe/warnings.js'
import type { Cache } from '../cache/cache.js'
import type { EchoFilter } from '../watches/echo-filter.js'
import type { ReadTracker } from '../watches/read-tracker.js'
import type { Watches } from '../watches/watches.js'
import type { ReconciledObject } from './reconciled-object.js'
import type { SharedTargets } from './shared-targets.js'
import type { Turns } from './turns.js'
import type { WriteHistory } from './write-history.js'

/** All that the reads and writes of one reconcile can reach. */
export interface ClientScope {
  readonly reconciled: ReconciledObject
  readonly fieldManager: string
  readonly log: Logger
  readonly client: Client
  readonly cache: Cache
  readonly watches: Watches
  readonly readTracker: ReadTracker
  readonly echoFilter: EchoFilter
  readonly writeHistory: WriteHistory
  readonly sharedTargets: SharedTargets
  /** Whether this replica works on the object with this key. */
  readonly isHeld: (key: string) => boolean
  readonly turns: Turns
  readonly warnings: Warnings
  /** The server stores no write of this scope's client, so nothing may be cached or remembered. */
  readonly dryRun?: boolean
  /** Repeats a write after a conflict, within the controller's `conflictRetry`. `attempt` counts from 0. */
  retryConflicts<T>(operation: string, write: (attempt: number) => Promise<T>): Promise<T>
}
