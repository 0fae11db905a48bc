import { checkConflictBudget, type ConflictBudget } from '../../failure/conflict-retry.js'
import { retryPolicy, type RetryPolicy } from '../../failure/policy.js'
import { fieldOf, isFields, isList } from '../../kube/json.js'
import { sameKind, type Kind, type KubeObject } from '../../kube/kind.js'
import { Pod } from '../../kube/kinds.js'
import { compileSelector } from '../../kube/selector.js'
import { toMs } from '../../base/duration.js'
import { refuseUnknownOptions } from '../../base/options.js'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { isOwnResource } from '../../resource/resource.js'
import { managerPrefix } from '../managed-fields/trim.js'
import type { StatusUpdate } from './context-types.js'
import type {
  AnyControllerOptions,
  Controller,
  ControllerOptions,
  Owned,
  ReconcileReturn,
  Result,
  Verb,
  Watched,
} from './controller-types.js'
import type { SpeltRight } from './mistakes.js'

/**
 * Describes a controller for a kind.
 *
 * @example
 * export default defineController(Greeting, {
 *   owns: [ConfigMap],
 *   async reconcile(greeting, ctx) {
 *     await ctx.apply(ConfigMap, { metadata: { name: greeting.metadata.name }, data: { ...greeting.spec } })
 *   },
 * })
 */
export function defineController<
  T extends KubeObject,
  Owns extends KubeObject[],
  Watches extends KubeObject[],
  Returned extends ReconcileReturn<StatusUpdate<T>> = ReconcileReturn<StatusUpdate<T>>,
>(
  kind: Kind<T>,
  options: ControllerOptions<NoInfer<T>, Owns, Watches, StatusUpdate<NoInfer<T>>, Returned> &
    NoInfer<SpeltRight<Returned, keyof Result, StatusUpdate<T>>>,
): Controller
export function defineController(kind: Kind, options: AnyControllerOptions): Controller {
  if (!isKind(kind) || !isFields(options)) {
    throw new UsageError(
      'defineController takes a kind, from defineResource or evenkeel/kinds, and then its options.',
    )
  }
  const controller = { name: options.name ?? kind.kind.toLowerCase(), kind, options }
  configOf(controller)
  return controller
}

export const isKind = (value: unknown): value is Kind =>
  isFields(value) && typeof value.plural === 'string' && typeof value.apiVersion === 'string'

export const isController = (value: unknown): value is Controller =>
  isFields(value) &&
  isKind(value.kind) &&
  isFields(value.options) &&
  typeof value.options.reconcile === 'function'

/** A controller's options, checked and with defaults filled in. */
export interface ControllerConfig extends Controller {
  fieldManager: string
  owns: Owned[]
  watches: Watched[]
  concurrency: number
  sharded: boolean
  timeoutMs: number
  resyncMs: number
  policy: RetryPolicy
  conflictBudget: Required<ConflictBudget>
}

const optionNames =
  'name reconcile finalizer owns outside watches reads verbs rules sources paused takeOver selector indexes concurrency sharded timeout resync retry conflictRetry limits changeTimeField onFailure onError onStatusChange metrics'.split(
    ' ',
  )
const kindOptionNames = [
  'kind',
  'selector',
  'namespace',
  'metadataOnly',
  'optional',
  'indexes',
  'when',
  'verbs',
]
const verbs: Verb[] = ['create', 'update', 'patch', 'delete', 'logs']

export function configOf(controller: Controller): ControllerConfig {
  const { name, options } = controller
  try {
    check(controller)
    return {
      ...controller,
      fieldManager: managerPrefix + name,
      owns: (options.owns ?? []).map((entry) => kindEntry('owns', entry, ['prune', 'ready', 'byLabel'])),
      watches: (options.watches ?? []).map((entry) => kindEntry('watches', entry, ['map'])),
      concurrency: options.concurrency ?? 16,
      sharded: options.sharded ?? !options.limits?.length,
      timeoutMs: toMs(options.timeout ?? '5m', 'timeout'),
      resyncMs: toMs(options.resync ?? '1h', 'resync'),
      policy: retryPolicy(options.retry),
      conflictBudget: checkConflictBudget(options.conflictRetry ?? {}),
    }
  } catch (error) {
    throw new UsageError(`Controller ${name}: ${messageOf(error)}`)
  }
}

export function expect(condition: boolean, fix: string): void {
  if (!condition) throw new UsageError(fix)
}

function kindEntry(option: string, entry: Kind | Owned | Watched, extra: string[]): Owned & Watched {
  if (isKind(entry)) return { kind: entry }
  expect(isFields(entry) && isKind(entry.kind), `each entry of ${option} must be a kind, or { kind, … }.`)
  refuseUnknownOptions(option, entry, [...kindOptionNames, ...extra])
  compileSelector(entry.selector)
  expect(
    isFunctionIfGiven(entry, 'when'),
    `when in ${option} must be a function of the old and the new object.`,
  )
  checkVerbs(entry.kind, entry.verbs)
  return entry
}

