import { TerminalError } from '../../failure/errors.js'
import type { Client, DeleteOptions } from '../../kube/client-types.js'
import { uidOf } from '../../kube/client.js'
import { clone, difference, merge, type Fields } from '../../kube/json.js'
import {
  addressOf,
  type Address,
  type Kind,
  type KubeObject,
  type Manifest,
  type ObjectRef,
} from '../../kube/kind.js'
import { Job } from '../../kube/kinds.js'
import type { Logger } from '../../observe/logger.js'
import { messageOf } from '../../base/usage-error.js'
import type {
  ChildOptions,
  Context,
  DryRunOptions,
  Edit,
  JobManifest,
  QueryOptions,
  ReadOptions,
  RunJobOptions,
} from '../define/context-types.js'
import { copyOf, decodeOrRaw, decodeRelated, decodeValid } from '../cache/decode.js'
import { dependOn, query, read, readLiveInTurn } from '../client/reads.js'
import type { Children } from '../children/children.js'
import { describeUnready, NotReadyError } from '../children/readiness.js'
import { refuseUnknownOptions } from '../../base/options.js'
import { scopeFor } from '../client/dry-run.js'
import { changesTo, guardedPatch } from '../client/patch.js'
import type { ClientScope } from '../client/scope.js'
import { ScopedClient } from '../client/scoped-client.js'
import type { Reconciliation } from './reconciliation.js'

/** The options of each call. Those of `delete` are the client's, which checks them. */
const optionNames = {
  get: ['live'] satisfies (keyof ReadOptions)[],
  list: ['live', 'namespace', 'allNamespaces', 'selector', 'index'] satisfies (keyof QueryOptions)[],
  apply: [
    'adopt',
    'owner',
    'dryRun',
    'initial',
    'restartOn',
    'recreate',
    'retain',
  ] satisfies (keyof ChildOptions)[],
  runJob: ['key', 'keep'] satisfies (keyof RunJobOptions)[],
  child: ['live'],
  deleteChild: ['dryRun'],
  createOnce: ['dryRun'],
  patch: ['dryRun'],
  saveStatus: ['dryRun'],
  event: ['type'],
}

/** The `ctx` of one call of `reconcile` or `cleanup`. Its methods are bound, so it can be destructured. */
export class ReconcileContext implements Context<KubeObject, Fields> {
  readonly attempt: number
  readonly #run: Reconciliation
  readonly #scope: ClientScope
  readonly #children: Children
  #client: Client | undefined

  constructor(run: Reconciliation, children: Children, attempt: number) {
    this.attempt = attempt
    this.#run = run
    this.#scope = run.scope
    this.#children = children
  }

  get log(): Logger {
    return this.#run.reporter.log
  }

  get dryRun(): boolean {
    return this.#run.deps.dryRun ?? false
  }

  get signal(): AbortSignal {
    return this.#run.userCall.signal
  }

