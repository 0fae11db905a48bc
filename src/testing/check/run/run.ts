import { isOfKind, resourceName } from '../../../kube/kind.js'
import { Pod } from '../../../kube/kinds.js'
import { hasPodEnded } from '../../../workloads/pods.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { isRetained } from '../../../runtime/ownership/record.js'
import type { Applied } from '../../install.js'
import type { AnyManifest } from '../../manifests.js'
import type { PodScript } from '../../pods/pod-run.js'
import type { Fault } from '../../proxy/faults.js'
import type { ProxiedRequest } from '../../proxy/request.js'
import type { Mask } from '../compare/flatten.js'
import { asJson, type Snapshot } from '../compare/snapshot.js'
import { isInjected, type Plan, type PlannedFault } from '../scenario/plan.js'
import type { AnyFakes, Scenario, Step } from '../scenario/scenario.js'
import type { Problem, ScenarioRun } from '../scenario/types.js'
import { Applier } from './applier.js'
import { watchingCalls, type CallHooks } from './calls.js'
import { watchingHandlers } from './handlers.js'
import { RealLag } from './real-lag.js'
import type { ControllerProcess, RunEnvironment, ScenarioAccess, Stored } from './environment.js'
import { FaultInjector, type FaultTarget } from './fault-injector.js'
import { Images } from './images.js'
import { Invariants } from './invariants.js'
import { RunScope } from './run-scope.js'
import { Supervisor } from './supervisor.js'
import { Traffic, type WriteHooks } from './traffic.js'
import { countUnfinished } from './unfinished.js'

/** A plan, and what the undisturbed runs have shown that is needed to carry it out. */
export interface Disturbance {
  plan: Plan
  mask: Mask
  reconciled: readonly string[]
  atRestOnly: readonly string[]
  /** Whether every run has this leak. */
  isKnownLeak: ((leak: Problem) => boolean) | undefined
  asyncCalls: ReadonlySet<string>
  /** In place of the scenario's. */
  steps?: Step[] | undefined
  /** Other runs will be compared with this one. */
  isBaseline: boolean
  /** Changes each controller and admission as it is loaded. */
  adapt: (definition: Definition) => Definition
}

/** One run of a scenario: its controllers, its part of the cluster and its fakes. */
export class Run<Process extends ControllerProcess = ControllerProcess> implements FaultTarget {
  readonly timeline: string[] = []
  readonly scope: RunScope
  readonly traffic: Traffic
  readonly supervisor: Supervisor<Process>
  readonly invariants: Invariants
  readonly injectors: FaultInjector[]
  readonly reconciled: readonly string[]
  readonly mask: Mask
  readonly scenario: Scenario
  readonly isKnownLeak: (leak: Problem) => boolean
  /** The methods of fakes that return a promise. */
  readonly asyncCalls: Set<string>
  readonly isBaseline: boolean
  readonly images = new Images()
  /** What the controllers found when they first started. */
  applied: Applied[] = []
  /** A fault's own script, for a scenario that has none. */
  outcomeOf: PodScript | undefined
  /** Whether every call to a fake fails. */
  areFakesDown = false
  step = 0
  /** Whether deletion has begun, in the last step or earlier as a fault. */
  deleting = false
  /** Whether a step has moved the clock or ended a pod. */
  hasSkippedAhead = false
  readonly #startedAt: number
  readonly #abortWith = (error: unknown): undefined => void (this.#aborted ??= { error })
  #isDisturbed = false
  #aborted: { error: unknown } | undefined
  #scenarioAccess: ScenarioAccess | undefined
  #applier: Applier | undefined
  #view: ScenarioRun<AnyFakes> | undefined
  #hasStoppedFakes = false
  /** In a simulation, since when the run had been in the state in which it last settled. */
  settledSinceMs = 0

