// What a run needs of its cluster, which is a real one or a simulated one.
import type { Duration } from '../../../base/duration.js'
import type { Kind, KubeObject } from '../../../kube/kind.js'
import type { Clock } from '../../../observe/clock.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import type { Applied } from '../../install.js'
import type { AnyManifest } from '../../manifests.js'
import type { ScriptedKubelet } from '../../pods/scripted-pods.js'
import type { Fault } from '../../proxy/faults.js'
import type { FaultProxy } from '../../proxy/proxy.js'
import type { ProxiedRequest } from '../../proxy/request.js'
import type { ObjectStanding } from '../compare/snapshot.js'
import type { PlannedFault } from '../scenario/plan.js'
import type { Problem, RunPlace } from '../scenario/types.js'
import type { Denials } from './denials.js'
import type { StaleView } from './stale-view.js'

/** An object with its kind. */
export interface Stored {
  kind: Kind
  object: KubeObject
}

/** The cluster's objects, as the check reads them with no request. */
export interface ClusterObjects {
  all(): Stored[]
  /** From now on, `all` has this resource's objects. Resolves to its kind, or to `undefined` if it cannot be watched. */
  watch(resource: Pick<ProxiedRequest, 'group' | 'version' | 'resource'>): Promise<Kind | undefined>
  /** The kind of a resource that a run has written. */
  kindOf(resource: string): Kind | undefined
}

export interface ProcessOptions {
  definitions: readonly Definition[]
  /** Which of the replicas it is, from 0. */
  replica: number
  /** Default: all. */
  namespaces: string[] | undefined
  /** Handles each request that the process sends. */
  rule: Fault
  denials: Denials
  view: StaleView | undefined
  /** How far its wall clock is ahead. It does not affect timers. */
  skewMs: () => number
  note: (line: string) => void
  /** A child was applied with `initial`. The empty path is the whole child. */
  onInitial: (child: KubeObject, paths: string[]) => void
  /** For a process that cannot be asked. */
  standingsInStatus: () => ObjectStanding[]
  /** It has ended by itself, and a kubelet would start it again. */
  onExit: (endOfOutput: string) => void
  onError: (error: unknown) => void
}

/** What runs the controllers, from one start to one crash. */
export interface ControllerProcess {
  readonly proxy: Pick<FaultProxy, 'holdWatches' | 'expireWatches'>
  watchedPaths(): string[]
  /** Rejects if the process cannot go on. */
  start(): Promise<void>
  isReconciling(): boolean
  standings(): ObjectStanding[]
  /** From this moment the process gets no response and no watch event. */
  crash(): void
  /** Releases the process and its proxy. Call it only after the run's result is known. */
  dispose(): Promise<void>
}

/** How the scenario reaches the cluster. */
export interface ScenarioAccess {
  place: RunPlace
  apply(manifests: readonly AnyManifest[]): Promise<Applied[]>
  close(): Promise<void>
}

export interface RunEnvironment<Process extends ControllerProcess = ControllerProcess> {
  readonly namespace: string
  readonly objects: ClusterObjects
  /** Times the check's own waits, and the timeline. */
  readonly clock: Clock
  readonly pods: Pick<ScriptedKubelet, 'end' | 'setReady' | 'hasPendingWrite'>
  readonly replicas: number
  /** `rule` handles each of the scenario's requests. */
  connect(rule: Fault): Promise<ScenarioAccess>
  createProcess(options: ProcessOptions): Promise<Process>
  /** Moves the controllers' clock. */
  advance(duration: Duration): Promise<void>
  /** The run has created a namespace. */
  onNamespace(name: string): Promise<void>
  /** Changes an object, and changes it back. */
  touch(request: ProxiedRequest): Promise<void>
  /** Whether the deletion step deletes this object of the scenario's. Default: if a controller reconciles its kind. */
  deletesAtEnd?(applied: Stored): boolean
  /** Whether an object of this watched resource has changed during the run. Default: it may have. */
  hasChanged?(resource: string): boolean
  /** What a program's own roles have forbidden so far. */
  missingPermissions?(): Problem[]
  /** What a program has printed so far, with no value of a Secret. */
  output?(): string[]
  /** In a simulation, a checksum of every response so far and of when it came. */
  trace?(): number
  hasWaitedForIo?(): boolean
  /** Whether a simulated fault has struck a pod, after which a controller may rightly have failed over. */
  readonly hasFailedPod?: boolean
  /** One of the faults that only a simulation has, at a write of this replica's. */
  simulate?(planned: PlannedFault, replica: number): Fault
}
