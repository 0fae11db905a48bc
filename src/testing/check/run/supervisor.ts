import type { KubeObject } from '../../../kube/kind.js'
import type { Controller } from '../../../runtime/define/controller-types.js'
import { controllersIn, type Definition } from '../../../runtime/define/definitions.js'
import { readinessOf } from '../../../workloads/index.js'
import type { Fault } from '../../proxy/faults.js'
import { isBuiltIn, labelOf, type ObjectStanding, type Snapshot } from '../compare/snapshot.js'
import { Divergence, problem } from '../scenario/problem.js'
import type { Scenario } from '../scenario/scenario.js'
import type { Problem } from '../scenario/types.js'
import type { CallHooks } from './calls.js'
import { Denials } from './denials.js'
import type { ControllerProcess, RunEnvironment } from './environment.js'
import type { RunScope } from './run-scope.js'
import type { StaleView } from './stale-view.js'

export interface SupervisorOptions<Process extends ControllerProcess> {
  environment: RunEnvironment<Process>
  scenario: Scenario
  scope: RunScope
  /** Loads the controllers afresh. */
  load: (replica: number, state: CallHooks['state']) => Promise<Definition[]>
  /** Handles each request of a replica's. */
  ruleOf: (replica: number) => Fault
  note: (line: string) => void
  onError: (error: unknown) => void
}

export interface Restart {
  /** Default: every one. */
  replica?: number
  meanwhile?: (() => Promise<void>) | undefined
  view?: StaleView
}

/** Of one load of the controllers. */
interface Life {
  state: ReturnType<CallHooks['state']>
}

const mostExits = 10

/** Starts a run's controllers, crashes them and starts them again. It keeps what they have shown across those starts. */
export class Supervisor<Process extends ControllerProcess = ControllerProcess> {
  readonly initial: Snapshot['initial'] = {}
  /** Each object and reason that has been Stalled, with the message. */
  readonly failures = new Map<string, string>()
  /** By replica. There is none between a crash and the next start. */
  readonly processes = new Map<number, Process>()
  definitions: Definition[] = []
  /** How far the controllers' wall clock is ahead. It does not affect timers. */
  skewMs = 0
  crashes = 0
  readonly #options: SupervisorOptions<Process>
  readonly #all: Process[] = []
  /** By replica, the latest. */
  readonly #lives = new Map<number, Life>()
  readonly #denials = new Denials()
  readonly #restarts = new Set<Promise<void>>()
  /** A crash may come while a process is still starting, and then that start never ends. */
  readonly #endStart = new Map<Process, () => void>()
  #isStopped = false
  #exits = 0

  constructor(options: SupervisorOptions<Process>) {
    this.#options = options
  }

  get controllers(): Controller[] {
    return controllersIn(this.definitions)
  }

  get isRestarting(): boolean {
    return this.#restarts.size > 0
  }

  get isReconciling(): boolean {
    return [...this.processes.values()].some((process) => process.isReconciling())
  }

  get watchesOnlyNamespaces(): boolean {
    return this.#options.scenario.exec === undefined && this.controllers.every(({ kind }) => kind.namespaced)
  }

  /** Each object once. Of several replicas, the one that works on it knows best. */
  standings(): ObjectStanding[] {
    const all = [...this.processes.values()].flatMap((process) => process.standings())
    if (this.processes.size < 2) return all
    const rank = ({ busy, standing }: ObjectStanding): number => Number(busy) * 2 + Number(Boolean(standing))
    const best = new Map<string, ObjectStanding>()
    for (const each of all) {
      const key = `${each.controller} ${each.namespace}/${each.name}`
      const known = best.get(key)
      if (!known || rank(each) > rank(known)) best.set(key, each)
    }
    return [...best.values()]
  }

  async load(replica = 0): Promise<Definition[]> {
    const life: Life = { state: 'loading' }
    this.#lives.set(replica, life)
    this.definitions = await this.#options.load(replica, () => life.state)
    life.state = 'running'
    return this.definitions
  }

