import { endsWithin } from '../../observe/clock.js'
import type { ElectionDeps } from './election.js'
import { LeaderElector, type HowLost } from './elector.js'
import type { ElectionSettings } from './options.js'
import { shardLeaseName } from './shard-names.js'

// A shard does no work while it waits for its reconciles, so the wait is short. It doubles after each that was in vain,
// or a shard whose reconciles are all slow would never move.
const firstWaitMs = 5000
const longestWaitMs = 60_000

export interface ShardHooks {
  onLost(lease: string, how: HowLost): void
  /** It may be worth giving up now. */
  onChange(): void
}

/** This replica's hold on one shard: from taking its Lease to releasing it. */
export class Shard {
  readonly index: number
  readonly elector: LeaderElector
  readonly #mainLease: string
  readonly #deps: ElectionDeps
  readonly #hooks: ShardHooks
  #state: 'elsewhere' | 'held' | 'draining' | 'releasing' = 'elsewhere'
  #waitMs = firstWaitMs
  #isBusy = false
  #renewing = new AbortController()
  #renewals: Promise<unknown> | undefined
  #handOver: Promise<void> | undefined

  constructor(index: number, settings: ElectionSettings, deps: ElectionDeps, hooks: ShardHooks) {
    const lease = { ...settings.lease, name: shardLeaseName(settings.lease.name, index) }
    this.index = index
    this.elector = new LeaderElector({ ...settings, lease }, deps)
    this.#mainLease = settings.lease.name
    this.#deps = deps
    this.#hooks = hooks
  }

  get isHeld(): boolean {
    return this.#state === 'held'
  }

  get looksFree(): boolean {
    return this.#state === 'elsewhere' && this.elector.takenForMs === 0
  }

  /** Whether a reconcile that outlasted a hand-over still runs in it. */
  get isBusy(): boolean {
    return this.#isBusy
  }

  /** Whether its Lease covers whatever this replica may write for it. */
  get isSafe(): boolean {
    return this.elector.leading || this.#state === 'elsewhere' || this.#state === 'releasing'
  }

  /** Renews a Lease that has just been won, until the shard is given up or `term` aborts. */
  keep(term: AbortSignal): void {
    const { lease } = this.elector
    this.#state = 'held'
    this.#waitMs = firstWaitMs
    this.#renewing = new AbortController()
    this.#renewals = this.elector.hold(AbortSignal.any([term, this.#renewing.signal])).then(
      (how) => term.aborted || this.#hooks.onLost(lease.name, how),
      () => {},
    )
    this.showLeading(true)
    this.#deps.log.info(lease, 'Took a shard')
  }

  /** Resolves when the shard has been released, or has gone back to work since one of its reconciles goes on. */
  async giveUp(term: AbortSignal): Promise<void> {
    if (this.isHeld) this.#handOver = this.#drain(term)
    await this.#handOver
  }

  /** For a term that has ended. A release may be under way, and must not meet the next claim. */
  async forget(): Promise<void> {
    await this.#handOver
    this.#state = 'elsewhere'
    this.elector.forget()
  }

  /** The holder of the first shard counts as the leader. */
  showLeading(leading: boolean): void {
    this.#deps.onLeading(this.elector.lease.name, leading)
    if (this.index === 0) this.#deps.onLeading(this.#mainLease, leading)
  }

  async #drain(term: AbortSignal): Promise<void> {
    const { worker, clock, draining } = this.#deps
    this.#state = 'draining'
    const stopped = worker.stop(this.index)
    const isIdle = await endsWithin(clock, this.#waitMs, stopped, term)
    if (!isIdle && !term.aborted && !draining.aborted) return this.#goBackToWork(stopped)
    // In a shutdown there is no work to go back to.
    while (!term.aborted && !(await endsWithin(clock, longestWaitMs, stopped, term)));
    if (term.aborted) return
    this.#state = 'releasing'
    this.#renewing.abort()
    await this.#renewals
    this.showLeading(false)
    await this.elector.release()
    this.#state = 'elsewhere'
  }

  /** Code cannot be stopped, so to release the shard would let two replicas work on one object. */
  #goBackToWork(stopped: Promise<void>): void {
    const { worker, onFailure, log } = this.#deps
    log.warn(this.elector.lease, 'Keeping a shard, since one of its reconciles has not ended')
    this.#state = 'held'
    this.#isBusy = true
    this.#waitMs = Math.min(2 * this.#waitMs, longestWaitMs)
    worker.start([this.index], { isFirst: false }).catch(onFailure)
    this.#hooks.onChange()
    void stopped.then(() => {
      this.#isBusy = false
      this.#hooks.onChange()
    })
  }
}
