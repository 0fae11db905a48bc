import { toMs, type Duration } from '../../../base/duration.js'
import { ApiClient } from '../../../kube/client.js'
import { fieldOf, isFields } from '../../../kube/json.js'
import { resourceName, type Kind } from '../../../kube/kind.js'
import { Lease, Namespace, ServiceAccount } from '../../../kube/kinds.js'
import type { Send } from '../../../kube/send.js'
import { Transport } from '../../../kube/transport/transport.js'
import type { Server } from '../../../kube/world.js'
import type { Clock } from '../../../observe/clock.js'
import { shardLeaseName } from '../../../runtime/leader/shard-names.js'
import { applyManager, applyWith } from '../../install.js'
import { startActors } from '../../model/actors/actors.js'
import { startKubelet, type ModelKubelet } from '../../model/actors/kubelet.js'
import type { ActorOptions } from '../../model/actors/options.js'
import { ApiServer, type ModelOptions } from '../../model/api-server.js'
import { relabelled } from '../../model/conversion.js'
import { versionsOf } from '../../model/served.js'
import type { PodScript } from '../../pods/pod-run.js'
import type { Fault } from '../../proxy/faults.js'
import type { ProxiedRequest } from '../../proxy/request.js'
import { randomUuid } from '../../random.js'
import { CannotSimulate, type Simulation } from '../../simulation/simulation.js'
import type {
  ClusterObjects,
  ProcessOptions,
  RunEnvironment,
  ScenarioAccess,
  Stored,
} from '../run/environment.js'
import { ignoreReasons, touch } from '../run/touch.js'
import type { PlannedFault } from '../scenario/plan.js'
import type { Scenario } from '../scenario/scenario.js'
import type { Delays } from './delays.js'
import { simulatedFault, type FaultScene } from './faults.js'
import { Link, Network } from './link.js'
import { SimulatedProcess, worldOf } from './manager-process.js'
import { lease } from './template.js'

export interface SimulatedClusterOptions extends Pick<ModelOptions, 'callWebhook'> {
  scenario: Scenario
  /** Default: a new cluster. */
  template: ApiServer | undefined
  delays: Delays
  script: PodScript
}

const url = new URL('https://simulated.invalid')

/** One simulation's Kubernetes: the model, its actors, and the processes that talk to it. */
export class SimulatedCluster implements RunEnvironment<SimulatedProcess>, FaultScene {
  readonly namespace: string
  readonly server: ApiServer
  readonly network: Network
  /** Its requests take no time. */
  readonly admin: ApiClient
  readonly clock: Clock
  readonly objects: ClusterObjects
  readonly pods: ModelKubelet
  readonly replicas: number
  /** By replica, the latest. */
  readonly processes = new Map<number, SimulatedProcess>()
  /** On the connection's clock. */
  actorsStopUntil = 0
  troubledUntil = -Infinity
  mayFail = false
  hasFailedPod = false
  readonly #shards: number
  readonly #address: Server
  #starts = 0

  constructor(
    readonly simulation: Simulation,
    { scenario, template, delays, script, callWebhook }: SimulatedClusterOptions,
  ) {
    const { time } = simulation
    const random = simulation.randomFor('server')
    const options: ModelOptions = {
      clock: { ...time.connectionClock, now: time.now },
      random,
      id: () => randomUuid(random),
      callWebhook,
      readLog: (...asked) => this.pods.readLog(...asked),
      onUnknown: (what) => simulation.fail(new CannotSimulate(`the model does not know ${what}`)),
    }
    this.namespace = `check-${randomUuid(random).slice(-10)}`
    this.#address = { url, namespace: this.namespace }
    this.server = template?.fork(options) ?? new ApiServer(options)
    this.network = new Network(simulation, delays)
    this.admin = this.#clientOn(this.server.send, 'evenkeel-check')
    this.clock = { ...time.connectionClock, monotonic: time.monotonic, after: time.work.bind(time) }
    this.objects = objectsOf(this.server)
    this.replicas = scenario.replicas
    this.#shards = scenario.shards

    const actors: ActorOptions = {
      clock: time.clockFor('cluster'),
      random,
      later: (actor, work) => {
        const stoppedMs = Math.max(0, this.actorsStopUntil - time.connectionClock.monotonic())
        time.work(stoppedMs + delays.ofActor(actor), () => void work().catch(simulation.fail))
      },
    }
    startActors(this.server, actors)
    this.pods = startKubelet(this.server, { ...actors, script })
  }

