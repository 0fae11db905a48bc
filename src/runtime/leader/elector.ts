import { messageOf } from '../../base/usage-error.js'
import { hasReason } from '../../failure/api-error.js'
import { isConflict } from '../../failure/classify.js'
import { withConflictRetry } from '../../failure/conflict-retry.js'
import type { CallOptions, Client } from '../../kube/client-types.js'
import { equal } from '../../kube/json.js'
import { Lease } from '../../kube/kinds.js'
import { isNewer } from '../../kube/resource-version.js'
import { microTime } from '../../kube/time.js'
import { sleep, type Clock, type Random } from '../../observe/clock.js'
import type { Logger } from '../../observe/logger.js'
import type { Members } from './members.js'
import type { ElectionSettings } from './options.js'
import { describeWork, isHolderOfShards, type ShardedWork } from './shard-names.js'

export interface ElectorDeps extends ShardedWork {
  client: Client
  clock: Clock
  random: Random
  log: Logger
}

/** A Lease is `taken` if it had another holder before our time was up. */
export type HowLost = 'expired' | 'taken'

/** One replica's part in an election on one Lease: `acquire`, `hold`, `release`. */
export class LeaderElector {
  readonly lease: ElectionSettings['lease']
  readonly #settings: ElectionSettings
  readonly #deps: ElectorDeps
  readonly #members: Members | undefined
  /** The `holderIdentity` that we write. */
  readonly #holder: string
  /** The last record that we saw, and until when it keeps us out. */
  #seen: { stored?: Lease; takenUntil: number } = { takenUntil: -Infinity }
  /** A write may have landed since the last record that we saw. */
  #uncertain = false
  #mayHold = false
  #hasFoundLease = false
  #validUntil = -Infinity
  #wasTaken = false
  #untilRenewal = new AbortController()

  /** With `members`, the replicas hold the Lease together. Each renews it, and leads by its own renewals. */
  constructor(settings: ElectionSettings, deps: ElectorDeps, members?: Members) {
    this.lease = settings.lease
    this.#settings = settings
    this.#deps = deps
    this.#members = members
    this.#holder = members?.holder ?? settings.identity
  }

  /** Read just before each write. It needs no timer, so it is right even straight after the process was frozen. */
  get leading(): boolean {
    return this.#deps.clock.monotonic() < this.#validUntil
  }

  /** Whether this replica has claimed the Lease, and not released it. */
  get mayHold(): boolean {
    return this.#mayHold
  }

