import { messageOf } from '../../../base/usage-error.js'
import type { Send } from '../../../kube/send.js'
import type { Server, World } from '../../../kube/world.js'
import type { Clock } from '../../../observe/clock.js'
import { controllersIn } from '../../../runtime/define/definitions.js'
import type { LeaderElectionOptions } from '../../../runtime/leader/options.js'
import { managerIn } from '../../../runtime/manager/manager.js'
import { checkManagerOptions } from '../../../runtime/manager/options.js'
import type { Manager } from '../../../runtime/manager/types.js'
import { faults, type Fault } from '../../proxy/faults.js'
import { randomUuid } from '../../random.js'
import type { Simulation } from '../../simulation/simulation.js'
import type { ObjectStanding } from '../compare/snapshot.js'
import type { ControllerProcess, ProcessOptions } from '../run/environment.js'
import { managerOptionsOf } from '../run/manager-options.js'
import { Link, type Network, type Upstream } from './link.js'
import { generatedUser, isOfElection, lease } from './template.js'

export interface SimulatedProcessOptions extends ProcessOptions {
  /** No other process of the run has had it. */
  identity: string
  network: Network
  /** An administrator's. */
  send: Send
  server: Server
  election: Pick<LeaderElectionOptions, 'shards'> | undefined
  /** Whether a fault has struck that may end a process. */
  mayFail: () => boolean
}

const shortWaitMs = 1000

/** A manager in a simulation. When it crashes, no response or timer reaches it again, so no `finally` block runs. */
export class SimulatedProcess implements ControllerProcess {
  readonly proxy: Link
  /** It has started, and is not shutting down. */
  isUp = false
  failsNextRead = false
  readonly #manager: Manager
  readonly #options: SimulatedProcessOptions

  constructor(options: SimulatedProcessOptions) {
    const { identity, network, send, server, election, denials, view, skewMs } = options
    const rule: Fault = (request, forward) => {
      if (isOfElection(request)) return forward()
      if (!this.failsNextRead || !['get', 'list'].includes(request.verb))
        return options.rule(request, forward)
      this.failsNextRead = false
      return faults.unavailable()(request, forward)
    }
    const upstream: Upstream = (request, parsed) => {
      const path = (!isOfElection(parsed) && view?.rewritten(request.method, request.path)) || request.path
      return denials.sendAs(generatedUser, parsed, {
        send: (headers) => send({ ...request, path, headers }),
        codeOf: ({ code }) => code,
        textOf: ({ body }) => body,
      })
    }
    this.#options = options
    const link = (this.proxy = new Link(network, rule, upstream))
    const chosen = {
      ...managerOptionsOf(options, () => link.isAlive),
      leaderElection: election && { ...lease, ...election, identity },
    }
    checkManagerOptions(chosen)
    const world = worldOf(network.simulation, identity, link)
    const clock = { ...world.clock, now: () => world.clock.now() + skewMs() }
    this.#manager = managerIn({ ...world, clock }, server, chosen)
    this.#manager.stopped.then(() => this.#exit(), this.#fail)
  }

  get identity(): string {
    return this.#options.identity
  }

  async start(): Promise<void> {
    await this.#manager.start().then(() => (this.isUp = this.proxy.isAlive), this.#fail)
  }

  /** As on SIGTERM. */
  shutDown(): void {
    this.isUp = false
    this.proxy.enter(() => void this.#manager.stop())
  }

  watchedPaths(): string[] {
    return [...this.proxy.watchedPaths]
  }

  isReconciling(): boolean {
    const { queued, running } = this.#manager.activity()
    return queued + running > 0 && !this.proxy.isFrozen
  }

  standings(): ObjectStanding[] {
    return this.proxy.isFrozen ? [] : this.#manager.inspect()
  }

  crash(): void {
    this.isUp = false
    this.proxy.cutOff()
  }

  /** The manager is left to the garbage collector, unless the user's code may hold something outside the simulation. */
  async dispose(): Promise<void> {
    const { definitions, network } = this.#options
    const hasSources = controllersIn(definitions).some(({ options }) => options.sources?.length)
    if (!hasSources && this.#manager.activity().running === 0) return
    void this.#manager.abort()
    await new Promise<void>((resolve) => network.simulation.time.work(1, resolve))
  }

  readonly #fail = (error: unknown): void => {
    if (this.#options.mayFail()) this.#exit(messageOf(error))
    else if (this.proxy.isAlive) this.#options.onError(error)
  }

  /** A kubelet waits before it starts a container again. */
  #exit(why = ''): void {
    const { network, onExit } = this.#options
    this.isUp = false
    const restart = (): void => {
      if (network.isServerAway) network.simulation.time.work(1000, restart)
      else this.proxy.enter(() => onExit(why))
    }
    if (this.proxy.isAlive) network.simulation.time.work(1000, restart)
  }
}

/** `name` gives it random numbers of its own. */
export function worldOf(simulation: Simulation, name: string, link: Pick<Link, 'send' | 'enter'>): World {
  const { time } = simulation
  const random = simulation.randomFor(name)
  const inProcess = (clock: Clock): Clock => ({
    ...clock,
    after: (ms, callback, purpose) => clock.after(ms, () => link.enter(callback), purpose),
    nextTurn: (callback) => void time.work(0, () => link.enter(callback)),
  })
  const connectionClock = inProcess(time.connectionClock)
  const processClock: Clock = {
    ...connectionClock,
    after(ms, callback, purpose) {
      if (ms > shortWaitMs) return connectionClock.after(ms, callback, purpose)
      if (ms > 0) return time.work(ms, () => link.enter(callback))
      // The runtime waits so to hear of the rejections that nothing has handled.
      simulation.afterRejections(callback)
      return () => {}
    },
  }
  const clock = inProcess(time.clockFor('timeout'))
  return { clock, connectionClock, processClock, random, id: () => randomUuid(random), send: link.send }
}
