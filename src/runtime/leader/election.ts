import { Lease } from '../../kube/kinds.js'
import { sleep } from '../../observe/clock.js'
import { LeaderElector, type ElectorDeps } from './elector.js'
import { Members } from './members.js'
import type { ElectionSettings } from './options.js'
import { shardLeaseName, type ShardedWork } from './shard-names.js'

/** What a replica does with the shards that it wins. */
export interface ShardWorker {
  /** `isFirst` says that no one can have worked on them before, since this replica made the only Lease. */
  start(shards: readonly number[], term: { isFirst: boolean }): Promise<void>
  /** Resolves when nothing more will be written for the shard. The replica keeps at least one other. */
  stop(shard: number): Promise<void>
}

export interface ElectionDeps extends ElectorDeps, ShardedWork {
  worker: ShardWorker
  onLeading: (lease: string, leading: boolean) => void
  /** A Lease that this replica needs has run out, or has gone to another. */
  onLost: (lease: string) => void
  onFailure: (error: Error) => void
  /** From here on, no shard is taken. */
  draining: AbortSignal
  /** From here on, no Lease is renewed. */
  halted: AbortSignal
}

interface Shard {
  readonly index: number
  readonly elector: LeaderElector
  state: 'elsewhere' | 'held' | 'draining' | 'releasing'
  stopRenewing?: () => Promise<void>
}

/**
 * Decides which shards this replica works on. Each shard has a Lease. With one shard that is the main Lease, which is
 * plain leader election. With more, the replicas hold the main Lease together, and take equal shares of the others.
 */
export class Election {
  readonly settings: ElectionSettings
  readonly #deps: ElectionDeps
  readonly #members: Members | undefined
  readonly #main: LeaderElector
  readonly #shards: readonly Shard[]
  #rest = new AbortController()

  constructor(settings: ElectionSettings, deps: ElectionDeps) {
    const { lease, shards } = (this.settings = settings)
    this.#deps = deps
    this.#members = shards > 1 ? new Members(settings, deps, deps.clock) : undefined
    this.#main = new LeaderElector(settings, deps, this.#members)
    this.#shards = Array.from({ length: shards }, (_, index) => {
      const own = { ...settings, lease: { ...lease, name: shardLeaseName(lease.name, index) } }
      return { index, elector: shards > 1 ? new LeaderElector(own, deps) : this.#main, state: 'elsewhere' }
    })
  }

  /** Whether every Lease that this replica works under is certain to be its own still. */
  get leading(): boolean {
    const isSafe = ({ state, elector }: Shard): boolean =>
      elector.leading || state === 'elsewhere' || state === 'releasing'
    return this.#main.leading && this.#shards.every(isSafe)
  }

  start(): void {
    this.#inBackground(this.#run())
  }

  /** Call it only when nothing more will be written. The main Lease goes last, so that the others find the shards free. */
  async release(): Promise<void> {
    if (this.#members) await Promise.all(this.#shards.map(({ elector }) => elector.release()))
    await this.#main.release()
  }

  async #run(): Promise<void> {
    const { draining, halted, onLeading, log } = this.#deps
    onLeading(this.#main.lease.name, false)
    if (this.#members) this.#inBackground(this.#watchLeases())
    const term = await this.#main.acquire(draining)
    if (!this.#members) return this.#begin(this.#shards, term)

    log.info(
      { ...this.#main.lease, shards: this.#shards.length },
      'Joined the replicas that share the shards',
    )
    for (const { elector } of this.#shards) onLeading(elector.lease.name, false)
    this.#inBackground(this.#hold(this.#main, halted))
    draining.addEventListener('abort', () => this.#rest.abort())
    while (!draining.aborted) {
      this.#rest = new AbortController()
      const waitMs = await this.#rebalance()
      await sleep(this.#deps.clock, waitMs, { signal: this.#rest.signal }).catch(() => {})
    }
  }

  /** Tells of a release or a new member at once, and times each holder's silence before we want its shard. */
  async #watchLeases(): Promise<void> {
    const { client, halted: signal } = this.#deps
    const electors = [this.#main, ...this.#shards.map(({ elector }) => elector)]
    for await (const event of client.watch(Lease, { namespace: this.#main.lease.namespace, signal })) {
      if (!('object' in event) || event.type === 'DELETED') continue
      electors.find(({ lease }) => lease.name === event.object.metadata.name)?.observe(event.object)
      if (this.#surplus() > 0 || this.#wanted().length > 0) this.#rest.abort()
    }
  }

  /** Moves towards this replica's share, and resolves to the time until it is worth looking again. */
  async #rebalance(): Promise<number> {
    const held = this.#held()
    // The first shard is the last to go, so the controllers that run only there never move between live replicas.
    for (const shard of held.slice(held.length - this.#surplus())) this.#inBackground(this.#giveUp(shard))
    const wanted = this.#wanted()
    await Promise.all(wanted.map(({ elector }) => elector.tryToAcquire(this.#deps.draining)))
    this.#begin(wanted.filter(({ elector }) => elector.leading))
    const expiries = this.#shards.map(({ elector }) => elector.takenForMs || Infinity)
    return Math.min(this.settings.retryMs, ...expiries)
  }

  #held(): Shard[] {
    return this.#shards.filter(({ state }) => state === 'held')
  }

  /** How many shards this replica holds beyond its share. Once it works, it keeps at least one. */
  #surplus(): number {
    const held = this.#held().length
    return held - Math.max(this.#members?.share ?? held, Math.min(held, 1))
  }

  /** The shards that look free, as many as this replica lacks. */
  #wanted(): Shard[] {
    const free = this.#shards.filter(
      ({ state, elector }) => state === 'elsewhere' && elector.takenForMs === 0,
    )
    return this.leading ? free.slice(0, Math.max(0, -this.#surplus())) : []
  }

  #begin(shards: readonly Shard[], term = { isFirst: false }): void {
    for (const shard of shards) this.#keep(shard)
    if (shards.length > 0)
      this.#inBackground(
        this.#deps.worker.start(
          shards.map(({ index }) => index),
          term,
        ),
      )
  }

  #keep(shard: Shard): void {
    const { halted, log } = this.#deps
    const released = new AbortController()
    const holding = this.#hold(shard.elector, AbortSignal.any([halted, released.signal])).catch(() => {})
    shard.state = 'held'
    shard.stopRenewing = () => (released.abort(), holding)
    this.#showLeading(shard, true)
    log.info(shard.elector.lease, this.#members ? 'Took a shard' : 'Became the leader')
  }

  async #giveUp(shard: Shard): Promise<void> {
    shard.state = 'draining'
    await this.#deps.worker.stop(shard.index)
    if (this.#deps.draining.aborted) return
    shard.state = 'releasing'
    await shard.stopRenewing?.()
    this.#showLeading(shard, false)
    await shard.elector.release()
    shard.state = 'elsewhere'
  }

  /** Rejects when the signal aborts. */
  async #hold(elector: LeaderElector, signal: AbortSignal): Promise<void> {
    await elector.hold(signal)
    for (const shard of this.#shards) this.#showLeading(shard, false)
    this.#deps.onLost(elector.lease.name)
  }

  /** The holder of the first shard counts as the leader. */
  #showLeading({ index, elector }: Shard, leading: boolean): void {
    this.#deps.onLeading(elector.lease.name, leading)
    if (index === 0) this.#deps.onLeading(this.#main.lease.name, leading)
  }

  #inBackground(task: Promise<void>): void {
    task.catch((error: Error) => {
      // Shutdown ends each wait with an error of its own.
      if (!this.#deps.draining.aborted) this.#deps.onFailure(error)
    })
  }
}
