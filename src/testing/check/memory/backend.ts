import { resourceName, type Kind } from '../../../kube/kind.js'
import type { CustomResourceDefinition } from '../../../kube/kinds.js'
import { hasWebhooks, type Definition } from '../../../runtime/define/definitions.js'
import { loadEveryFeature } from '../../../runtime/features/index.js'
import { applyWith } from '../../install.js'
import type { ApiServer } from '../../model/api-server.js'
import type { WebhookClientConfig } from '../../model/options.js'
import { crdOf } from '../../model/served.js'
import { seededRandom } from '../../random.js'
import { allowSimulations, AwaitsIo, CannotSimulate, Simulation } from '../../simulation/simulation.js'
import type { Backend, RunRequest, Settle } from '../run/backend.js'
import { Run } from '../run/run.js'
import type { Scenario } from '../scenario/scenario.js'
import { SimulatedCluster, type SimulatedClusterOptions } from './cluster.js'
import { randomDelays, steadyDelays } from './delays.js'
import { Settling } from './settle.js'
import { States } from './states.js'
import { install } from './template.js'
import type * as Webhooks from './webhooks.js'

const defaultStartTime = Date.UTC(2030, 0, 1)

/** Plays each run in a simulation of its own. */
export class MemoryBackend implements Backend {
  readonly isSimulated = true
  readonly states = new States()
  readonly close = allowSimulations()
  /** Has the CRDs, the permissions and the webhooks' registrations. Each run forks it. */
  #template: ApiServer | undefined
  #definitions: Promise<Definition[]> | undefined
  #webhooks: typeof Webhooks | undefined
  /** Waiting for real I/O makes a run slower, so a run does only if the one before it had to. */
  #awaitsIo = true

  /** @param onRun sees each run before it is set up, to assert more of it than a scenario can */
  constructor(
    private readonly scenario: Scenario,
    private readonly onRun?: (run: Run, cluster: SimulatedCluster) => void,
  ) {}

  definitions(): Promise<Definition[]> {
    return (this.#definitions ??= this.#prepare())
  }

  async withRun<T>(request: RunRequest, body: (run: Run, settle: Settle) => Promise<T>): Promise<T> {
    await this.definitions()
    return this.#play(request, body)
  }

  crdOf(kind: Kind): Promise<CustomResourceDefinition | undefined> {
    return Promise.resolve(this.#template && crdOf(this.#template.store, resourceName(kind)))
  }

  async #prepare(): Promise<Definition[]> {
    await loadEveryFeature()
    await this.#extendTemplate((cluster) => applyWith(cluster.admin, this.scenario.crds))
    const definitions = await this.#play({}, (run) => Promise.resolve(run.definitions))
    if (hasWebhooks(definitions)) this.#webhooks = await import('./webhooks.js')
    await this.#extendTemplate(async ({ admin }) => {
      await install(admin, definitions)
      await this.#webhooks?.registerWebhooks(admin, definitions)
    })
    return definitions
  }

  async #extendTemplate(extend: (cluster: SimulatedCluster) => Promise<unknown>): Promise<void> {
    const simulation = new Simulation({ seed: 'template', startTime: this.#startTime, waitsForIoMs: 0 })
    this.#template = await simulation.run(async () => {
      const cluster = this.#clusterIn(simulation, { delays: steadyDelays(), script: () => undefined })
      await extend(cluster)
      while (!(await simulation.idle()));
      return cluster.server
    })
  }

  async #play<T>(request: RunRequest, body: (run: Run, settle: Settle) => Promise<T>): Promise<T> {
    const { scenario } = this
    const { disturbance, undisturbed = 0 } = request
    const timing = disturbance?.plan?.find(({ fault }) => fault === 'timing')?.nth
    const seed = `${scenario.seed} ${undisturbed} ${timing}`
    // The second undisturbed run is later and slower, so that the check learns which values are times and durations.
    const isSlow = undisturbed === 2
    const simulation = new Simulation({
      seed,
      startTime: this.#startTime + (isSlow ? 1500 : 0),
      waitsForIoMs: this.#awaitsIo ? scenario.quietMs : 0,
    })
    const delays =
      timing === undefined ? steadyDelays(isSlow ? 150 : 1) : randomDelays(seededRandom(seed), timing)
    let started: Run | undefined
    try {
      const result = await simulation.run(async () => {
        const cluster = this.#clusterIn(simulation, {
          delays,
          script: (pod) => run.podScript(pod),
          callWebhook: (config, review) => this.#answer(run, cluster, config, review),
        })
        const run: Run = (started = new Run(cluster, scenario, disturbance))
        if (disturbance?.mask) this.states.follow(cluster.server.store, disturbance.mask)
        this.onRun?.(run, cluster)
        try {
          await cluster.open()
          await run.setUp()
          return await body(run, (options) => new Settling(run, cluster, options).result())
        } finally {
          await run.close()
          cluster.pods.stop()
        }
      })
      this.#awaitsIo = simulation.hasWaitedForIo
      return result
    } catch (error) {
      // A simulation that fails runs no `finally` block. A fake may wait for one of its timers, so this does not wait.
      started?.stopFakes().catch(() => {})
      if (!(error instanceof AwaitsIo)) throw error
      this.#awaitsIo = true
      return this.#play(request, body)
    }
  }

  get #startTime(): number {
    return this.scenario.startTime ?? defaultStartTime
  }

  #clusterIn(
    simulation: Simulation,
    options: Omit<SimulatedClusterOptions, 'scenario' | 'template'>,
  ): SimulatedCluster {
    return new SimulatedCluster(simulation, { ...options, scenario: this.scenario, template: this.#template })
  }

  async #answer(
    { definitions }: Run,
    { admin: client, simulation }: SimulatedCluster,
    config: WebhookClientConfig,
    review: object,
  ): Promise<object> {
    try {
      if (!this.#webhooks)
        throw new CannotSimulate('the scenario has a webhook that its controllers do not serve')
      return await this.#webhooks.answer(
        { definitions, client, clock: simulation.time.connectionClock },
        config,
        review,
      )
    } catch (error) {
      // The model would take it for a webhook that is down.
      simulation.fail(error)
      throw error
    }
  }
}
