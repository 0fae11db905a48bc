import { createClient, type ConnectedClient } from '../../kube/client.js'
import { resourceName } from '../../kube/kind.js'
import type { Pod } from '../../kube/kinds.js'
import { ManualClock } from '../../observe/index.js'
import type { Controller } from '../../runtime/define/controller-types.js'
import { controllersIn, type Definition } from '../../runtime/define/definitions.js'
import { applyManifests } from '../install.js'
import { openProxy, type FaultProxy } from '../proxy/proxy.js'
import { createManagerProcess, type ManagerProcess } from './manager-process.js'
import type { Stored } from './object-cache.js'
import type { Plan } from './plans.js'
import { FaultInjector, type FaultTarget } from './fault-injector.js'
import type { AnyFakes, Scenario } from './scenario.js'
import type { CheckEnvironment } from './environment.js'
import { asJson, labelOf, type Mask, type Snapshot } from './snapshot.js'
import { isRunNamespace, RunScope } from './run-scope.js'
import { Traffic } from './traffic.js'
import type { ScenarioRun } from './types.js'
import { countUnfinished } from './unfinished.js'

/** One run of a scenario: its controllers, its part of the cluster and its fakes. */
export class Run implements FaultTarget {
  readonly clock = new ManualClock()
  readonly timeline: string[] = []
  readonly scope: RunScope
  readonly traffic: Traffic
  readonly injector: FaultInjector | undefined
  definitions: Definition[] = []
  /** Whether deletion has begun, in the last step or earlier as a fault. */
  deleting = false
  /** How far the controllers' wall clock is ahead of `clock`. It does not affect timers. */
  skewMs = 0
  readonly #startedAt = performance.now()
  readonly #processes: ManagerProcess[] = []
  readonly #failures = new Map<string, string>()
  readonly #abortWith = (error: unknown): undefined => void (this.#aborted ??= { error })
  readonly #podOwner = {
    owns: (pod: Pod) => this.scope.contains(pod),
    script: (pod: Pod) => {
      try {
        const outcome = this.scenario.pods?.(pod, this.view)
        return outcome instanceof Promise ? outcome.catch(this.#abortWith) : outcome
      } catch (error) {
        return this.#abortWith(error)
      }
    },
  }
  #process: ManagerProcess | undefined
  #restarting: Promise<void> | undefined
  #aborted: { error: unknown } | undefined
  #scenarioAccess: { proxy: FaultProxy; client: ConnectedClient } | undefined
  #view: ScenarioRun<AnyFakes> | undefined

  constructor(
    private readonly environment: CheckEnvironment,
    readonly scenario: Scenario,
    disturbance?: { plan: Plan; mask: Mask },
  ) {
    this.scope = new RunScope(environment)
    this.traffic = new Traffic(this.scope, environment.cache, (line) => this.note(line))
    this.injector = disturbance && new FaultInjector(disturbance.plan, disturbance.mask, this)
  }