  get client(): Client {
    return (this.#client ??= new ScopedClient(this.#scope, this.#run.userCall))
  }

  get = async <O extends KubeObject>(
    kind: Kind<O>,
    ref: ObjectRef,
    options: ReadOptions = {},
  ): Promise<O | undefined> => {
    this.#checkOptions('get', options)
    const address = this.#addressOf(kind, ref)
    dependOn(this.#scope, kind, address)
    const object = await (options.live ? readLiveInTurn : read)(this.#scope, kind, address)
    return object && decodeRelated(kind, object)
  }

  list = async <O extends KubeObject>(kind: Kind<O>, options: QueryOptions = {}): Promise<O[]> => {
    this.#checkOptions('list', options)
    return decodeValid(kind, await query(this.#scope, kind, options), (error) => {
      this.log.warn({ error: messageOf(error) }, 'Left an invalid object out of a list')
      this.#children.leftOutOfList(messageOf(error))
    })
  }

  apply = async <O extends KubeObject>(
    kind: Kind<O>,
    object: Manifest,
    options?: ChildOptions,
  ): Promise<O> => {
    this.#checkOptions('apply', options)
    const child = await this.#run.userCall.write(() =>
      this.#children.apply(kind, withMetadata(object), options),
    )
    return decodeRelated(kind, child)
  }

  claim = <O extends KubeObject>(kind: Kind<O>, object: Manifest): Promise<O | undefined> =>
    this.apply(kind, object).catch((error: unknown) => {
      if (error instanceof TerminalError && error.reason === 'NotOwned') return undefined
      throw error
    })

  createOnce = async <O extends KubeObject>(
    kind: Kind<O>,
    object: Manifest,
    options?: DryRunOptions,
  ): Promise<O | undefined> => {
    this.#checkOptions('createOnce', options)
    const child = await this.#run.userCall.write(() =>
      this.#children.createOnce(kind, withMetadata(object), options),
    )
    return child && decodeRelated(kind, child)
  }

  runJob = async (job: JobManifest, options?: RunJobOptions): Promise<Job> => {
    this.#checkOptions('runJob', options)
    const manifest = { ...job, ...withMetadata(job) }
    return decodeRelated(Job, await this.#run.userCall.write(() => this.#children.runJob(manifest, options)))
  }

  ready = (...children: (KubeObject | undefined)[]): Promise<void> => {
    if (!children.every((child) => child === undefined || child?.metadata))
      throw new TerminalError('ctx.ready takes objects. Await each ctx call before you pass its result.')
    const unready = this.#children.require(children)
    if (!unready) return Promise.resolve()
    const refusal = Promise.reject(new NotReadyError(describeUnready(unready)))
    // Without this, a call that nothing awaits would end the process.
    refusal.catch(() => {})
    return refusal
  }

  child = async <O extends KubeObject>(
    kind: Kind<O>,
    ref: ObjectRef,
    options: ReadOptions = {},
  ): Promise<O | undefined> => {
    this.#checkOptions('child', options)
    const child = await this.#children.find(kind, this.#addressOf(kind, ref), options.live)
    return child && decodeRelated(kind, child)
  }

  deleteChild = async (kind: Kind, ref: ObjectRef, options?: DryRunOptions): Promise<void> => {
    this.#checkOptions('deleteChild', options)
    await this.#run.userCall.write(() => this.#children.delete(kind, this.#addressOf(kind, ref), options))
  }

  patch = async <O extends KubeObject>(
    kind: Kind<O>,
    ref: ObjectRef,
    edit: Edit<O>,
    options?: DryRunOptions,
  ): Promise<O | undefined> => {
    this.#checkOptions('patch', options)
    const scope = scopeFor(this.#scope, options)
    const address = this.#addressOf(kind, ref)
    dependOn(this.#scope, kind, address)
    const patchFor = (current: KubeObject): Fields => {
      const draft = decodeOrRaw(kind, current)
      const before = clone(draft)
      const patch: unknown = typeof edit === 'function' ? edit(draft) : edit
      if (patch instanceof Promise)
        throw new TerminalError('The function given to ctx.patch must not be async.')
      const edited = merge(copyOf(current), difference(before, clone(draft)))
      const changes = changesTo(
        current,
        typeof patch === 'object' && patch ? merge(edited, clone(patch)) : edited,
      )
      if ('status' in changes)
        throw new TerminalError('ctx.patch cannot change status. Return it, or use ctx.saveStatus.')
      return changes
    }
    const patched = await this.#run.userCall.write(() =>
      this.#scope.turns.take(kind, address, () =>
        guardedPatch(scope, { operation: 'patch', kind, address, uid: uidOf(ref), patchFor }),
      ),
    )
    return patched && decodeOrRaw(kind, patched)
  }

  delete = async (kind: Kind, ref: ObjectRef, options?: DeleteOptions): Promise<void> => {
    const address = this.#addressOf(kind, ref)
    dependOn(this.#scope, kind, address)
    await this.client.delete(kind, address, { ...options, uid: options?.uid ?? uidOf(ref) })
  }

  saveStatus = async (fields: Fields, options?: DryRunOptions): Promise<void> => {
    this.#checkOptions('saveStatus', options)
    const scope = scopeFor(this.#scope, options)
    const { turns, reconciled } = scope
    const save = (): Promise<void> =>
      turns.take(reconciled.kind, reconciled.address, () => this.#run.deps.status.save(scope, fields))
    // An outside id is worth keeping even after the deadline, and it is safe to: the key is still locked.
    await this.#run.userCall.write(save, { evenAfterDeadline: true })
  }

  event = (reason: string, message: string, options: { type?: 'Normal' | 'Warning' } = {}): void => {
    this.#checkOptions('event', options)
    const { type = 'Normal' } = options
    const { reconciled, fieldManager } = this.#scope
    const object = reconciled.current
    if (object) this.#run.deps.events.record(fieldManager, object, { type, reason, message })
  }

  isServed = (kind: Kind): boolean => {
    const entries = this.#scope.watches.entriesFor(kind)
    if (entries.length === 0)
      throw new TerminalError(`ctx.isServed needs ${kind.kind} in the controller's owns or watches.`)
    return entries.every(({ informer }) => informer.served)
  }

  now = (): number => this.#run.deps.world.clock.now()

  #checkOptions(call: keyof typeof optionNames, options: object | undefined): void {
    refuseUnknownOptions(`ctx.${call}`, options ?? {}, optionNames[call])
  }

  #addressOf(kind: Kind, ref: ObjectRef): Address {
    const address = addressOf(kind, ref, this.#scope.reconciled.address.namespace)
    if (kind.namespaced && !address.namespace) {
      throw new TerminalError(`${kind.kind} ${address.name} needs a namespace. Pass { namespace, name }.`)
    }
    return address
  }
}

// A module that no type checker has seen may leave it out, and deserves the error about the missing name.
const withMetadata = (object: Partial<Manifest>): Manifest => ({ ...object, metadata: object.metadata ?? {} })
