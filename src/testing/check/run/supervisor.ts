import type { KubeObject } from '../../../kube/kind.js'
import { ManualClock } from '../../../observe/index.js'
import type { Controller } from '../../../runtime/define/controller-types.js'
import { controllersIn, type Definition } from '../../../runtime/define/definitions.js'
import { readinessOf } from '../../../workloads/index.js'
import type { Fault } from '../../proxy/faults.js'
import { isBuiltIn, labelOf, type ObjectStanding, type Snapshot } from '../compare/snapshot.js'
import { createManagerProcess } from '../process/manager-process.js'
import type { ControllerProcess, ProcessOptions } from '../process/process.js'
import { Divergence, problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import type { Scenario } from '../scenario/scenario.js'
import type { CheckEnvironment } from './environment.js'
import { Denials } from './permissions.js'
import type { RunScope } from './run-scope.js'
import type { StaleView } from './stale-view.js'

export interface SupervisorOptions {
  environment: CheckEnvironment
  scenario: Scenario
  scope: RunScope
  /** Loads the controllers afresh. */
  load: () => Promise<Definition[]>
  /** Handles each of their requests. */
  rule: Fault
  note: (line: string) => void
  onError: (error: unknown) => void
}

const mostExits = 10

/** Starts a run's controllers, crashes them and starts them again. It keeps what they have shown across those starts. */
export class Supervisor {
  readonly clock = new ManualClock()
  readonly initial: Snapshot['initial'] = {}
  /** Each object and reason that has been Stalled, with the message. */
  readonly failures = new Map<string, string>()
  definitions: Definition[] = []
  /** There is none between a crash and the next start. */
  current: ControllerProcess | undefined
  /** How far the controllers' wall clock is ahead of `clock`. It does not affect timers. */
  skewMs = 0
  readonly #options: SupervisorOptions
  readonly #all: ControllerProcess[] = []
  readonly #denials = new Denials()
  #restarting: Promise<void> | undefined
  #exits = 0

  constructor(options: SupervisorOptions) {
    this.#options = options
  }

  get controllers(): Controller[] {
    return controllersIn(this.definitions)
  }

  get isRestarting(): boolean {
    return this.#restarting !== undefined
  }

  get watchesOnlyNamespaces(): boolean {
    return !this.#options.environment.program && this.controllers.every(({ kind }) => kind.namespaced)
  }

  async load(): Promise<void> {
    this.definitions = await this.#options.load()
  }

  async start(view?: StaleView): Promise<void> {
    const { environment, scope, rule, note } = this.#options
    const options: ProcessOptions = {
      upstream: view?.before(environment.upstream) ?? environment.upstream,
      namespace: scope.namespace,
      rule: (request, forward) => (this.recordFailures(), rule(request, forward)),
      note,
    }
    const created = await (environment.program?.createProcess({
      ...options,
      standings: () => standingsInStatus(scope),
      onExit: (output) => this.#restartAfterExit(output),
    }) ?? this.#createManager(options))
    view?.holdWatchesOf(created.proxy)
    this.#all.push(created)
    this.current = created
    await created.start()
  }

  /** A second crash may come while the controllers are still starting, and then that start never ends. */
  restart({ meanwhile, view }: { meanwhile?: () => Promise<void>; view?: StaleView } = {}): void {
    if (!this.current) return
    this.recordFailures()
    this.current.crash()
    this.current = undefined
    const restarting: Promise<void> = (async () => {
      await meanwhile?.()
      await this.load()
      await this.start(view)
    })()
      .catch(this.#options.onError)
      .finally(() => this.#restarting === restarting && (this.#restarting = undefined))
    this.#restarting = restarting
  }

  /** It runs before each request, so a status write cannot hide a failure. */
  recordFailures(): void {
    for (const { standing, kind, ...address } of this.current?.standings() ?? []) {
      if (standing?.state !== 'Stalled') continue
      const label = labelOf(kind, address, this.#options.scope.namespace)
      this.failures.set(`${label} was Stalled as ${standing.reason}`, standing.message)
    }
  }

  missingPermissions(): Problem[] {
    const { environment, scenario } = this.#options
    return this.#denials.problems((resource) => {
      const kind = environment.cache.kindOf(resource)
      return kind !== undefined && scenario.ignored(kind.kind)
    })
  }

  async stop(): Promise<void> {
    await this.#restarting
    this.current?.crash()
    this.current = undefined
  }

  async dispose(): Promise<void> {
    await Promise.all(this.#all.map((each) => each.dispose()))
  }

  async #createManager(options: ProcessOptions): Promise<ControllerProcess> {
    const { environment, scenario, scope, onError } = this.#options
    const { definitions: controllers, clock } = this
    const user = await environment.install(controllers)
    const objects = [...scenario.manifests, ...[...scope.created.values()].map(({ object }) => object)]
    const named = objects.flatMap(({ metadata }) => metadata.namespace ?? [])
    return createManagerProcess({
      ...{ ...options, controllers, clock, onError },
      upstream: this.#denials.asUser(user.name, options.upstream),
      namespaces: this.watchesOnlyNamespaces ? [...new Set([scope.namespace, ...named])] : undefined,
      skewMs: () => this.skewMs,
      onInitial: ({ kind, metadata }, paths) =>
        (this.initial[labelOf(kind, metadata, scope.namespace)] = paths),
    })
  }

  #restartAfterExit(output: string): void {
    const { note, onError } = this.#options
    note('check: the program has exited, and is started again')
    if (++this.#exits <= mostExits) return this.restart()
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