  /** Whether each object has a process that would act on it now. */
  get isServed(): boolean {
    const all = [...this.processes.values()]
    const working = all.filter(({ isUp, proxy }) => isUp && !proxy.isFrozen && !proxy.hasBrokenWatch)
    if (!this.#hasElection || all.length === 0) return working.length === all.length
    if (all.some(({ isUp, proxy }) => !isUp && !proxy.isFrozen)) return false
    return Array.from({ length: this.#shards }).every((_, shard) => {
      const name = this.#shards > 1 ? shardLeaseName(lease.name, shard) : lease.name
      const spec = fieldOf(this.server.store.get(resourceName(Lease), lease.namespace, name) ?? {}, 'spec')
      return working.some(({ identity }) => isFields(spec) && spec.holderIdentity === identity)
    })
  }

  async open(): Promise<void> {
    await this.admin.create(Namespace, { metadata: { name: this.namespace } })
    await this.onNamespace(this.namespace)
  }

  connect(rule: Fault): Promise<ScenarioAccess> {
    const { simulation, namespace } = this
    // No fault strikes the scenario, so it has a network of its own.
    const { send } = new Link(new Network(simulation, this.network.delays), rule, this.server.send)
    const applier = this.#clientOn(send, applyManager)
    return Promise.resolve({
      place: {
        namespace,
        client: this.#clientOn(send, 'scenario'),
        get kubeconfig(): string {
          return simulation.refuse('needs a kubeconfig')
        },
      },
      apply: (manifests) => applyWith(applier, manifests),
      close: () => Promise.resolve(),
    })
  }

  createProcess(options: ProcessOptions): Promise<SimulatedProcess> {
    const process = new SimulatedProcess({
      ...options,
      identity: `process-${++this.#starts}`,
      network: this.network,
      send: this.server.send,
      server: this.#address,
      election: this.#hasElection ? { shards: this.#shards } : undefined,
      mayFail: () => this.mayFail,
    })
    this.processes.set(options.replica, process)
    return Promise.resolve(process)
  }

  advance(duration: Duration): Promise<void> {
    const { time } = this.simulation
    time.skip(toMs(duration))
    return new Promise((resolve) => time.work(0, resolve))
  }

  /** A namespace refuses pods until it has this ServiceAccount, which would be an unplanned fault. */
  async onNamespace(namespace: string): Promise<void> {
    await this.admin
      .create(ServiceAccount, { metadata: { namespace, name: 'default' } })
      .catch(ignoreReasons('AlreadyExists', 'Forbidden', 'NotFound'))
  }

  touch(request: ProxiedRequest): Promise<void> {
    return touch(this.admin, this.objects, request)
  }

  simulate(planned: PlannedFault, replica: number): Fault {
    return simulatedFault(this, planned, replica)
  }

  trace(): number {
    return this.network.trace
  }

  hasWaitedForIo(): boolean {
    return this.simulation.hasWaitedForIo
  }

  get #hasElection(): boolean {
    return this.replicas > 1 || this.#shards > 1
  }

  #clientOn(send: Send, fieldManager: string): ApiClient {
    const world = worldOf(this.simulation, fieldManager, { send, enter: (work) => work() })
    return new ApiClient(new Transport(world, this.#address), { fieldManager })
  }
}

/** It has only the objects that were written since the fork. */
function objectsOf({ store }: ApiServer): ClusterObjects {
  const objects = new Map<string, Stored>()
  store.subscribe(({ type, before, after }) => {
    if (after) objects.set(after.metadata.uid, { kind: type, object: relabelled(after, type) })
    else if (before) objects.delete(before.metadata.uid)
  })
  const watchable = (resource: string): Kind[] =>
    versionsOf(store, resource).filter(({ verbs }) => verbs.includes('watch'))
  return {
    all: () => [...objects.values()],
    watch: ({ group, version, resource: plural }) =>
      Promise.resolve(watchable(resourceName({ group, plural })).find((kind) => kind.version === version)),
    kindOf: (resource) => watchable(resource)[0],
  }
}
