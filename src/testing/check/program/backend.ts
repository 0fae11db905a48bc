import { availableParallelism } from 'node:os'
import { messageOf } from '../../../base/usage-error.js'
import type { Kind } from '../../../kube/kind.js'
import type { CustomResourceDefinition } from '../../../kube/kinds.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { createAuthority } from '../../certificates.js'
import { removeDirectory, temporaryDirectory } from '../../temporary-directory.js'
import { RealCluster } from '../real/cluster.js'
import type { Backend, RunRequest, Settle } from '../run/backend.js'
import type { Run } from '../run/run.js'
import type { Scenario } from '../scenario/scenario.js'
import { Lane, type Shared } from './lane.js'
import { Owners } from './owners.js'
import { Pool } from './pool.js'
import { buildManager, furnishing } from './project-command.js'
import { SecretValues } from '../run/secret-values.js'

// A run mostly waits.
const lanesForEachCore = 4
const mostLanes = 16
const bytesOfLane = 768 * 2 ** 20

/**
 * Runs a program in several lanes at once. Each has a network of its own, so its fixed ports are free, and the lanes
 * cannot meet in a service outside. A program that turns out to call such a service gets the machine's network.
 */
export class ProgramBackend implements Backend {
  readonly isSimulated = false
  readonly #shared: Shared
  readonly #notes = new Set<string>()
  readonly #size: number
  #wantsOwnNetwork: boolean
  #pool: Pool<Lane> | undefined
  #built: Promise<void> = Promise.resolve()

  private constructor(
    private readonly scenario: Scenario,
    private readonly kubeconfig: string | undefined,
  ) {
    const { exec = '', project, concurrency, hasFunctions, replay } = scenario
    const authority = createAuthority()
    const command = {
      line: exec,
      cwd: project?.main ? project.folder : '.',
      programs: project?.main && temporaryDirectory('evenkeel-build-'),
      namespace: project?.manager.namespace ?? 'default',
      furnish: project && furnishing(project, authority),
    }
    const turnsToStart = new Pool<object>(
      {},
      { size: availableParallelism(), atOnce: 1, make: () => Promise.resolve({}) },
    )
    this.#shared = {
      scenario,
      command,
      authority,
      turnsToStart,
      secrets: new SecretValues(),
      owners: new Owners(),
    }
    // The user's functions may call the program, or share a fake with it.
    this.#wantsOwnNetwork = concurrency === undefined ? !hasFunctions : concurrency > 1
    const mayBeParallel = this.#wantsOwnNetwork && kubeconfig === undefined && !replay
    this.#size = mayBeParallel ? (concurrency ?? lanesForThisMachine()) : 1
  }

  /** With no kubeconfig, it starts private clusters. */
  static async open(
    scenario: Scenario,
    kubeconfig: string | undefined,
    onProgress: (message: string) => void,
  ): Promise<ProgramBackend> {
    const backend = new ProgramBackend(scenario, kubeconfig)
    try {
      await backend.#start(onProgress)
      return backend
    } catch (error) {
      await backend.close()
      throw error
    }
  }

  withRun<T>(request: RunRequest, body: (run: Run, settle: Settle) => Promise<T>): Promise<T> {
    // What differs from cluster to cluster must differ between the undisturbed runs too.
    const avoided = request.undisturbed === 2 ? this.#lanes.all[0] : undefined
    return this.#lanes
      .borrow(async (lane) => {
        if (lane.launcher.hasOwnNetwork && !this.#wantsOwnNetwork) await this.#moveOut(lane)
        if (avoided && lane !== avoided) await lane.overtake(avoided)
        return this.#unlessItCallsOut(lane, () => lane.withRun(request, body))
      }, avoided)
      .then((ended) => (ended ? ended.value : this.withRun(request, body)))
  }

  runsAtOnce(): number {
    return this.#wantsOwnNetwork ? this.#size : this.#sizeInOneNetwork
  }

  notes(): string[] {
    return [...this.#notes]
  }

  definitions(): Promise<Definition[]> {
    return Promise.resolve([])
  }

  crdOf(kind: Kind): Promise<CustomResourceDefinition | undefined> {
    return this.#lanes.all[0]?.cluster.crdOf(kind) ?? Promise.resolve(undefined)
  }

  async close(): Promise<void> {
    const lanes = (await this.#pool?.drain()) ?? []
    const closing = lanes.map(({ cluster }) => cluster.close())
    await Promise.allSettled([...closing, this.#built])
    if (this.#shared.command.programs) removeDirectory(this.#shared.command.programs)
    await Promise.all(closing)
  }

  get #lanes(): Pool<Lane> {
    if (!this.#pool) throw new Error('The backend has not been opened')
    return this.#pool
  }

  /** Only the user can know that copies of the program do not get in each other's way there. */
  get #sizeInOneNetwork(): number {
    return this.scenario.concurrency === undefined ? 1 : this.#size
  }

  async #start(onProgress: (message: string) => void): Promise<void> {
    const { project, isNarrowed } = this.scenario
    const { programs } = this.#shared.command
    if (project && programs) {
      onProgress('Building the manager…')
      this.#built = buildManager(project, programs)
      // The first lane gets its error.
      this.#built.catch(() => {})
    }
    const first = await this.#openLane(onProgress)
    this.#pool = new Pool(first, {
      size: this.runsAtOnce(),
      atOnce: availableParallelism(),
      make: () => this.#openLane(() => {}),
      onFailure: (error) =>
        this.#notes.add(
          `Fewer runs were concurrent, since one more copy could not start: ${messageOf(error).split('\n')[0]}`,
        ),
    })
    this.#pool.reserve(isNarrowed ? 2 : Infinity)
  }

  #openLane(onProgress: (message: string) => void): Promise<Lane> {
    return RealCluster.open(this.scenario, { kubeconfig: this.kubeconfig, onProgress }, async (cluster) => {
      const lane = await Lane.open(this.#shared, cluster, { ownNetwork: this.#wantsOwnNetwork })
      if (this.#wantsOwnNetwork && !lane.launcher.hasOwnNetwork)
        this.#shareNetwork(`this machine gives the program no network of its own (${lane.launcher.obstacle})`)
      await this.#built
      if (!(await this.#unlessItCallsOut(lane, () => lane.tryOut()))) await this.#moveOut(lane)
      return lane
    })
  }

  /** If the program has missed the machine's network, whatever came of the work means nothing. */
  async #unlessItCallsOut<T>(lane: Lane, work: () => Promise<T>): Promise<{ value: T } | undefined> {
    const working = work()
    await working.catch(() => {})
    if (!(await lane.launcher.hasCalledOut())) return { value: await working }
    this.#shareNetwork('the program calls something outside the cluster')
    return undefined
  }

  #shareNetwork(reason: string): void {
    this.#wantsOwnNetwork = false
    this.#pool?.limit(this.#sizeInOneNetwork)
    if (this.#sizeInOneNetwork < this.#size)
      this.#notes.add(
        `The runs took turns, since ${reason}. If several copies of it can run here side by side, set the concurrency.`,
      )
  }

  async #moveOut(lane: Lane): Promise<void> {
    await lane.launcher.moveIn({ ownNetwork: false })
    await lane.tryOut()
  }
}

function lanesForThisMachine(): number {
  const bytes = process.availableMemory()
  return Math.max(
    1,
    Math.min(lanesForEachCore * availableParallelism(), mostLanes, Math.floor(bytes / bytesOfLane) - 1),
  )
}