  async start(): Promise<void> {
    await this.#start(0, this.definitions)
    // A fault at the first one's writes may hold the others up until the run settles.
    for (let replica = 1; replica < this.#options.environment.replicas; replica++)
      this.#startInBackground([replica])
  }

  restart({ replica, ...how }: Restart = {}): void {
    const crashed = [...this.processes.keys()].filter((each) => each === (replica ?? each))
    if (crashed.length === 0) return
    this.recordFailures()
    this.crashes++
    for (const each of crashed) this.#crash(each)
    this.#startInBackground(crashed, how)
  }

  /** It runs before each write, so a status write cannot hide a failure. */
  recordFailures(): void {
    for (const { standing, kind, namespace, name } of this.standings()) {
      if (standing?.state !== 'Stalled') continue
      const label = labelOf(kind, { namespace, name }, this.#options.scope.namespace)
      this.failures.set(`${label} was Stalled as ${standing.reason}`, standing.message)
    }
  }

  missingPermissions(): Problem[] {
    const { environment, scenario } = this.#options
    if (environment.missingPermissions) return environment.missingPermissions()
    return this.#denials.problems((resource) => {
      const kind = environment.objects.kindOf(resource)
      return kind !== undefined && scenario.ignored(kind.kind)
    })
  }

  async stop(): Promise<void> {
    this.#isStopped = true
    for (const endStart of this.#endStart.values()) endStart()
    await Promise.all(this.#restarts)
    for (const replica of [...this.processes.keys()]) this.#crash(replica)
  }

  async dispose(): Promise<void> {
    await Promise.all(this.#all.map((each) => each.dispose()))
  }

  #startInBackground(replicas: number[], { meanwhile, view }: Restart = {}): void {
    const starting: Promise<void> = (async () => {
      await meanwhile?.()
      for (const replica of replicas) await this.#start(replica, await this.load(replica), view)
    })()
      .catch(this.#options.onError)
      .finally(() => this.#restarts.delete(starting))
    this.#restarts.add(starting)
  }

  async #start(replica: number, definitions: Definition[], view?: StaleView): Promise<void> {
    const { environment, scenario, scope, ruleOf, note, onError } = this.#options
    const objects = [...scenario.manifests, ...[...scope.created.values()].map(({ object }) => object)]
    const named = objects.flatMap(({ metadata }) => metadata.namespace ?? [])
    const rule = ruleOf(replica)
    const process = await environment.createProcess({
      definitions,
      replica,
      namespaces: this.watchesOnlyNamespaces ? [...new Set([scope.namespace, ...named])] : undefined,
      rule: (request, forward) => (request.verb !== 'watch' && this.recordFailures(), rule(request, forward)),
      denials: this.#denials,
      view,
      skewMs: () => this.skewMs,
      note: environment.replicas > 1 ? (line) => note(`${line} [replica ${replica + 1}]`) : note,
      onInitial: ({ kind, metadata }, paths) =>
        (this.initial[labelOf(kind, metadata, scope.namespace)] = paths),
      standingsInStatus: () => standingsInStatus(scope),
      onExit: (output) => this.#restartAfterExit(replica, output),
      onError,
    })
    view?.holdWatchesOf(process.proxy)
    this.#all.push(process)
    this.processes.set(replica, process)
    if (this.#isStopped) return
    await new Promise<void>((resolve, reject) => {
      this.#endStart.set(process, resolve)
      process.start().then(resolve, reject)
    })
  }

  #crash(replica: number): void {
    const process = this.processes.get(replica)
    this.processes.delete(replica)
    Object.assign(this.#lives.get(replica) ?? {}, { state: 'crashed' })
    process?.crash()
    if (process) this.#endStart.get(process)?.()
  }

  #restartAfterExit(replica: number, output: string): void {
    const { note, onError } = this.#options
    note('check: the program has exited, and is started again')
    if (++this.#exits <= mostExits) return this.restart({ replica })
    onError(
      new Divergence([
        problem('stuck', `The program exited more than ${mostExits} times. Its output ends: ${output}`),
      ]),
    )
  }
}

/** A program cannot be asked, so its objects' conditions speak for it. */
function standingsInStatus(scope: RunScope): ObjectStanding[] {
  const isApplied = ({ metadata }: KubeObject) => scope.created.get(metadata.uid)?.actor === 'scenario'
  return scope
    .objects()
    .map(({ object }) => object)
    .filter((object) => isApplied(object) && !isBuiltIn(object) && 'status' in object)
    .map((object) => {
      const { namespace, name } = object.metadata
      return { kind: object.kind, namespace, name, standing: readinessOf(object), busy: false }
    })
}