  /** How long another holder keeps us out, as far as we have seen. */
  get takenForMs(): number {
    return Math.max(0, this.#seen.takenUntil - this.#deps.clock.monotonic())
  }

  /** Resolves once this replica leads. It is the first holder if its first try found no Lease, and made one. */
  async acquire(signal: AbortSignal): Promise<{ isFirst: boolean }> {
    const { clock, random, log } = this.#deps
    const { identity, retryMs } = this.#settings
    log.info({ ...this.lease, identity }, 'Waiting for the lease')
    const acquired = new AbortController()
    let pollWait = new AbortController()
    void this.#watchForRelease(AbortSignal.any([signal, acquired.signal]), () => pollWait.abort())
    let lastHolder: string | undefined
    let hasWaited = false
    while (!(await this.tryToAcquire(signal))) {
      hasWaited = true
      const holder = this.#seen.stored?.spec?.holderIdentity
      if (holder !== lastHolder) this.#reportDisagreement(holder)
      lastHolder = holder
      const waitMs = Math.min(retryMs * (1 - random() / 4), this.takenForMs || Infinity)
      await sleep(clock, waitMs, { signal: pollWait.signal }).catch(() => {})
      signal.throwIfAborted()
      pollWait = new AbortController()
    }
    acquired.abort()
    return { isFirst: !hasWaited && !this.#hasFoundLease }
  }

  /** Takes the Lease if it is free, and resolves to whether this replica leads. */
  async tryToAcquire(signal: AbortSignal): Promise<boolean> {
    await this.#withFreshRecord(
      () => this.#callOptions(signal),
      async (stored) => {
        if (stored) this.#hasFoundLease = true
        if (this.takenForMs === 0) this.#validUntil = await this.#claim(stored, signal)
      },
    ).catch((error: unknown) => this.#report(error, signal))
    return this.leading
  }

  /** Renews until the lease is lost. It rejects when the signal aborts. */
  async hold(signal: AbortSignal): Promise<HowLost> {
    const { clock } = this.#deps
    signal.throwIfAborted()
    signal.addEventListener('abort', () => this.renewNow())
    this.#untilRenewal = new AbortController()
    while (this.leading) {
      const waitMs = Math.min(this.#settings.retryMs, this.#validUntil - clock.monotonic())
      await sleep(clock, waitMs, { signal: this.#untilRenewal.signal }).catch(() => {})
      signal.throwIfAborted()
      this.#untilRenewal = new AbortController()
      await this.#renew(signal).catch((error: unknown) => this.#report(error, signal))
    }
    return this.#wasTaken ? 'taken' : 'expired'
  }

  /** Ends the wait in `hold`. */
  renewNow(): void {
    this.#untilRenewal.abort()
  }

  /** Stops leading, and times other holders afresh. They may have been kept from renewing by what kept us. */
  forget(): void {
    this.#validUntil = -Infinity
    this.#wasTaken = false
    this.#seen = { takenUntil: -Infinity }
    this.#members?.forget()
  }

  /** Lets a standby take over at once. Call it only when nothing more will be written. */
  async release(): Promise<void> {
    const { client, log } = this.#deps
    this.#validUntil = -Infinity
    if (!this.#mayHold) return
    const options = { timeout: this.#settings.retryMs }
    const vacate = async (stored: Lease | undefined): Promise<void> => {
      if (stored?.spec?.holderIdentity !== this.#holder) return
      const { metadata = stored.metadata, othersRemain = false } = this.#members?.withoutUs(stored) ?? {}
      const spec = othersRemain
        ? stored.spec
        : { ...stored.spec, holderIdentity: '', leaseDurationSeconds: 1 }
      this.#see(await client.update(Lease, { ...stored, metadata, spec }, options))
      this.#mayHold = false
      log.info(this.lease, othersRemain ? 'Left the replicas that share the shards' : 'Released the lease')
    }
    await this.#withFreshRecord(() => options, vacate).catch((error: unknown) =>
      log.warn({ error: messageOf(error) }, 'Could not release the lease, so it will expire instead'),
    )
  }

  /** Takes a record that may be older than the last one, since a watch and a request can overtake each other. */
  observe(stored: Lease): void {
    const known = this.#seen.stored?.metadata.resourceVersion
    if (!known || isNewer(stored.metadata.resourceVersion, known)) this.#see(stored)
  }

  /** This only brings the next read forward, so the election still works where the watch is forbidden. */
  async #watchForRelease(signal: AbortSignal, wake: () => void): Promise<void> {
    const { namespace, name } = this.lease
    const options = { namespace, fieldSelector: `metadata.name=${name}`, signal }
    for await (const event of this.#deps.client.watch(Lease, options)) {
      if ('object' in event && ['', this.#members?.holder].includes(event.object.spec?.holderIdentity ?? ''))
        wake()
    }
    wake()
  }

  /** Expiry runs on our own clock from when we saw the record change, so clocks need not agree. */
  #see(stored: Lease): void {
    const { holderIdentity, leaseDurationSeconds = 0 } = stored.spec ?? {}
    if (!equal(stored.spec, this.#seen.stored?.spec)) {
      const anothers = holderIdentity && holderIdentity !== this.#holder
      this.#seen.takenUntil = anothers
        ? this.#deps.clock.monotonic() + leaseDurationSeconds * 1000
        : -Infinity
    }
    this.#seen.stored = stored
    this.#members?.observe(stored)
  }

  /** Another member's renewal can land between the read and the write, and so can one of ours that was cut short. */
  #withFreshRecord(
    options: () => CallOptions,
    write: (stored: Lease | undefined) => Promise<void>,
  ): Promise<void> {
    const { client, clock, random } = this.#deps
    const readAndWrite = async (): Promise<void> => {
      const before = this.#seen.stored
      const stored = await client.get(Lease, this.lease, options())
      // A deleted Lease changes nothing, because its holder works on until it notices.
      if (stored && this.#seen.stored === before) this.#see(stored)
      else if (stored) this.observe(stored)
      await write(stored)
    }
    return withConflictRetry(readAndWrite, { baseMs: 0, clock, random })
  }

  async #renew(signal: AbortSignal): Promise<void> {
    const extend = async (stored: Lease | undefined): Promise<void> => {
      // Even a vacant Lease is lost: another replica may have led in between.
      this.#wasTaken ||= this.leading && stored !== undefined && stored.spec?.holderIdentity !== this.#holder
      if (this.#wasTaken) this.#validUntil = -Infinity
      if (!this.leading) return
      const validUntil = await this.#claim(stored, signal)
      if (this.leading) this.#validUntil = validUntil
    }
    // Usually the last record that we saw is the newest, and one request will do. If not, the read finds out why.
    if (!this.#uncertain) await extend(this.#seen.stored).catch(() => {})
    if (this.#uncertain && this.leading) await this.#withFreshRecord(() => this.#callOptions(signal), extend)
  }

  /** Resolves to the time until which the claim lets us lead. */
  async #claim(stored: Lease | undefined, signal: AbortSignal): Promise<number> {
    const { client, clock } = this.#deps
    const { leaseMs, deadlineMs } = this.#settings
    const { holderIdentity, acquireTime, leaseDurationSeconds = 0, leaseTransitions = 0 } = stored?.spec ?? {}
    const renewing = holderIdentity === this.#holder
    const now = microTime(clock.now())
    const spec = {
      holderIdentity: this.#holder,
      // Another member may count on a longer duration than ours.
      leaseDurationSeconds: Math.max(
        Math.ceil(leaseMs / 1000),
        renewing && this.#members ? leaseDurationSeconds : 0,
      ),
      acquireTime: renewing ? acquireTime : now,
      renewTime: now,
      leaseTransitions: renewing || !stored ? leaseTransitions : leaseTransitions + 1,
    }
    const marks = this.#members?.withUs(stored, now)
    const annotations = {
      ...(marks ?? stored?.metadata)?.annotations,
      ...describeWork(this.#deps, this.#settings.shards),
    }
    const options = this.#callOptions(signal)
    // Other replicas time the lease from when they see this write, which is never before it was sent.
    const sentAt = clock.monotonic()
    this.#mayHold = this.#uncertain = true
    this.#see(
      await (stored
        ? client.update(
            Lease,
            { ...stored, metadata: { ...stored.metadata, ...marks, annotations }, spec },
            options,
          )
        : client.create(Lease, { metadata: { ...this.lease, ...marks, annotations }, spec }, options)),
    )
    this.#uncertain = false
    return sentAt + deadlineMs
  }

  /** Request timeouts that leave time for a second request if one hangs, and never pass the renew deadline. */
  #callOptions(signal: AbortSignal): CallOptions {
    const left = this.leading ? this.#validUntil - this.#deps.clock.monotonic() : Infinity
    return { signal, timeout: Math.max(1, Math.min(this.#settings.deadlineMs / 2, left)) }
  }

  /** To wait for a leader is usual, but a replica that was meant to have shards would look idle for no reason. */
  #reportDisagreement(holder: string | undefined): void {
    if (!holder || holder === this.#holder || !(this.#members || isHolderOfShards(holder))) return
    this.#deps.log.warn(
      { ...this.lease, holder, shards: this.#settings.shards },
      'Standing by until the replicas that split the objects in another way have stopped',
    )
  }

  #report(error: unknown, signal: AbortSignal): void {
    signal.throwIfAborted()
    if (isConflict(error) || hasReason(error, 'AlreadyExists')) return
    this.#deps.log.warn({ ...this.lease, error: messageOf(error) }, 'Could not take or renew the lease')
  }
}
