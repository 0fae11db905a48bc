import { messageOf, UsageError } from '../../../base/usage-error.js'
import { backoffDelay } from '../../../failure/backoff.js'
import { classify, isConflict } from '../../../failure/classify.js'
import type { Client } from '../../../kube/client-types.js'
import type { Address, Kind } from '../../../kube/kind.js'
import { sleep, type Clock, type Random } from '../../../observe/clock.js'
import type { Logger } from '../../../observe/logger.js'
import type { CertificateSource } from '../certificates/source.js'
import type { KeyPair } from '../server.js'
import type { RegistrationReader } from './registrations.js'

export interface RegistrarOptions {
  client: Client
  certificates: CertificateSource
  /** They are repaired in this order. */
  registrations: readonly RegistrationReader[]
  /** A change to one of these, or to a registration, starts a sync. */
  alsoWatch: readonly (Address & { kind: Kind })[]
  useCertificate(pair: KeyPair): void
  /** Times rotations. */
  clock: Clock
  /** Times the waits between requests. */
  connectionClock: Clock
  random: Random
  log: Logger
  signal: AbortSignal
}

// Its base is also the least time between syncs, which bounds a fight with another writer.
const backoff = { baseMs: 250, maxMs: 10_000 }

/** Keeps the certificates current, and the API server's registrations in step with them. */
export class Registrar {
  readonly #options: RegistrarOptions
  #due = new AbortController()

  constructor(options: RegistrarOptions) {
    this.#options = options
    options.signal.addEventListener('abort', () => this.syncSoon())
  }

  /** Resolves after the first sync, and goes on until the signal aborts. It rejects if trying again cannot help. */
  async start(): Promise<void> {
    const { registrations, alsoWatch } = this.#options
    const recheckMs = await this.#syncUntilDone(
      (error) => error instanceof UsageError || classify(error).class === 'Terminal',
    )
    for (const object of [...registrations, ...alsoWatch]) void this.#watch(object)
    // It ends only with the signal's reason.
    this.#follow(recheckMs).catch(() => {})
  }

  syncSoon(): void {
    this.#due.abort()
  }

  async #follow(recheckMs: number): Promise<never> {
    const { clock, connectionClock, signal } = this.#options
    for (;;) {
      const due = sleep(clock, recheckMs, { signal: this.#due.signal }).catch(() => {})
      await Promise.all([due, sleep(connectionClock, backoff.baseMs, { signal })])
      recheckMs = await this.#syncUntilDone(() => false)
    }
  }

  async #syncUntilDone(isFatal: (error: unknown) => boolean): Promise<number> {
    const { connectionClock, random, log, signal } = this.#options
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted()
      this.#due = new AbortController()
      try {
        return await this.#sync()
      } catch (error) {
        if (signal.aborted || isFatal(error)) throw error
        if (!isConflict(error))
          log.warn({ error: messageOf(error) }, 'Cannot register the webhooks. Trying again')
      }
      await sleep(connectionClock, backoffDelay(backoff, failures, random), { signal, purpose: 'retry' })
    }
  }

  /** Resolves to how soon another is needed. */
  async #sync(): Promise<number> {
    const { certificates, registrations } = this.#options
    // In this order, and under their resourceVersions, no replica can put back an older CA.
    const found = await Promise.all(registrations.map((each) => each.read()))
    const current = await certificates.read()
    this.#options.signal.throwIfAborted()
    this.#options.useCertificate(current)
    let { recheckMs } = current
    for (const each of found) recheckMs = Math.min(recheckMs, (await each.repair(current)) ?? Infinity)
    certificates.registered?.()
    return recheckMs
  }

  async #watch({ kind, namespace, name }: Address & { kind: Kind }): Promise<void> {
    const { client, signal } = this.#options
    const scope = { namespace, fieldSelector: `metadata.name=${name}`, metadataOnly: true, signal }
    for await (const { type } of client.watch(kind, scope))
      if (['SYNCED', 'ADDED', 'MODIFIED', 'DELETED'].includes(type)) this.syncSoon()
  }
}
