import { refuseUnknownOptions } from '../../base/options.js'
import { TerminalError } from '../../failure/errors.js'
import { checkClientOptions } from '../../kube/client-options.js'
import type { Client, DeleteOptions } from '../../kube/client-types.js'
import { uidOf } from '../../kube/client.js'
import { clone, difference, merge, type Fields } from '../../kube/json.js'
import {
  addressOf,
  objectId,
  sameKind,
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
import { refuseIfTooDeep } from '../../kube/too-deep.js'
import { applyChild } from '../children/apply-child.js'
import { createOnce } from '../children/create-once.js'
import { deleteFound, deleteObject } from '../children/delete-child.js'
import { findChild } from '../children/find-child.js'
import { runJob } from '../children/run-job.js'
import type { ChildScope } from '../children/scope.js'
import { changesTo, guardedPatch } from '../write/patch.js'
import { dependOn, query, read, readLiveInTurn } from '../write/reads.js'
import { scopeFor } from '../write/scope.js'
import { ScopedClient } from '../write/scoped-client.js'
import type { Feature } from './feature.js'
import { stopUnlessReady } from './ready.js'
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
  claim: [],
  createOnce: ['dryRun'],
  patch: ['dryRun'],
  saveStatus: ['dryRun'],
  event: ['type'],
}

/** The `ctx` of one call of `reconcile` or `cleanup`. Its methods are bound, so it can be destructured. */
export class ReconcileContext implements Context<KubeObject, Fields> {
  readonly attempt: number
  readonly #use: (feature: Feature) => void
  readonly #run: Reconciliation
  readonly #scope: ChildScope
  #client: Client | undefined

  /** `use` takes a feature that the user's code has called for, which then acts on its result. */
  constructor(run: Reconciliation, attempt: number, use: (feature: Feature) => void) {
    this.#use = use
    this.attempt = attempt
    this.#run = run
    this.#scope = { ...run.scope, fence: () => run.userCall.fence() }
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

  /** A feature replaces it. */
  ensure(): never {
    throw new TerminalError(
      'Give defineController the option outside: [resource], since ctx.ensure needs it.',
    )
  }

  get client(): Client {
    return (this.#client ??= new ScopedClient(this.#scope, this.#run.userCall))
  }

  get = <O extends KubeObject>(
    kind: Kind<O>,
    ref: ObjectRef,
    options?: ReadOptions,
  ): Promise<O | undefined> =>
    this.#call('get', options, async (scope) => {
      const address = this.#addressOf(kind, ref)
      dependOn(scope, kind, address)
      const object = await (options?.live ? readLiveInTurn : read)(scope, kind, address)
      return object && decodeRelated(kind, object)
    })

