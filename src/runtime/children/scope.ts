import type { ApiClient } from '../../kube/client.js'
import type { Address, Kind, KubeObject, Manifest } from '../../kube/kind.js'
import type { Warnings } from '../../observe/warnings.js'
import type { RecordedState } from '../../resource/conditions.js'
import type { Informer } from '../cache/informer.js'
import type { ChildOptions } from '../define/context-types.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { Link } from '../ownership/record.js'
import type { KeyStates } from '../state/key-states.js'
import type { Queue } from '../watches/event-source.js'
import type { ClientScope, Stored } from '../write/scope.js'

/**
 * The list, stored on an owner, of the children that must not simply be made again. `createOnce` adds `Kind/name`.
 * Other entries add a fact to that, as in `Job/name=Complete`.
 */
export interface CreationRecord {
  createdOnce(owner: KubeObject): string[]
  editCreatedOnce(scope: ClientScope, edit: (entries: string[]) => string[]): Promise<void>
}

/** One call of `ctx.apply`. */
export interface ChildApply {
  kind: Kind
  address: Address
  manifest: Manifest
  options: ChildOptions
  /** There is none for `{ owner: false }`. */
  link: Link | undefined
}

/** The hooks through which a feature takes part in the making of children. */
export interface ChildHooks {
  beforeApply?(scope: ChildScope, child: ChildApply): Promise<void>
  /** Whether it keeps this object from being reconciled until a person acts. */
  holdsBack?(object: KubeObject): boolean
}

/** What the code for children needs of a controller. */
export interface ChildDeps {
  readonly config: ControllerConfig
  readonly client: Pick<ApiClient, 'read'>
  readonly status: CreationRecord & { read(object: KubeObject): RecordedState }
  readonly states: KeyStates
  readonly queue: Queue
  readonly warnings: Warnings
  /** Whether this replica works on the key, and is not handing it over. */
  readonly isHeld: (key: string) => boolean
  /** Runs an informer, and resolves when the manager stops or the signal aborts. */
  readonly runInformer: (informer: Informer, signal: AbortSignal) => Promise<void>
}

/** The children that one reconcile has asked for, each by its `objectId`. */
export interface Asked {
  readonly applied: Set<string>
  /** As the server last showed them. */
  readonly made: Map<string, Stored>
  /** Why a child that was not applied may be wanted all the same. */
  doubt?: string
}

export interface ChildScope extends ClientScope {
  readonly deps: ChildDeps
  readonly hooks: readonly ChildHooks[]
  readonly asked: Asked
  /** The tick at which this reconcile began. */
  readonly startedAt: number
}