  constructor(
    readonly environment: RunEnvironment<Process>,
    scenario: Scenario,
    disturbance: Partial<Disturbance> = {},
  ) {
    const { plan = [], mask = (text) => text, reconciled = [], atRestOnly = [], steps } = disturbance
    this.scenario = steps ? { ...scenario, steps } : scenario
    this.isKnownLeak = disturbance.isKnownLeak ?? (() => false)
    this.asyncCalls = new Set(disturbance.asyncCalls)
    this.isBaseline = disturbance.isBaseline ?? false
    const note = (line: string): void => this.note(line)
    this.#startedAt = environment.clock.monotonic()
    this.mask = mask
    this.reconciled = reconciled
    this.scope = new RunScope(environment)
    this.traffic = new Traffic(this.scope, environment.objects, note)
    this.injectors = plan.filter(isInjected).map((planned) => new FaultInjector(planned, this))
    const lag = environment.simulate ? undefined : new RealLag(environment.clock)
    this.supervisor = new Supervisor({
      ...{ environment, scenario, note, scope: this.scope, onError: this.#abortWith },
      load: async (replica, state) => {
        const { namespace, fakes } = this.view
        const hooks = this.#callHooksOf(replica, state)
        const definitions = await scenario.makeControllers({ namespace, fakes: watchingCalls(fakes, hooks) })
        return definitions.map((each) => watchingHandlers(disturbance.adapt?.(each) ?? each, hooks, lag))
      },
      ruleOf: (replica) => this.traffic.rule('controller', this.#writeHooksOf(replica)),
    })
    this.invariants = new Invariants({
      invariants: Object.fromEntries(
        Object.entries(scenario.invariants ?? {}).map(([name, holds]) => [name, () => holds(this.view)]),
      ),
      ...{ atRestOnly, note, clock: environment.clock, limitMs: 3 * scenario.quietMs },
      scenarioVersion: () => this.traffic.scenarioVersion(),
    })
  }

  /** The argument of the user's steps, invariants and pod script. */
  get view(): ScenarioRun<AnyFakes> {
    if (!this.#view) throw new Error('The run has not been set up')
    return this.#view
  }

  get definitions(): Definition[] {
    return this.supervisor.definitions
  }

  /** Whether the run stays in its own namespace, so that others can run concurrently. */
  get isConfined(): boolean {
    return this.scope.confined && this.supervisor.watchesOnlyNamespaces
  }

  /** The watched resources on which a fault can make a difference. */
  get watched(): string[] {
    return [...this.traffic.watched].filter((each) => this.environment.hasChanged?.(each) ?? true).sort()
  }

  readonly podScript: PodScript = (pod) => {
    this.images.record(pod)
    if (!this.images.canPull(pod)) return { waiting: 'ImagePullBackOff', ends: 'never' }
    if (this.outcomeOf) return this.outcomeOf(pod)
    try {
      const outcome = this.scenario.pods?.(pod, this.view)
      return outcome instanceof Promise ? outcome.catch(this.#abortWith) : outcome
    } catch (error) {
      return this.#abortWith(error)
    }
  }

  async setUp(): Promise<void> {
    const { environment } = this
    const { namespace } = environment
    const { place } = (this.#scenarioAccess = await environment.connect(this.traffic.rule('scenario')))
    this.#applier = new Applier(this.#scenarioAccess)
    const fakes = await this.scenario.setup?.(place)
    this.#view = {
      namespace,
      client: place.client,
      // A simulation has none, and learns here that the scenario needs one.
      get kubeconfig() {
        return place.kubeconfig
      },
      fakes,
      advance: (duration) => ((this.hasSkippedAhead = true), environment.advance(duration)),
      endPod: (pod, outcome) => {
        this.hasSkippedAhead = true
        return environment.pods.end(typeof pod === 'string' ? { namespace, name: pod } : pod, outcome)
      },
    }
    await this.supervisor.load()
  }

  get applier(): Applier {
    if (!this.#applier) throw new Error('The run has not been set up')
    return this.#applier
  }

  /** Applies the objects before the controllers start, so that every run sees them in the same order. */
  async begin(manifests: readonly AnyManifest[] = this.scenario.manifests): Promise<void> {
    this.applied = await this.applier.create(manifests)
    await this.supervisor.start()
  }

  beginStep(step: number): void {
    this.step = step
    this.traffic.beginStep(step)
    this.note(`STEP: ${this.scenario.steps[step]?.name}`)
    for (const injector of this.injectors) injector.beginStep(step)
  }

  note(line: string): void {
    const seconds = (this.environment.clock.monotonic() - this.#startedAt) / 1000
    this.timeline.push(`${seconds.toFixed(2).padStart(6)}s  ${line}`)
  }

  /** Tries something out that is no part of the plan, so no fault strikes it and no finding shows it. */
  async probe<T>(work: () => Promise<T>): Promise<T> {
    const { length } = this.timeline
    this.invariants.isSuspended = true
    this.traffic.writes = []
    for (const injector of this.injectors) injector.beginStep(-1)
    const result = await work()
    this.timeline.length = length
    return result
  }

  noteFault(line: string): void {
    this.#isDisturbed = true
    this.note(`FAULT: ${line}`)
  }

  proxies(): Process['proxy'][] {
    return [...this.supervisor.processes.values()].map(({ proxy }) => proxy)
  }

  /** With no replica, all of them crash. */
  crash(replica?: number, meanwhile?: () => Promise<void>): void {
    this.supervisor.restart({ replica, meanwhile })
  }

  simulate(planned: PlannedFault, replica: number): Fault {
    if (!this.environment.simulate) throw new Error(`Only a simulation has the fault ${planned.fault}`)
    return this.environment.simulate(planned, replica)
  }

  /** Deletes the objects that the scenario created and the controllers reconcile. */
  async deleteObjects(): Promise<void> {
    this.deleting = true
    const applied = [...this.scope.created.values()].filter(
      (each) => each.actor === 'scenario' && this.isDeletedAtEnd(each),
    )
    this.scope.recordDeletion(applied)
    await Promise.all(applied.map(({ kind, object }) => this.view.client.delete(kind, object)))
  }

  isDeletedAtEnd(stored: Stored): boolean {
    const { kind } = stored
    return (
      this.environment.deletesAtEnd?.(stored) ??
      this.supervisor.controllers.some((each) => resourceName(each.kind) === resourceName(kind))
    )
  }

  /** The runtime retries a conflict itself, but a program may wait for the event. */
  async touch(request: ProxiedRequest): Promise<void> {
    if (this.scenario.exec !== undefined) await this.environment.touch(request)
  }

  /** Whether reconciles or requests are under way. Throws the error that aborted the run, if there is one. */
  activity(): { reconciling: boolean; busy: boolean } {
    if (this.#aborted) throw this.#aborted.error
    this.supervisor.recordFailures()
    return {
      reconciling: this.supervisor.isReconciling,
      busy: this.supervisor.isRestarting || this.traffic.isBusy,
    }
  }

  async snapshot(): Promise<Snapshot> {
    const fakes = asJson(await this.view.fakes?.state?.())
    const inScope = this.scope.objects().map(({ object }) => object)
    const present = new Map(inScope.map((object) => [object.metadata.uid, object]))
    const created = [...this.scope.created.values()]
    const asNow = (stored: Stored[]) => stored.flatMap(({ object }) => present.get(object.metadata.uid) ?? [])
    const doomed = created.filter((each) => each.actor === 'controller' || this.isDeletedAtEnd(each))
    return {
      namespace: this.scope.namespace,
      objects: asNow(created),
      mustBeDeleted: asNow(doomed).filter((object) => !isRetained(object)),
      createdByController: created
        .filter(({ actor, orphan }) => actor === 'controller' && !orphan)
        .map(({ object }) => object),
      initial: { ...this.supervisor.initial },
      fakes,
      standings: this.supervisor.standings(),
      failures: [...this.supervisor.failures],
      unfinished: countUnfinished(inScope, this.environment.pods.hasPendingWrite),
      pods: inScope.filter((object) => isOfKind(Pod, object)).filter((pod) => !hasPodEnded(pod)),
    }
  }

  async stopFakes(): Promise<void> {
    if (this.#hasStoppedFakes) return
    this.#hasStoppedFakes = true
    await this.#view?.fakes?.stop?.()
  }

  async close(): Promise<void> {
    await this.supervisor.stop()
    try {
      await this.stopFakes()
    } finally {
      await this.supervisor.dispose()
      await this.#scenarioAccess?.close()
    }
  }

  #writeHooksOf(replica: number): WriteHooks {
    return {
      inject: (write) => {
        write.followsFault = this.#isDisturbed
        // Each must count the write.
        return this.injectors.map((injector) => injector.inject(write, replica)).find(Boolean)
      },
      around: (write, send) => this.invariants.around(write, this.step, send),
    }
  }

  #callHooksOf(replica: number, state: CallHooks['state']): CallHooks {
    return {
      state,
      asynchronous: this.asyncCalls,
      inject: (call) => {
        call.followsFault = this.#isDisturbed
        this.traffic.writes.push(call)
        this.note(`controller: call ${call.target}${this.areFakesDown ? ' → 503' : ''}`)
        if (this.areFakesDown) return { isMade: false, isAnswered: false }
        return this.injectors.map((injector) => injector.injectIntoCall(call, replica)).find(Boolean)
      },
      around: (call, make) => this.invariants.around(call, this.step, make),
    }
  }
}
