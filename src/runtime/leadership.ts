import { randomUUID } from 'node:crypto'
import { hostname } from 'node:os'
import { hasReason } from '../failure/api-error.js'
import { isConflict } from '../failure/classify.js'
import type { Client } from '../kube/client-types.js'
import { Lease } from '../kube/kinds.js'
import { microTime } from '../kube/time.js'
import { sleep, type Clock, type Random } from '../observe/clock.js'
import { toMs, type Duration } from '../observe/duration.js'
import type { Logger } from '../observe/logger.js'
import { messageOf, UsageError } from '../observe/usage-error.js'

/** How replicas choose the one that works. The rules and defaults are client-go's. */
export interface LeaderElectionOptions {
  /** The name of the Lease. Default: `evenkeel-` and the controllers' names. */
  name?: string
  /** Default: that of the pod, or of the kubeconfig's context. */
  namespace?: string
  /** Default: the host name and a random id. */
  identity?: string
  /** How long a standby waits after the last renewal that it saw. Default: 15 s. */
  leaseDuration?: Duration
  /** How long the leader goes on without a renewal. Default: 10 s. */
  renewDeadline?: Duration
  /** The time between renewals, and the longest between a standby's looks. Default: 2 s. */
  retryPeriod?: Duration
}

export interface Surroundings {
  client: Client
  clock: Clock
  random: Random
  log: Logger
}

/** One replica's part in an election on a Lease. */
export class Leadership {
  readonly lease: { namespace: string; name: string }
  readonly #identity: string
  readonly #leaseMs: number
  readonly #deadlineMs: number
  readonly #retryMs: number
  readonly #around: Surroundings
  #seen: { lease: Lease; at: number } | undefined
  #validUntil = -Infinity

  constructor(options: LeaderElectionOptions & { name: string }, around: Surroundings) {
    this.lease = { namespace: options.namespace ?? around.client.namespace, name: options.name }
    this.#identity = options.identity ?? `${hostname()}_${randomUUID()}`
    this.#leaseMs = toMs(options.leaseDuration ?? '15s', 'The lease duration')
    this.#deadlineMs = toMs(options.renewDeadline ?? '10s', 'The renew deadline')
    this.#retryMs = toMs(options.retryPeriod ?? '2s', 'The retry period')
    this.#around = around
    if (!(this.#leaseMs > this.#deadlineMs && this.#deadlineMs > 1.2 * this.#retryMs && this.#retryMs > 0)) {
      throw new UsageError(
        'Leader election needs lease duration > renew deadline > 1.2 × retry period > 0. The defaults are 15s, 10s and 2s.',
      )
    }
    if (!/^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/.test(options.name)) {
      throw new UsageError(
        `"${options.name}" cannot name a Lease. Use lower-case letters, digits, dots and dashes.`,
      )
    }
  }

  /** Read just before each write. It needs no timer, so it is right even straight after the process was frozen. */
  get leading(): boolean {
    return this.#around.clock.monotonic() < this.#validUntil
  }

  /** Resolves once this replica leads. */
  async acquire(signal: AbortSignal): Promise<void> {
    const { clock, random, log } = this.#around
    log.info({ ...this.lease, identity: this.#identity }, 'Waiting for the lease')
    while (!(await this.#tryToHold(signal)))
      await sleep(clock, this.#retryMs * (0.5 + random() / 4), { signal })
    log.info(this.lease, 'Became the leader')
  }

  /** Renews until the lease is lost, and then resolves. */
  async hold(signal: AbortSignal): Promise<void> {
    const { clock } = this.#around
    while (this.leading) {
      await sleep(clock, Math.min(this.#retryMs, this.#validUntil - clock.monotonic()), { signal })
      if (this.leading) await this.#tryToHold(signal)
    }
  }

  /** Lets a standby take over at once. Call it only when nothing more will be written. */
  async release(): Promise<void> {
    const { client, log } = this.#around
    if (!this.leading) return
    this.#validUntil = -Infinity
    try {
      const lease = await client.get(Lease, this.lease, { timeout: this.#retryMs })
      if (lease?.spec?.holderIdentity !== this.#identity) return
      const spec = { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1 }
      await client.update(Lease, { ...lease, spec }, { timeout: this.#retryMs })
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'Could not release the lease, so it will expire instead')
    }
  }

  async #tryToHold(signal: AbortSignal): Promise<boolean> {
    const { client, clock, log } = this.#around
    const options = () => ({
      signal,
      timeout: Math.max(
        1,
        Math.min(this.#deadlineMs / 2, this.leading ? this.#validUntil - clock.monotonic() : Infinity),
      ),
    })
    try {
      const stored = await client.get(Lease, this.lease, options())
      if (stored && this.#isAnothers(stored)) {
        this.#validUntil = -Infinity
        return false
      }
      // Others count from when they see the renewal, which is never before it was sent.
      const sentAt = clock.monotonic()
      const spec = this.#claim(stored)
      if (stored) await client.update(Lease, { ...stored, spec }, options())
      else await client.create(Lease, { metadata: this.lease, spec }, options())
      this.#validUntil = sentAt + this.#deadlineMs
      return this.leading
    } catch (error) {
      signal.throwIfAborted()
      const lostRace = isConflict(error) || hasReason(error, 'AlreadyExists')
      if (!lostRace) log.warn({ ...this.lease, error: messageOf(error) }, 'Could not take or renew the lease')
      return false
    }
  }

  /** Expiry is measured on our own clock from when we saw the record change, so clocks need not agree. */
  #isAnothers(lease: Lease): boolean {
    const now = this.#around.clock.monotonic()
    const { holderIdentity, renewTime, leaseDurationSeconds = 0 } = lease.spec ?? {}
    const seen = this.#seen?.lease.spec
    if (!this.#seen || seen?.holderIdentity !== holderIdentity || seen?.renewTime !== renewTime)
      this.#seen = { lease, at: now }
    return (
      Boolean(holderIdentity) &&
      holderIdentity !== this.#identity &&
      now < this.#seen.at + leaseDurationSeconds * 1000
    )
  }

  #claim(stored: Lease | undefined): Lease['spec'] {
    const now = microTime(this.#around.clock.now())
    const { holderIdentity, acquireTime, leaseTransitions = 0 } = stored?.spec ?? {}
    const renewing = holderIdentity === this.#identity
    return {
      holderIdentity: this.#identity,
      leaseDurationSeconds: Math.ceil(this.#leaseMs / 1000),
      acquireTime: renewing ? acquireTime : now,
      renewTime: now,
      leaseTransitions: renewing || !stored ? leaseTransitions : leaseTransitions + 1,
    }
  }
}
