import { Lease } from '../../kube/kinds.js'
import { endsWithin, sleep } from '../../observe/clock.js'
import type { Election, ElectionDeps } from './election.js'
import { LeaderElector, type HowLost } from './elector.js'
import { Members } from './members.js'
import type { ElectionSettings } from './options.js'
import { Shard } from './shard.js'

const releaseWaitMs = 2000

/** The replicas hold the main Lease together, and take equal shares of the shards, each of which has a Lease. */
export class ShardedElection implements Election {
  readonly #settings: ElectionSettings
  readonly #deps: ElectionDeps
  readonly #members: Members
  readonly #main: LeaderElector
  readonly #shards: readonly Shard[]
  /** A term lasts from joining the members until one of our Leases runs out, or the replica halts. */
  #term = new AbortController()
  #steppingDown: Promise<void> | undefined
  #rest = new AbortController()

  constructor(settings: ElectionSettings, deps: ElectionDeps) {
    this.#settings = settings
    this.#deps = deps
    this.#members = new Members(settings, deps, deps.clock)
    this.#main = new LeaderElector(settings, deps, this.#members)
    const hooks = { onLost: this.#onLost, onChange: this.#wake }
    this.#shards = Array.from(
      { length: settings.shards },
      (_, index) => new Shard(index, settings, deps, hooks),
    )
    deps.draining.addEventListener('abort', this.#wake)
    deps.halted.addEventListener('abort', () => this.#term.abort())
  }

  get leading(): boolean {
    return !this.#term.signal.aborted && this.#main.leading && this.#shards.every(({ isSafe }) => isSafe)
  }

  async run(): Promise<void> {
    const { draining, onLeading } = this.#deps
    onLeading(this.#main.lease.name, false)
    this.#inBackground(this.#watchLeases())
    while (!draining.aborted) {
      await this.#main.acquire(draining)
      draining.throwIfAborted()
      await this.#serveTerm((this.#term = new AbortController()).signal)
      await this.#steppingDown
    }
  }

  standBy(isUnable: boolean): void {
    const isStandby = isUnable || this.#deps.draining.aborted
    if (isStandby === this.#members.isStandby) return
    this.#members.isStandby = isStandby
    if (!this.#deps.draining.aborted)
      this.#deps.log[isUnable ? 'warn' : 'info'](
        this.#main.lease,
        isUnable ? 'Giving up all shards, since no objects can be listed' : 'Taking shards again',
      )
    this.#main.renewNow()
    this.#wake()
  }

  /** The replica stays a member meanwhile, which keeps out those that would split the objects in another way. */
  async drain(): Promise<void> {
    const handOvers = this.#shards.map((shard) => shard.giveUp(this.#term.signal))
    this.standBy(true)
    // The shutdown itself waits for reconciles, but not for one that is past its deadline and may never end.
    await endsWithin(this.#deps.clock, releaseWaitMs, Promise.all(handOvers), this.#deps.halted)
  }

  async release(): Promise<void> {
    await Promise.all(this.#shards.map(({ elector }) => elector.release()))
    await this.#main.release()
  }

  async #serveTerm(term: AbortSignal): Promise<void> {
    const { draining, clock, log } = this.#deps
    const { lease } = this.#main
    log.info({ ...lease, shards: this.#shards.length }, 'Joined the replicas that share the shards')
    for (const shard of this.#shards) shard.showLeading(false)
    void this.#main.hold(term).then(
      (how) => term.aborted || this.#onLost(lease.name, how),
      () => {},
    )
    const over = AbortSignal.any([term, draining])
    while (!over.aborted) {
      this.#rest = new AbortController()
      await this.#rebalance(term, over)
      const expiries = this.#shards.map(({ elector }) => elector.takenForMs || Infinity)
      const waitMs = Math.min(this.#settings.retryMs, ...expiries)
      await sleep(clock, waitMs, { signal: this.#rest.signal }).catch(() => {})
    }
  }

  /** Tells of a release or a new member at once, and times each holder's silence before we want its shard. */
  async #watchLeases(): Promise<void> {
    const { client, halted: signal } = this.#deps
    const electors = [this.#main, ...this.#shards.map(({ elector }) => elector)]
    for await (const event of client.watch(Lease, { namespace: this.#main.lease.namespace, signal })) {
      if (!('object' in event) || event.type === 'DELETED') continue
      electors.find(({ lease }) => lease.name === event.object.metadata.name)?.observe(event.object)
      if (this.#spare().length > 0 || this.#wanted().length > 0) this.#wake()
    }
  }

  /** Moves towards this replica's share. */
  async #rebalance(term: AbortSignal, over: AbortSignal): Promise<void> {
    for (const shard of this.#spare()) this.#inBackground(shard.giveUp(term))
    const wanted = this.#wanted()
    await Promise.allSettled(wanted.map(({ elector }) => elector.tryToAcquire(over)))
    const won = wanted.filter(({ elector }) => elector.leading)
    if (over.aborted || won.length === 0) return
    for (const shard of won) shard.keep(term)
    const indexes = won.map(({ index }) => index)
    this.#inBackground(this.#deps.worker.start(indexes, { isFirst: false }))
  }

  /** How many shards this replica holds beyond its share. While it can work, it keeps at least one. */
  #surplus(): number {
    const held = this.#shards.filter(({ isHeld }) => isHeld).length
    return this.#members.isStandby ? held : held - Math.max(this.#members.share ?? held, Math.min(held, 1))
  }

  /** The shards to give up. The first is not among them, so that what runs only there stays where it is. */
  #spare(): Shard[] {
    const movable = this.#shards.filter(
      ({ index, isHeld, isBusy }) => isHeld && !isBusy && (index > 0 || this.#members.isStandby),
    )
    return movable.reverse().slice(0, Math.max(0, this.#surplus()))
  }

  /** The shards that look free, as many as this replica lacks. After an outage it takes its own again. */
  #wanted(): Shard[] {
    const free = this.#shards
      .filter(({ looksFree }) => looksFree)
      .sort((a, b) => Number(b.elector.mayHold) - Number(a.elector.mayHold))
    return this.leading ? free.slice(0, Math.max(0, -this.#surplus())) : []
  }

  /** No replica is a standby here, so if an outage ended them all, nothing would serve the webhooks after it. */
  readonly #onLost = (lease: string, how: HowLost): void => {
    this.#term.abort()
    this.#wake()
    for (const shard of this.#shards) shard.showLeading(false)
    if (how === 'taken' || this.#deps.draining.aborted) this.#deps.onLost(lease)
    else this.#inBackground((this.#steppingDown = this.#stepDown(lease)))
  }

  /** Ends all work, and then knows as little as a new replica does. */
  async #stepDown(lease: string): Promise<void> {
    const { worker, onLost, halted, clock, log } = this.#deps
    const { leaseMs, deadlineMs } = this.#settings
    log.warn(
      { ...this.#main.lease, name: lease },
      'Could not renew a lease in time, so all shards are given up',
    )
    // Once the Lease has expired, another replica may begin on the same objects.
    if (!(await endsWithin(clock, leaseMs - deadlineMs, worker.interrupt(), halted))) return onLost(lease)
    await Promise.all(this.#shards.map((shard) => shard.forget()))
    this.#main.forget()
  }

  readonly #wake = (): void => this.#rest.abort()

  #inBackground(task: Promise<void>): void {
    task.catch(this.#deps.onFailure)
  }
}
