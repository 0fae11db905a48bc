import { backoffDelay } from '../../../failure/backoff.js'
import { TerminalError } from '../../../failure/errors.js'
import { resourceName, type KubeObject } from '../../../kube/kind.js'
import type { Outside, OutsideCall } from '../../define/outside-types.js'
import { forgetAnnotation, ownerMark } from '../../ownership/marks.js'
import { labelOf, type HeldId, type OutsideEntry } from '../../ownership/outside-record.js'
import { timeText } from '../../reconcile/outcome.js'
import type { Reconciliation } from '../../reconcile/reconciliation.js'
import { answerOf, digestOf, type Connection } from './connection.js'
import type { Ledger } from './ledger.js'
import type { ItemMemory } from './memory.js'
import type { Service } from './service.js'
import { Stop } from './stop.js'

export interface ItemParts {
  run: Reconciliation
  owner: KubeObject
  service: Service
  ledger: Ledger
  connection: Connection
  key: string | undefined
}

const [firstWaitMs, longestWaitMs] = [500, 60_000]

/** One outside resource of one owner, in one reconcile: what is known about it, and its handlers. */
export class Item {
  readonly run: Reconciliation
  readonly service: Service
  readonly resource: Outside
  readonly ledger: Ledger
  /** Such as `bucket`, or with a key `bucket/logs`. */
  readonly label: string
  readonly #owner: KubeObject
  readonly #connection: Connection
  readonly #key: string | undefined

  constructor({ run, owner, service, ledger, connection, key }: ItemParts) {
    this.run = run
    this.service = service
    this.resource = service.resource
    this.ledger = ledger
    this.label = labelOf({ name: service.resource.name, key })
    this.#owner = owner
    this.#connection = connection
    this.#key = key
  }

  get memory(): ItemMemory {
    const { items } = this.ledger.memory
    const memory = items.get(this.label) ?? { waits: 0, updates: 0, unseen: 0 }
    items.set(this.label, memory)
    return memory
  }

