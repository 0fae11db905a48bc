import type { SharedPause } from '../../failure/pause.js'
import type { Client } from '../../kube/client-types.js'
import type { ApiClient } from '../../kube/client.js'
import type { World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import type { Cache } from '../cache/cache.js'
import type { ChildDeps } from '../children/scope.js'
import type { Identity, Program } from '../ownership/identity.js'
import type { EventRecorder } from '../telemetry/event-recorder.js'
import type { ControllerObserver } from '../telemetry/observer.js'
import type { EchoFilter } from '../watches/echo-filter.js'
import type { ReadTracker } from '../watches/read-tracker.js'
import type { Watches } from '../watches/watches.js'
import type { StatusStore } from './status-store.js'

/** What a manager gives to all of its controllers. */
export interface ManagerDeps extends Pick<ChildDeps, 'warnings' | 'runInformer'> {
  readonly world: World
  readonly program: Program
  readonly client: ApiClient
  /** The same client, except that the server stores none of its writes. */
  readonly dryRunClient: Client
  /** The API server that `client` talks to, as `ApiError.host` names it. */
  readonly host: string
  readonly cache: Cache
  readonly events: Pick<EventRecorder, 'record'>
  /** Holds back new reconciles while the API server is away. */
  readonly pause: Pick<SharedPause, 'active' | 'ended' | 'outages'>
  readonly log: Logger
  /** Whether an object that is caught in a loop with another writer is slowed down. */
  readonly throttle: boolean
  /** Whether the replica is certain that it may still write. */
  readonly isLeading: () => boolean
  /** Aborts when shutdown begins. */
  readonly draining: AbortSignal
  /** Aborts when no more may be written. */
  readonly halted: AbortSignal
  /** `client` stores nothing. Only the user's code is told, so the runtime does all that it usually does. */
  readonly dryRun?: boolean
}

/** What the reconciles of one controller share. Each part owns its state, and none of it is changed from outside. */
export interface ControllerDeps extends ManagerDeps, ChildDeps {
  readonly client: ApiClient
  readonly identity: Identity
  readonly watches: Watches
  readonly readTracker: ReadTracker
  readonly echoFilter: EchoFilter
  readonly status: StatusStore
  readonly observer: ControllerObserver
  /** Whether other replicas may work on some of its objects meanwhile. */
  readonly isSplit?: boolean
}