  list = <O extends KubeObject>(kind: Kind<O>, options: QueryOptions = {}): Promise<O[]> =>
    this.#call('list', options, async (scope) =>
      decodeValid(kind, await query(scope, kind, options), (error) => {
        this.log.warn({ error: messageOf(error) }, 'Left an invalid object out of a list')
        scope.asked.doubt ??= messageOf(error)
      }),
    )

  apply = <O extends KubeObject>(kind: Kind<O>, object: Manifest, options: ChildOptions = {}): Promise<O> =>
    this.#call('apply', options, (scope) => this.#apply(scope, kind, object, options))

  claim = <O extends KubeObject>(kind: Kind<O>, object: Manifest, options?: never): Promise<O | undefined> =>
    this.#call('claim', options, (scope) =>
      this.#apply(scope, kind, object, {}).catch((error: unknown) => {
        if (error instanceof TerminalError && error.reason === 'NotOwned') return undefined
        throw error
      }),
    )

  createOnce = <O extends KubeObject>(
    kind: Kind<O>,
    object: Manifest,
    options?: DryRunOptions,
  ): Promise<O | undefined> =>
    this.#call('createOnce', options, async (scope) => {
      this.#warnIfUndeclared('ctx.createOnce', kind)
      const child = await createOnce(scope, kind, withMetadata(object))
      return child && made(scope, kind, child)
    })

  runJob = (job: JobManifest, options: RunJobOptions = {}): Promise<Job> =>
    this.#call('runJob', options, async (scope) =>
      made(scope, Job, await runJob(scope, { ...job, ...withMetadata(job) }, options)),
    )

  ready = (...children: (KubeObject | undefined)[]): Promise<void> =>
    stopUnlessReady(this.#run, children, this.#use)

  child = <O extends KubeObject>(
    kind: Kind<O>,
    ref: ObjectRef,
    options?: ReadOptions,
  ): Promise<O | undefined> =>
    this.#call('child', options, async (scope) => {
      const child = await findChild(scope, kind, this.#addressOf(kind, ref), options?.live)
      return child && decodeRelated(kind, child)
    })

  deleteChild = (kind: Kind, ref: ObjectRef, options?: DryRunOptions): Promise<void> =>
    this.#call('deleteChild', options, (scope) => {
      const address = this.#addressOf(kind, ref)
      return deleteFound(scope, { kind, address }, ({ number }) =>
        findChild(scope, kind, address, number > 0),
      )
    })

  patch = <O extends KubeObject>(
    kind: Kind<O>,
    ref: ObjectRef,
    edit: Edit<O>,
    options?: DryRunOptions,
  ): Promise<O | undefined> =>
    this.#call('patch', options, async (scope) => {
      const address = this.#addressOf(kind, ref)
      dependOn(scope, kind, address)
      const patchFor = (current: KubeObject): Fields => patchOf(kind, current, edit)
      const patched = await guardedPatch(scope, {
        operation: 'patch',
        kind,
        address,
        uid: uidOf(ref),
        patchFor,
      })
      return patched && decodeOrRaw(kind, patched)
    })

  delete = (kind: Kind, ref: ObjectRef, options?: DeleteOptions): Promise<void> =>
    this.#run.userCall.track(async () => {
      checkClientOptions('delete', options)
      const scope = scopeFor(this.#scope, options)
      const address = this.#addressOf(kind, ref)
      dependOn(scope, kind, address)
      await deleteObject(scope, { kind, address }, { ...options, uid: options?.uid ?? uidOf(ref) })
    })

  saveStatus = (fields: Fields, options?: DryRunOptions): Promise<void> =>
    this.#call('saveStatus', options, (scope) => {
      // An outside id is worth keeping even after the deadline.
      const fence = (): void => this.#run.userCall.fence({ evenAfterDeadline: true })
      return this.#run.deps.status.save({ ...scope, fence }, fields)
    })

  event = (reason: string, message: string, options: { type?: 'Normal' | 'Warning' } = {}): void => {
    refuseUnknownOptions('ctx.event', options, optionNames.event)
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

  #call<T>(
    name: keyof typeof optionNames,
    options: object | undefined,
    work: (scope: ChildScope) => Promise<T>,
  ): Promise<T> {
    return this.#run.userCall.track(() => {
      if (options) refuseUnknownOptions(`ctx.${name}`, options, optionNames[name])
      return work(scopeFor(this.#scope, options))
    })
  }

  async #apply<O extends KubeObject>(
    scope: ChildScope,
    kind: Kind<O>,
    object: Manifest,
    options: ChildOptions,
  ): Promise<O> {
    if (options.owner !== false) this.#warnIfUndeclared('ctx.apply', kind)
    return made(scope, kind, await applyChild(scope, kind, withMetadata(object), options))
  }

  #owns(kind: Kind): boolean {
    return this.#run.deps.config.owns.some((entry) => sameKind(entry.kind, kind))
  }

  #warnIfUndeclared(call: string, kind: Kind): void {
    const { config, warnings } = this.#run.deps
    if (this.#owns(kind) || sameKind(kind, config.kind)) return
    warnings.warn(
      { controller: config.name, kind: kind.kind },
      `${call}: controller ${config.name} does not own ${kind.kind}, so it has no generated permission for it, and does not repair a change to one. Add ${kind.kind} to its owns.`,
    )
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

/** Notes a child that this reconcile has made, and gives the user's copy of it. */
function made<O extends KubeObject>({ asked, dryRun }: ChildScope, kind: Kind<O>, object: KubeObject): O {
  if (!dryRun) asked.made.set(objectId(kind, object.metadata), { kind, object })
  return decodeRelated(kind, object)
}

/** The merge patch that an edit of `ctx.patch` stands for. */
function patchOf<O extends KubeObject>(kind: Kind<O>, current: KubeObject, edit: Edit<O>): Fields {
  refuseIfTooDeep(current)
  const draft = decodeOrRaw(kind, current)
  const before = clone(draft)
  const patch: unknown = typeof edit === 'function' ? edit(draft) : edit
  if (patch instanceof Promise) throw new TerminalError('The function given to ctx.patch must not be async.')
  const edited = merge(copyOf(current), difference(before, clone(draft)))
  const changes = changesTo(
    current,
    typeof patch === 'object' && patch ? merge(edited, clone(patch)) : edited,
  )
  if ('status' in changes)
    throw new TerminalError('ctx.patch cannot change status. Return it, or use ctx.saveStatus.')
  return changes
}
