import type { Client } from '../../kube/client-types.js'
import type { World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import type { Warnings } from '../../observe/warnings.js'
import type { SharedPause } from '../../failure/pause.js'
import type { Cache } from '../cache/cache.js'
import type { Limits } from '../capacity/limits.js'
import type { ChildWaits } from '../children/waits.js'
import type { SharedTargets } from '../client/shared-targets.js'
import type { WriteHistory } from '../client/write-history.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { EventRecorder } from '../telemetry/event-recorder.js'
import type { ControllerObserver } from '../telemetry/observer.js'
import type { EchoFilter } from '../watches/echo-filter.js'
import type { ReadTracker } from '../watches/read-tracker.js'
import type { Watches } from '../watches/watches.js'
import type { StatusStore } from './status-store.js'

/** What a manager gives to all of its controllers. */
export interface ManagerDeps {
  readonly client: Client
  /** The same client, except that the server stores none of its writes. */
  readonly dryRunClient: Client
  /** The API server that `client` talks to, as `ApiError.host` names it. */
  readonly host: string
  readonly cache: Cache
  readonly events: Pick<EventRecorder, 'record'>
  /** Holds back new reconciles while the API server is away. */
  readonly pause: Pick<SharedPause, 'active' | 'ended' | 'outages'>
  readonly world: World
  /** The main Lease, if there is an election. */
  readonly lease: { readonly namespace: string; readonly name: string } | undefined
  readonly log: Logger
  readonly warnings: Warnings
  /** Aborts when shutdown begins. */
  readonly draining: AbortSignal
  /** Aborts when no more may be written. */
  readonly halted: AbortSignal
  /** `client` stores nothing. Only the user's code is told, so the runtime does all that it usually does. */
  readonly dryRun?: boolean
}

/** What the reconciles of one controller share. Each part owns its state, and none of it is changed from outside. */
export interface ControllerDeps extends ManagerDeps {
  readonly config: ControllerConfig
  /** Whether this replica works on the key, and is not handing it over. */
  readonly isHeld: (key: string) => boolean
  readonly watches: Watches
  readonly readTracker: ReadTracker
  readonly echoFilter: EchoFilter
  readonly writeHistory: WriteHistory
  readonly sharedTargets: SharedTargets
  readonly childWaits: ChildWaits
  readonly status: StatusStore
  readonly limits: Limits
  readonly observer: ControllerObserver
}
