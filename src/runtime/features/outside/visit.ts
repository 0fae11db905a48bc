import { crc32 } from 'node:zlib'
import { refuseUnknownOptions } from '../../../base/options.js'
import { classify } from '../../../failure/classify.js'
import { TerminalError } from '../../../failure/errors.js'
import { equal } from '../../../kube/json.js'
import type { KubeObject } from '../../../kube/kind.js'
import { decodeOrRaw } from '../../cache/decode.js'
import type { Context } from '../../define/context-types.js'
import type { Ensured, EnsureOptions, Outside } from '../../define/outside-types.js'
import { outsideKey } from '../../ownership/outside-record.js'
import type { Reconciliation } from '../../reconcile/reconciliation.js'
import { CallFailed, Connection, type Caller } from './connection.js'
import { ensure } from './ensure.js'
import { Item } from './item.js'
import { Ledger } from './ledger.js'
import { remove } from './remove.js'
import { Secrets } from './secrets.js'
import type { Service } from './service.js'
import { Stop } from './stop.js'

/** What one reconcile does with its owner's outside resources, and what it has learnt about them. */
export class Visit implements Caller {
  readonly run: Reconciliation
  readonly ctx: object
  readonly secrets: Secrets
  /** Where it has ended early. The user's code may have caught those errors. */
  readonly stops: Stop[] = []
  /** Why a resource that was in order could not be looked at. */
  failedPoll: string | undefined
  /** When to look at the resources that are in order. There is none if it has met no such resource. */
  nextLookMs: number | undefined
  readonly #services: readonly Service[]
  readonly #connections = new Map<Service, Connection>()
  #ledger: Ledger | undefined
  #owner: KubeObject | undefined
  #last: Promise<unknown> = Promise.resolve()

  constructor(run: Reconciliation, services: readonly Service[], ctx: Pick<Context, 'get'>) {
    this.run = run
    this.#services = services
    this.secrets = new Secrets(run.scope.asked)
    this.ctx = Object.assign(ctx, { get: this.secrets.following(ctx.get) })
  }

  get ledger(): Ledger {
    return (this.#ledger ??= new Ledger(this.run))
  }

  get owner(): KubeObject {
    const { reconciled } = this.run
    return (this.#owner ??= decodeOrRaw(reconciled.kind, reconciled.loaded ?? reconciled.require()))
  }

  /** There is none for a name that the controller does not declare. */
  item(name: string, key: string | undefined): Item | undefined {
    const service = this.#services.find(({ resource }) => resource.name === name)
    if (!service) return undefined
    const connection = this.#connections.get(service) ?? new Connection(this, service)
    this.#connections.set(service, connection)
    return new Item({ run: this.run, owner: this.owner, ledger: this.ledger, service, connection, key })
  }

  /** `ctx.ensure`. */
  ensure(resource: Outside, desired: unknown, options: EnsureOptions = {}): Promise<Ensured | undefined> {
    return this.inTurn(async () => {
      const item = this.itemFor(resource, options)
      if (desired !== undefined) return this.#ensure(item, desired)
      // The entry stays, so that the resource is still this owner's if it is wanted again.
      if (!item.isKept) await remove(item)
      return undefined
    })
  }

  /** Each piece of work rests on what the one before has stored. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.run.userCall.track(() => {
      const result = this.#last.then(work)
      this.#last = result.catch((error: unknown) => error instanceof Stop && this.stops.push(error))
      return result
    })
  }

  itemFor(resource: Outside | undefined, options: EnsureOptions): Item {
    const { key } = options
    refuseUnknownOptions('ctx.ensure', options, ['key'])
    if (key !== undefined && (typeof key !== 'string' || !outsideKey.test(key)))
      throw new TerminalError(
        'The key of ctx.ensure must be a string of 1 to 253 characters, with no space or comma.',
      )
    const item = resource && this.item(resource.name, key)
    if (item) return item
    throw new TerminalError(
      `ctx.ensure needs ${resource?.name ?? 'its resource'} in the controller's outside.`,
    )
  }

  async #ensure(item: Item, desired: unknown): Promise<Ensured> {
    if (this.owner.metadata.deletionTimestamp)
      throw new TerminalError('In cleanup, ctx.ensure takes only undefined, since nothing may be made.')
    // After a restart, only status says that it has matched.
    const { changedAt, matched = desired } = item.memory
    const wasReady = this.#isReady
    const mayBePoll = wasReady && item.held !== undefined && equal(matched, desired)
    try {
      const ensured = await ensure(item, desired)
      this.nextLookMs = Math.min(this.nextLookMs ?? Infinity, this.#untilNextLook(item))
      return ensured
    } catch (error) {
      if (!wasReady || this.run.userCall.signal.aborted) throw error
      // Neither a put-off nor a Transient error shows in status, and the owner must not stay Ready.
      const isAmiss = item.memory.isAmiss || (!item.held && this.run.deps.status.isVisible)
      if (isAmiss && error instanceof Stop) throw new Stop(error.standing, error.afterMs)
      if (!(error instanceof CallFailed)) throw error
      if (isAmiss) throw classify(error).class === 'Transient' ? item.waiting(error.message) : error

      const isPoll = mayBePoll && item.memory.changedAt === changedAt
      if (!isPoll || !['connect', 'read'].includes(error.handler)) throw error
      this.failedPoll = error.message
      const { standing, afterMs } = item.waiting(error.message)
      throw new Stop(standing, afterMs, true)
    }
  }

  get #isReady(): boolean {
    const { deps, reconciled } = this.run
    return !deps.dryRun && deps.status.read(reconciled.require()).standing?.state === 'Ready'
  }

  /** Each owner has its own moment in the period, which no restart or edit moves. */
  #untilNextLook(item: Item): number {
    const { pollMs } = item.service.times
    // The read may have lagged behind an update.
    const unsureMs = (item.entry.call === 'update' && item.settlesInMs) || Infinity
    if (pollMs === 0) return unsureMs
    const moment = (crc32(this.owner.metadata.uid) / 2 ** 32) * pollMs
    const leftMs = Math.ceil(pollMs - ((this.run.deps.world.clock.now() - moment) % pollMs))
    // A timer may fire a little early, and this was then that poll.
    return Math.min(unsureMs, leftMs < pollMs / 20 ? leftMs + pollMs : leftMs)
  }
}
