import type { Kind } from '../../../kube/kind.js'
import type { CustomResourceDefinition } from '../../../kube/kinds.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import type { Snapshot } from '../compare/snapshot.js'
import type { Disturbance, Run } from './run.js'

export interface SettleOptions {
  /** If a state has no problem, the run continues as soon as it is idle. Default: no state is known to be right. */
  countProblems?: ((snapshot: Snapshot) => number) | undefined
  /** How long any other state must stay unchanged to count as settled. */
  quietMs: number
  /** How many objects Kubernetes still had work to do on when the undisturbed run settled. */
  unfinished: number
  /** Whether the user's step is still running. */
  isStepRunning?: () => boolean
  /** Retries are not waited for, so that a short disturbance does not use up a bounded policy. */
  isBrief?: boolean
  /** In a simulation, for how long the controllers' timers are followed. */
  mostWaitMs?: number | undefined
  /** Whether waits for a resync end early too. */
  resyncs?: boolean
  /** In a simulation, every timer is waited for, however far off. */
  isEndless?: boolean
  /** In a simulation, sees each state before time moves on. */
  onRest?: (snapshot: Snapshot) => void
}

/** Waits until a run has settled. Throws a `Divergence` if it never does. */
export type Settle = (options: SettleOptions) => Promise<Snapshot>

export interface RunRequest {
  disturbance?: Partial<Disturbance> | undefined
  /** Undisturbed runs have numbers from 1, and differ in all that is random. */
  undisturbed?: number | undefined
}

/** Where the runs of a check take place: on a real API server, or in simulations. */
export interface Backend {
  readonly isSimulated: boolean
  /** Sets up a run, and clears it away when `body` has ended. */
  withRun<T>(request: RunRequest, body: (run: Run, settle: Settle) => Promise<T>): Promise<T>
  /** How many runs like this undisturbed one to ask for at once. Default: 1. */
  runsAtOnce?(run: Run): number
  /** What the report should say about where the runs took place. */
  notes?(): string[]
  /** The controllers and admissions, as a run loads them. */
  definitions(): Promise<Definition[]>
  crdOf(kind: Kind): Promise<CustomResourceDefinition | undefined>
}
