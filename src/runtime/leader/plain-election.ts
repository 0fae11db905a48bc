import type { Election, ElectionDeps } from './election.js'
import { LeaderElector } from './elector.js'
import type { ElectionSettings } from './options.js'

/** One replica does all the work, until it stops or loses the Lease. The others stand by. */
export class PlainElection implements Election {
  readonly #deps: ElectionDeps
  readonly #elector: LeaderElector

  constructor(settings: ElectionSettings, deps: ElectionDeps) {
    this.#deps = deps
    this.#elector = new LeaderElector(settings, deps)
  }

  get leading(): boolean {
    return this.#elector.leading
  }

  async run(): Promise<void> {
    const { worker, onLeading, draining, log } = this.#deps
    const { lease } = this.#elector
    onLeading(lease.name, false)
    const term = await this.#elector.acquire(draining)
    onLeading(lease.name, true)
    log.info(lease, 'Became the leader')
    await Promise.all([this.#hold(), worker.start([0], term)])
  }

  release(): Promise<void> {
    return this.#elector.release()
  }

  async #hold(): Promise<void> {
    const { onLeading, onLost, halted } = this.#deps
    await this.#elector.hold(halted)
    onLeading(this.#elector.lease.name, false)
    onLost(this.#elector.lease.name)
  }
}