const isFunctionIfGiven = (options: object, name: string): boolean =>
  ['function', 'undefined'].includes(typeof fieldOf(options, name))

function checkVerbs(kind: Kind, given: readonly Verb[] = []): void {
  const known = verbs.filter((verb) => verb !== 'logs' || sameKind(kind, Pod))
  expect(
    isList(given) && given.every((verb) => known.includes(verb)),
    `verbs for ${kind.kind} must be a list of some of: ${known.join(', ')}.`,
  )
}

function checkTakeOver({ takeOver = {}, finalizer }: AnyControllerOptions, name: string): void {
  const { managers = [], finalizers = [] } = takeOver
  refuseUnknownOptions('takeOver', takeOver, ['managers', 'finalizers'])
  expect(
    [managers, finalizers].every((names) => isList(names) && names.every((each) => typeof each === 'string')),
    'takeOver.managers and takeOver.finalizers must be lists of names.',
  )
  expect(
    !managers.includes(managerPrefix + name),
    "takeOver.managers names this controller's own field manager.",
  )
  expect(
    finalizers.length === 0 || finalizer !== undefined,
    'takeOver.finalizers needs a finalizer with a cleanup, which does what the earlier operator did on deletion.',
  )
}

function checkOutside(kind: Kind, { outside = [] }: AnyControllerOptions): void {
  expect(
    isList(outside) && outside.every((each) => isKind(each?.kind) && sameKind(each.kind, kind)),
    `outside must be a list of what defineOutside(${kind.kind}, …) returns.`,
  )
  expect(
    new Set(outside.map(({ name }) => name)).size === outside.length,
    'each entry of outside needs a name of its own.',
  )
}

function check({ name, kind, options }: Controller): void {
  const { finalizer, concurrency = 1, limits = [], reads = [], sources = [] } = options
  expect(
    !('inLeaseName' in options),
    'there is no option "inLeaseName". Remove it, and since this controller then counts in default names, give the names that the running release has: --leader-election-id, --webhook-service, and --name for rbac and manifests.',
  )
  refuseUnknownOptions('defineController', options, optionNames)
  refuseUnknownOptions('retry', options.retry ?? {}, ['delays', 'transientDelay', 'reconcileStalled'])
  refuseUnknownOptions('conflictRetry', options.conflictRetry ?? {}, ['retries', 'baseMs'])
  expect(
    /^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/.test(name),
    'name must be up to 63 letters, digits, dots, dashes or underscores.',
  )
  expect(typeof options.reconcile === 'function', 'reconcile must be a function.')
  expect(Number.isInteger(concurrency) && concurrency > 0, 'concurrency must be a whole number, 1 or more.')
  expect(toMs(options.timeout ?? 1, 'timeout') > 0, 'timeout must be longer than 0.')
  expect(
    [options.owns ?? [], options.watches ?? [], reads, limits].every(isList),
    'owns, watches, reads and limits must be lists.',
  )
  expect(typeof (options.sharded ?? true) === 'boolean', 'sharded must be true or false.')
  expect(
    !options.sharded || limits.length === 0,
    'sharded: true cannot go with limits, since one replica must count all slots. Remove one of them.',
  )
  expect(reads.every(isKind), 'each entry of reads must be a kind.')
  expect(
    !options.onFailure || isOwnResource(kind),
    `onFailure has no effect, since no status is kept for ${kind.kind}. Use onError.`,
  )
  expect(
    !options.onStatusChange || isOwnResource(kind),
    `onStatusChange has no effect, since no status is kept for ${kind.kind}.`,
  )
  expect(
    !options.retry?.reconcileStalled || options.retry.delays !== undefined,
    'retry.reconcileStalled has no effect without retry.delays, since the default policy always does so.',
  )
  expect(
    isList(sources) && sources.every((source) => typeof source === 'function'),
    'sources must be a list of functions.',
  )
  expect(isFunctionIfGiven(options, 'paused'), 'paused must be a function of the object.')
  const { changeTimeField: field } = options
  expect(
    field === undefined || (isOwnResource(kind) && Object.hasOwn(kind.definition.status?.shape ?? {}, field)),
    `changeTimeField names ${field}, which is not in the status schema of ${kind.kind}. Add it there as z.string().`,
  )
  checkVerbs(kind, options.verbs)
  checkTakeOver(options, name)
  checkOutside(kind, options)
  compileSelector(options.selector)
  if (finalizer) {
    refuseUnknownOptions('finalizer', finalizer, ['name', 'when', 'cleanup'])
    expect(
      /^[a-z\d.-]+\/[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/.test(finalizer.name),
      'finalizer.name must look like example.com/cleanup.',
    )
    expect(typeof finalizer.cleanup === 'function', 'finalizer.cleanup must be a function.')
  }
  for (const limit of limits) {
    const validMax = typeof limit.max === 'function' || limit.max >= 0
    expect(
      Boolean(limit.pool) && validMax && typeof limit.holds === 'function',
      'each limit needs a pool, a max of 0 or more, and a holds function.',
    )
  }
}
