import type { Client } from '../../kube/client-types.js'
import type { Kind, KubeObject } from '../../kube/kind.js'
import type { World } from '../../kube/world.js'
import type { Cache } from '../cache/cache.js'
import type { Identity } from '../ownership/identity.js'
import { KeyStates } from '../state/key-states.js'
import type { EchoFilter } from '../watches/echo-filter.js'
import type { ReadTracker } from '../watches/read-tracker.js'
import type { Watches } from '../watches/watches.js'
import type { ReconciledObject } from './reconciled-object.js'
import type { Turns } from './turns.js'

/** All that the reads and writes of one reconcile can reach. */
export interface ClientScope {
  readonly reconciled: ReconciledObject
  readonly identity: Identity
  readonly fieldManager: string
  readonly world: World
  readonly log: Record<'info' | 'warn', (fields: object, message: string) => void>
  readonly client: Client
  readonly dryRunClient: Client
  readonly cache: Cache
  readonly watches: Watches
  readonly readTracker: ReadTracker
  readonly echoFilter: EchoFilter
  readonly states: KeyStates
  readonly turns: Turns
  /** How many of the object's last reconciles in a row were dropped as stale. */
  readonly staleResults: number
  /** Throws if a write may no longer begin. The runtime's own writes have none. */
  readonly fence?: () => void
  /** The server stores no write of this scope's client, so its responses must not be cached. */
  readonly dryRun?: boolean
  /** Records a Warning Event. Default: on the reconciled object. */
  readonly warn: (reason: string, message: string, regarding?: KubeObject) => void
  /** Repeats a write after a conflict, within the controller's `conflictRetry`. `attempt` counts from 0. */
  retryConflicts<T>(operation: string, write: (attempt: number) => Promise<T>): Promise<T>
}

/** An object and its kind. */
export interface Stored {
  kind: Kind
  object: KubeObject
}

/** The scope for one call. What a dry run would remember is thrown away with its scope. */
export const scopeFor = <Scope extends ClientScope>(scope: Scope, options?: { dryRun?: boolean }): Scope =>
  options?.dryRun ? { ...scope, dryRun: true, client: scope.dryRunClient, states: new KeyStates() } : scope
