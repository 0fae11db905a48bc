import type { Client } from '../../../kube/client-types.js'
import type { ObjectRef } from '../../../kube/kind.js'
import type { Pod } from '../../../kube/kinds.js'
import type { Duration } from '../../../base/duration.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import type { AnyManifest } from '../../manifests.js'
import type { PodOutcome } from '../../pods/outcome.js'
import type { PodScript } from '../../pods/pod-run.js'
import type { FaultName } from './faults.js'

/** Where one run of a scenario takes place. No fault is injected into requests made with `client` or `kubeconfig`. */
export interface RunPlace {
  /** The run's own namespace, which is the default one of `client` and `kubeconfig`. */
  readonly namespace: string
  /** A simulation has none, so a scenario that reads it is checked on the real server. */
  readonly kubeconfig: string
  readonly client: Client
}

/** What `setup` returns: fakes of external systems, which keep their state when the controllers crash. */
export type Fakes = object & {
  /** The external state, to compare between runs. The order of lists is ignored. */
  state?(): unknown
  /** Called when the run ends. */
  stop?(): unknown
}

/** What steps, invariants and the pod script get. */
export interface ScenarioRun<F = undefined> extends RunPlace {
  readonly fakes: F
  /** Moves the controllers' clock ahead. On the real server it otherwise stands still. */
  readonly advance: (duration: Duration) => Promise<void>
  /** Ends a scripted pod that is still running. Default: exit 0. */
  readonly endPod: (pod: ObjectRef, outcome?: PodOutcome) => Promise<void>
}

/** What a function that makes controllers gets, at the start of a run and after each crash. */
export interface ControllerStart<F = undefined> {
  readonly namespace: string
  readonly fakes: F
  /** Imports a fresh copy of a file and its imports, so that their module-level variables are reset. */
  readonly load: <Module = Record<string, unknown>>(file: string | URL) => Promise<Module>
}

/** A file whose default export is a controller, an admission or a list of them, or a function that makes them. */
export type ControllerSource<F = undefined> =
  | string
  | URL
  | ((
      start: ControllerStart<F>,
    ) => Definition | readonly Definition[] | Promise<Definition | readonly Definition[]>)

/** Options of `checkConvergence`. */
export interface CheckOptions<F extends Fakes | undefined = undefined> {
  /** Makes the fakes for one run, before anything is applied. Default: none. */
  setup?: (place: RunPlace) => F | Promise<F>
  /** What to check. Give either this, or `exec` or `kubebuilder`. */
  controllers?: ControllerSource<NoInfer<F>> | readonly ControllerSource<NoInfer<F>>[]
  /** The command line of a controller in any language. It gets `KUBECONFIG`, and no shell runs it. */
  exec?: string
  /** The folder of a kubebuilder project, which gives the CRDs, roles, webhooks, samples and, without `exec`, the program. */
  kubebuilder?: string
  /** Objects, files and folders that each run starts with. CRDs among them are installed once. Default with `kubebuilder`: its samples. */
  apply?: readonly (string | AnyManifest)[]
  /**
   * Named steps, or the path of a YAML file of them. They run in order. Each starts once everything has settled, and
   * fails the check if it throws.
   */
  steps?: string | Readonly<Record<string, (run: ScenarioRun<NoInfer<F>>) => unknown>>
  /** Named assertions, checked after each write and each step. One fails by throwing or by returning `false`. */
  invariants?: Readonly<Record<string, (run: ScenarioRun<NoInfer<F>>) => unknown>>
  /** Like `invariants`, but checked only when a step has settled. */
  atRest?: Readonly<Record<string, (run: ScenarioRun<NoInfer<F>>) => unknown>>
  /** Decides each pod's outcome, as for `startScriptedPods`. Default: a script that returns nothing. */
  pods?: (pod: Pod, run: ScenarioRun<NoInfer<F>>) => ReturnType<PodScript>
  /** What not to compare: `status.note`, `Greeting:status.note`, `fakes:calls`, or a whole kind. `*` is any text. */
  ignore?: readonly string[]
  /** The faults to try. Default: all. */
  faults?: readonly FaultName[]
  /** The faults not to try. Default: none. */
  skip?: readonly FaultName[]
  /** How many pairs of faults to try after the single ones. Default: 30, or 0 if `faults` is given. */
  pairs?: number
  /** How many random schedules to simulate after the pairs. Default: 100, or 0 with `faults` or `pairs: 0`. */
  schedules?: number
  /**
   * Where the runs take place. `both` searches in simulations, and holds them to the real server. Default: `both`, or
   * `real` with `exec`.
   */
  server?: 'memory' | 'real' | 'both'
  /** How many managers run in a simulation, with leader election if there are several. Default: 1. */
  replicas?: number
  /** Into how many shards those managers split the objects. Default: 1. */
  shards?: number
  /** Where the controllers' clock starts. Default: the start of 2030 in UTC, or on the real server the present. */
  startTime?: string | number | Date
  /** Whether a plan that was not reached is a finding. Default: false. */
  strict?: boolean
  /** Whether the check may pass although its budget ended before its single faults did. Default: false. */
  partial?: boolean
  /** The path of a file of findings that do not fail the check. Default: none. */
  accepted?: string
  /** Whether the controllers and the scenario may connect to more than the cluster and loopback. Default: false. */
  allowOutside?: boolean
  /** Runs only this plan, as a finding names it. */
  replay?: string
  /** Decides the pairs, the schedules, all that is random in a simulation, and the objects for round trips. Default: 1. */
  seed?: number
  /** No run starts after this long. Default: 10 minutes. */
  budget?: Duration
  /** How many runs are concurrent on the real server, if they stay in their own namespaces. Default: 4, or for a program what the machine allows. */
  concurrency?: number
  /** How long there must be no activity before an undisturbed step counts as settled. Default: 1 s, or 3 s with `exec`. */
  quiet?: Duration
  /** How long one step may take to settle. Default: 2 minutes. */
  stepTimeout?: Duration
  /** An administrator's kubeconfig for a test cluster with no real node. Default: a private cluster. */
  kubeconfig?: string
  /** Called with a line of progress, and with how far the single faults, the pairs or the schedules have come. Default: none. */
  onProgress?: (message: string, runs?: { done: number; total: number }) => void
}

