import { createHash } from 'node:crypto'
import { formatDuration } from '../../../base/duration.js'
import { classify } from '../../../failure/classify.js'
import { CapacityError, TerminalError } from '../../../failure/errors.js'
import type { KubeObject } from '../../../kube/kind.js'
import { sleep } from '../../../observe/clock.js'
import type { OutsideCall, OutsideHandlers } from '../../define/outside-types.js'
import { leaseLost } from '../../leader/lease-lost.js'
import type { Reconciliation } from '../../reconcile/reconciliation.js'
import type { Account } from './account.js'
import type { Secrets } from './secrets.js'
import type { Service } from './service.js'
import { Stop } from './stop.js'

type Handler = keyof OutsideHandlers | 'connect'

/** What the connections of one reconcile share. */
export interface Caller {
  readonly run: Reconciliation
  readonly owner: KubeObject
  readonly ctx: object
  readonly secrets: Secrets
}

/** A handler has thrown. Its `cause` decides the class. */
export class CallFailed extends Error {
  constructor(
    readonly handler: Handler,
    message: string,
    cause: unknown,
  ) {
    super(message, { cause })
  }
}

// A worker that waited longer would be missed by other accounts.
const longestFirstWaitMs = 100
const longestReadMs = 60_000

export const digestOf = (...parts: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32)

/** One reconcile's way to a service. Every handler is called through it. */
export class Connection {
  /** A digest, since the name may be a key. There is none if the resource declares no `account`. */
  readonly accountName: string | undefined
  readonly #caller: Caller
  readonly #service: Service
  readonly #account: Account
  #connected: { api: unknown } | undefined

  constructor(caller: Caller, service: Service) {
    const account = answerOf('account', service.resource.account?.(caller.owner))
    this.#caller = caller
    this.#service = service
    this.accountName = service.resource.account && digestOf(account)
    this.#account = service.account(account)
  }

  get secrets(): Secrets {
    return this.#caller.secrets
  }

  /** Waits until the account allows one call, and connects. */
  async admit(): Promise<void> {
    const { run } = this.#caller
    const { resource } = this.#service
    const { world, dryRun } = run.deps
    const account = this.#account
    do {
      // A reconcile that has begun its calls goes on, or under a low rate none might ever reach its last.
      const isTooLong = account.isPaused || (!this.#connected && account.waitMs > longestFirstWaitMs)
      if (isTooLong && !dryRun) throw this.#putOff()
      const ms = account.book()
      if (ms > 0) await sleep(world.clock, ms, { signal: run.userCall.signal, purpose: 'retry' })
    } while (account.isPaused)
    this.#connected ??= { api: resource.connect && (await this.#connect()) }
  }

  #connect(): Promise<unknown> {
    const { owner, ctx, secrets } = this.#caller
    const { resource } = this.#service
    secrets.missing.length = 0
    return this.call('connect', resource.name, () => resource.connect?.(owner, ctx))
  }

  /** It follows `admit`. Nothing is awaited between the look at the Lease and the handler. */
  async call<T>(
    handler: Handler,
    label: string,
    invoke: (given: Omit<OutsideCall, 'token' | 'key'>) => T | PromiseLike<T>,
  ): Promise<T> {
    const { run, owner } = this.#caller
    this.requireLead()
    const withSignal = async (signal: AbortSignal) => invoke({ api: this.#connected?.api, owner, signal })
    // A change is awaited however long it takes, so that the next reconcile cannot overtake it.
    const isChange = ['create', 'update', 'delete'].includes(handler)
    try {
      const result = await (isChange ? withSignal(run.userCall.signal) : this.#withTimeout(withSignal))
      this.#service.count('calls', { call: handler, result: 'success' })
      if (handler !== 'connect') this.#account.answered()
      return result
    } catch (thrown) {
      throw this.#failure(handler, label, thrown)
    }
  }

  /** A process that was frozen learns here that another has taken over, before any of its timers has fired. */
  requireLead(): void {
    const { userCall, deps } = this.#caller.run
    userCall.fence()
    userCall.signal.throwIfAborted()
    if (!deps.isLeading()) throw leaseLost()
  }

  /** A poll that hangs must fail as a poll, before the reconcile's deadline. */
  #withTimeout<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { userCall, deps } = this.#caller.run
    const ms = Math.min(longestReadMs, deps.config.timeoutMs / 2)
    const late = new AbortController()
    return new Promise((resolve, reject) => {
      const cancel = deps.world.clock.after(ms, () => {
        const error = new Error(`no answer came within ${formatDuration(ms)}`)
        reject(error)
        late.abort(error)
      })
      work(AbortSignal.any([userCall.signal, late.signal]))
        .finally(cancel)
        .then(resolve, reject)
    })
  }

  #putOff(): Stop {
    this.#service.count('throttled', { cause: this.#account.isPaused ? 'pause' : 'rate' })
    const why = this.#account.isPaused ? ', which has asked for a pause' : ''
    const message = `Waiting for its turn to call the service of ${this.#service.resource.name}${why}`
    return new Stop(
      { state: 'Reconciling', reason: 'Throttled', message },
      this.#account.sendAway(this.#caller.run.reconciled.key),
      true,
    )
  }

  #failure(handler: Handler, label: string, cause: unknown): Error {
    const { secrets } = this.#caller
    const error = classify(cause)
    const isThrottled =
      error.class === 'Transient' &&
      !error.apiError &&
      (error.isThrottled || (error.retryAfterMs !== undefined && handler !== 'connect'))
    if (isThrottled) this.#account.throttled(error.retryAfterMs)
    this.#service.count('calls', { call: handler, result: isThrottled ? 'throttled' : 'error' })

    const missing = handler === 'connect' && secrets.missing.at(-1)
    const what = `${handler} of ${label} failed${missing ? `, and ${missing} does not exist` : ''}`
    const message = `The ${what}: ${secrets.hideIn(error.message)}`
    if (error.class !== 'Capacity' || error.pool !== 'default') return new CallFailed(handler, message, cause)
    const pool = [this.#service.resource.name, this.accountName?.slice(0, 8)].filter(Boolean).join('-')
    return new CallFailed(handler, message, new CapacityError(message, { pool, cause }))
  }
}

/** A promise would pass for a yes. */
export function answerOf<T>(option: string, answer: T): T {
  if (answer instanceof Promise) throw new TerminalError(`The function given as ${option} must not be async.`)
  return answer
}