  /** The argument of the user's steps, invariants and pod script. */
  get view(): ScenarioRun<AnyFakes> {
    if (!this.#view) throw new Error('The run has not been set up')
    return this.#view
  }

  get controllers(): Controller[] {
    return controllersIn(this.definitions)
  }

  get reconciled(): string[] {
    return this.controllers.map(({ kind }) => resourceName(kind))
  }

  /** Whether the run stays in its own namespace, so that others can run concurrently. */
  get isConfined(): boolean {
    return this.scope.confined && this.controllers.every(({ kind }) => kind.namespaced)
  }

  mayHold(namespace: string | undefined): boolean {
    return namespace === this.scope.namespace || !isRunNamespace(namespace)
  }

  async setUp(): Promise<void> {
    const { environment, scope } = this
    const { namespace } = scope
    await scope.open()
    const proxy = await openProxy(environment.upstream, { namespace, tls: true })
    const { kubeconfig } = proxy
    proxy.inject({}, this.traffic.rule('scenario'))
    const client = createClient({ kubeconfig, fieldManager: 'scenario' })
    this.#scenarioAccess = { proxy, client }

    const place = { namespace, kubeconfig, client }
    const fakes = await this.scenario.setup?.(place)
    this.#view = {
      ...place,
      fakes,
      advance: (duration) => this.clock.advance(duration),
      endPod: (pod, outcome) =>
        environment.pods.end(typeof pod === 'string' ? { namespace, name: pod } : pod, outcome),
    }
    environment.podOwners.add(this.#podOwner)
    this.definitions = await this.scenario.makeControllers(this.#view)
    environment.admitting.add(this)
    await environment.install(this.definitions)
  }

  /** Applies the objects before the controllers start, so that every run sees them in the same order. */
  async begin(): Promise<void> {
    await applyManifests(this.view, this.scenario.manifests)
    await this.#start()
  }

  note(line: string): void {
    this.timeline.push(`${((performance.now() - this.#startedAt) / 1000).toFixed(2).padStart(6)}s  ${line}`)
  }

  proxy(): FaultProxy | undefined {
    return this.#process?.proxy
  }

  crash(meanwhile?: () => Promise<void>): void {
    this.#recordFailures()
    this.#process?.crash()
    this.#process = undefined
    this.#restarting = (async () => {
      await meanwhile?.()
      this.definitions = await this.scenario.makeControllers(this.view)
      await this.#start()
    })()
      .catch(this.#abortWith)
      .finally(() => (this.#restarting = undefined))
  }

  /** Deletes the objects that the scenario created and the controllers reconcile. */
  async deleteObjects(): Promise<void> {
    this.deleting = true
    const applied = [...this.scope.created.values()].filter(
      (each) => each.actor === 'scenario' && this.#isReconciled(each),
    )
    this.scope.recordDeletion(applied)
    await Promise.all(applied.map(({ kind, object }) => this.view.client.delete(kind, object)))
  }

  /** Whether reconciles or requests are under way. Throws the error that aborted the run, if there is one. */
  activity(): { reconciling: boolean; busy: boolean } {
    if (this.#aborted) throw this.#aborted.error
    this.#recordFailures()
    const { queued = 0, running = 0 } = this.#process?.manager.activity() ?? {}
    return {
      reconciling: queued + running > 0,
      busy: this.#restarting !== undefined || this.traffic.inFlight > 0,
    }
  }

  async snapshot(): Promise<Snapshot> {
    const fakes = asJson(await this.view.fakes?.state?.())
    const inScope = this.scope.objects().map(({ object }) => object)
    const present = new Map(inScope.map((object) => [object.metadata.uid, object]))
    const created = [...this.scope.created.values()]
    const asNow = (stored: Stored[]) => stored.flatMap(({ object }) => present.get(object.metadata.uid) ?? [])
    return {
      namespace: this.scope.namespace,
      objects: asNow(created),
      mustBeDeleted: asNow(created.filter((each) => each.actor === 'controller' || this.#isReconciled(each))),
      createdByController: created
        .filter(({ actor, orphan }) => actor === 'controller' && !orphan)
        .map(({ object }) => object),
      fakes,
      standings: this.#process?.manager.inspect() ?? [],
      failures: [...this.#failures],
      unfinished: countUnfinished(inScope, this.environment.pods.hasPendingWrite),
    }
  }

  async close(): Promise<void> {
    await this.#restarting
    this.#process?.crash()
    try {
      await this.#view?.fakes?.stop?.()
    } finally {
      await Promise.all(this.#processes.map((managerProcess) => managerProcess.dispose()))
      await this.#scenarioAccess?.client.close()
      await this.#scenarioAccess?.proxy.stop()
      this.environment.podOwners.delete(this.#podOwner)
      this.environment.admitting.delete(this)
      await this.scope.clear()
    }
  }

  async #start(): Promise<void> {
    const { controllers, definitions, clock, scope } = this
    const named = [...scope.created.values()].flatMap(({ object }) => object.metadata.namespace ?? [])
    const record = this.traffic.rule('controller', (write) => this.injector?.inject(write))
    const managerProcess = await createManagerProcess({
      ...{ controllers: definitions, clock, upstream: this.environment.upstream, namespace: scope.namespace },
      namespaces: controllers.every(({ kind }) => kind.namespaced)
        ? [...new Set([scope.namespace, ...named])]
        : undefined,
      rule: (request, forward) => (this.#recordFailures(), record(request, forward)),
      skewMs: () => this.skewMs,
      note: (line) => this.note(line),
    })
    this.#processes.push(managerProcess)
    this.#process = managerProcess
    managerProcess.manager.stopped.catch(this.#abortWith)
    await managerProcess.manager.start()
  }

  #isReconciled({ kind }: Stored): boolean {
    return this.reconciled.includes(resourceName(kind))
  }

  /** Records Stalled objects. It runs before each request, so a status write cannot hide a failure. */
  #recordFailures(): void {
    for (const { standing, kind, ...address } of this.#process?.manager.inspect() ?? []) {
      if (standing?.state !== 'Stalled') continue
      this.#failures.set(
        `${labelOf(kind, address, this.scope.namespace)} was Stalled as ${standing.reason}`,
        standing.message,
      )
    }
  }
}