/** What is wrong with a run. */
export interface Problem {
  /**
   * - `different-state`: it settled in a different state from the undisturbed run.
   * - `extra-child`: the controller created more than in the undisturbed run.
   * - `false-failure`: an object was Stalled, if only for a moment, that never was in the undisturbed run.
   * - `leak`: something outlived the deletion.
   * - `endless-writing`: the writes do not stop, or every reconcile changes something.
   * - `stuck`: it never settled, or an object keeps failing.
   * - `assertion`: a step or an invariant of yours failed.
   * - `round-trip`: a converter throws, or loses or changes something.
   * - `missing-permission`: the generated RBAC, or that of a kubebuilder project, forbids a request of the controller's.
   * - `not-reached`: the budget ended before the single faults did, or under `strict` any plan was not tried.
   */
  type:
    | 'different-state'
    | 'extra-child'
    | 'false-failure'
    | 'leak'
    | 'endless-writing'
    | 'stuck'
    | 'assertion'
    | 'round-trip'
    | 'missing-permission'
    | 'not-reached'
  message: string
}

/** A run that did not converge. */
export interface Finding {
  /** The fewest faults that were found to cause it. */
  plan: string
  /** The value for the option `replay`. */
  replay: string
  /** What it is about, such as `leak: ConfigMap page outlives the deletion`. The file of accepted findings has this. */
  cause: string
  /** The other plans that fail with this cause. */
  otherPlans: string[]
  /** The plan in words. */
  description: string
  /** The step after which the problem appeared. */
  step: string
  problems: Problem[]
  timeline: string[]
  /** What a program printed during the run, with the timeline's times and without the values of Secrets. */
  output?: string[]
  /** Whether the real server shows it too. It is absent unless a simulation found it under `server: 'both'`. */
  confirmed?: boolean
}

/** What a check has done. */
export interface CheckReport {
  /** The plans whose fault was injected, and whose runs converged. */
  passed: string[]
  /** The plans that were not tried, or whose write did not happen again. */
  notReached: string[]
  /** Those of them that are single faults, and for which the budget left no time. */
  untried: string[]
  /** The plans that cannot happen, as when the API server refuses their edit. */
  impossible: string[]
  /** The faults that had no place to strike, such as those of pods if there is none. */
  noPlace: FaultName[]
  /** One for each cause, in the order of plans. */
  findings: Finding[]
  /** The findings that the file of accepted ones has. They are not in `findings`. */
  accepted: Finding[]
  /** The first of `findings`. */
  finding: Finding | undefined
  /** Where the faults were tried. */
  server: 'memory' | 'real'
  /** How many random schedules ran. */
  schedules: number
  /** How many distinct states of the cluster the simulations reached, random values and times aside. */
  states: number
  /** Why the check could not simulate, or why its simulations do not repeat. */
  notes: string[]
  /** The state of each object before the deletion in the undisturbed run, such as `Greeting hello: Ready`. */
  undisturbed: string[]
  /** The fields whose values differ between undisturbed runs, and so were not compared. */
  varying: string[]
  /** The fields that objects may share out in any order, such as an allocator's `App:status.port`. */
  interchangeable: string[]
  /** The invariants that do not hold between the writes of an undisturbed run, and so were checked only at rest. */
  checkedAtRest: string[]
  /** How many objects went to another version and back, such as `Cache v1alpha1 → v1: 500`. */
  roundTrips: string[]
  durationMs: number
}