  /** The stored one, or else a new one. */
  get entry(): OutsideEntry {
    const { name, idempotent } = this.resource
    const round = idempotent ? this.ledger.round : this.ledger.roundAfterForget(this.label)
    return this.ledger.entry(this.label) ?? { name, key: this.#key, round }
  }

  get held(): HeldId | undefined {
    return this.ledger.held(this.label)
  }

  /** Another process may have given that resource up, and stored the intent of another. */
  get createdId(): string | undefined {
    const { created } = this.memory
    return created?.intent === this.entry.intent ? created?.id : undefined
  }

  /** Whether it may exist although no id is held. */
  get isInDoubt(): boolean {
    const entry = this.ledger.entry(this.label)
    if (!entry) return this.ledger.isRestored && this.resource.find !== undefined
    return entry.intent === undefined || entry.intent !== this.memory.unsent
  }

  /** Whether a read that begins now shows every change that has been made. */
  get isSettled(): boolean {
    return this.settlesInMs === 0
  }

  get settlesInMs(): number {
    const since = Math.max(this.ledger.memory.aloneSince, this.memory.changedAt ?? -Infinity)
    return Math.max(0, Math.ceil(since + this.service.times.lagMs - this.now))
  }

  get now(): number {
    return this.run.deps.world.clock.monotonic()
  }

  get account(): string | undefined {
    return this.#connection.accountName
  }

  /** Then a read says nothing about the resource: the same id may be a stranger's there. */
  get isInOtherAccount(): boolean {
    const { account } = this.held ?? this.entry
    return account !== undefined && this.account !== undefined && account !== this.account
  }

  get isReadOnly(): boolean {
    return Boolean(answerOf('readOnly', this.resource.readOnly?.(this.#owner, this.#key)))
  }

  get isKept(): boolean {
    return this.isReadOnly || Boolean(answerOf('retain', this.resource.retain?.(this.#owner, this.#key)))
  }

  get idToAdopt(): string | undefined {
    const id = answerOf('adopt', this.resource.adopt?.(this.#owner, this.#key))
    return id ? checkId('adopt', id) : undefined
  }

  get token(): string {
    const { kind, address } = this.run.reconciled
    return digestOf(ownerMark(kind, address), this.label, this.ledger.nonce, this.entry.round ?? 0)
  }

  get howToForget(): string {
    return howToForget(this.run, this.label)
  }

  async find(): Promise<string | undefined> {
    if (!this.resource.find || !this.ledger.hasBegun) return undefined
    await this.#connection.admit()
    const id = await this.#call('find', (call) => this.resource.find?.(call))
    return id ? checkId('find', id) : undefined
  }

  async read(id: string): Promise<unknown> {
    await this.#connection.admit()
    const observed = (await this.#call('read', (call) => this.resource.read(id, call))) ?? undefined
    if (observed !== undefined) this.memory.unseen = 0
    // A release may declare `account` for the first time.
    const { held, account } = this
    if (observed !== undefined && held?.id === id && account && !held.account)
      await this.ledger.hold({ ...this.entry, account }, id, held)
    return observed
  }

  async create(desired: unknown): Promise<string> {
    const { memory } = this
    const fresh = this.run.deps.world.id().slice(0, 8)
    // That this create is never sent would say nothing about an earlier one.
    const { isInDoubt } = this
    if (!isInDoubt) memory.unsent ??= fresh
    const intent = isInDoubt ? fresh : memory.unsent
    await this.#announce('create', { intent, account: this.account })
    memory.sent = desired
    memory.createError = undefined
    memory.creatingSince ??= this.now
    // A deletion sends what an earlier reconcile has put together.
    if (this.#owner.metadata.deletionTimestamp) this.#connection.secrets.suspect(desired, this.#owner)
    const id = await this.#change('create', (call) => this.resource.create(desired, call))
    memory.unseen++
    memory.created = { id: checkId('create', id), intent }
    return memory.created.id
  }

  async update(id: string, desired: unknown): Promise<void> {
    await this.#announce('update')
    await this.#change('update', (call) => this.resource.update?.(id, desired, call))
    this.memory.sent = desired
  }

  async delete(id: string): Promise<void> {
    await this.#announce('delete')
    await this.#change('delete', (call) => this.resource.delete(id, call))
    this.memory.deletedId = id
    this.note('Deleted an outside resource', id)
  }

  /** Once the owner has gone, the log is the only trace of the id. */
  note(message: string, id: string | undefined): void {
    this.run.reporter.log.info({ resource: this.label, id }, message)
  }

  forget(): Promise<void> {
    return this.ledger.drop(this.label)
  }

  /** Each wait is longer than the last, but none outlasts the lag of reads. */
  waiting(message: string): Stop {
    const ms = backoffDelay(
      { baseMs: firstWaitMs, maxMs: this.#longestWaitMs },
      ++this.memory.waits,
      this.run.deps.world.random,
    )
    const afterMs = Math.min(ms, this.settlesInMs || ms)
    return new Stop({ state: 'Reconciling', reason: 'WaitingForOutside', message }, afterMs)
  }

  /** What a person does about it may happen outside the cluster, so it is looked at again. */
  stalled(reason: string, message: string): Stop {
    return new Stop({ state: 'Stalled', reason, message }, this.#longestWaitMs)
  }

  get #longestWaitMs(): number {
    return Math.min(longestWaitMs, this.service.times.pollMs || Infinity)
  }

  /** Stores the intent. Since the write names a version of the owner, no change is made on a stale view of it. */
  async #announce(call: 'create' | 'update' | 'delete', more?: Partial<OutsideEntry>): Promise<void> {
    const { reconciled, deps } = this.run
    await this.#connection.admit()
    this.#connection.requireLead()
    const at = timeText(deps.world.clock.now())
    await this.ledger.put({ ...this.entry, ...more, call, at }, ({ metadata }) => {
      const isNewlyDeleted = metadata.deletionTimestamp !== this.#owner.metadata.deletionTimestamp
      // `retain` may rest on a label or an annotation, which leaves the generation as it is.
      return !reconciled.stale && !isNewlyDeleted && !(call === 'delete' && reconciled.edited)
    })
  }

  async #change<T>(handler: 'create' | 'update' | 'delete', invoke: Invoke<T>): Promise<T> {
    const { memory } = this
    try {
      return await this.#call(handler, (call) => {
        memory.unsent = undefined
        return invoke(call)
      })
    } finally {
      memory.changedAt = this.now
      memory.waits = 0
    }
  }

  #call<T>(handler: Parameters<Connection['call']>[0], invoke: Invoke<T>): Promise<T> {
    const { token } = this
    return this.#connection.call(handler, this.label, (given) => invoke({ ...given, token, key: this.#key }))
  }
}

/** The command with which a person makes the runtime forget a resource. */
export function howToForget({ reconciled: { kind, address } }: Reconciliation, label: string): string {
  const place = address.namespace ? ` -n ${address.namespace}` : ''
  return `kubectl annotate ${resourceName(kind)} ${address.name}${place} ${forgetAnnotation}=${forShell(label)}`
}

/** A key may be a tenant's text, and an administrator runs the command. */
const forShell = (text: string): string =>
  /^[\w./:@,-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`

type Invoke<T> = (call: OutsideCall) => T | PromiseLike<T>

/** Some services count their resources, and a module may have no type checker. */
function checkId(handler: string, id: unknown): string {
  if ((typeof id === 'string' && id !== '') || typeof id === 'number') return String(id)
  const given = id ? `a value of type ${typeof id}` : 'nothing'
  throw new TerminalError(`${handler} must give the id as a string or a number, and gave ${given}.`, {
    reason: 'InvalidResult',
  })
}
