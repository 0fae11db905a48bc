import { messageOf } from '../../base/usage-error.js'
import type { ClassifiedError } from '../../failure/classification.js'
import { asInterruption, asRetriable, classify, isClassifiedConflict } from '../../failure/classify.js'
import { TerminalError } from '../../failure/errors.js'
import { cleanupPolicy, decide } from '../../failure/policy.js'
import type { KubeObject } from '../../kube/kind.js'
import {
  childStalled,
  pausedAnnotation,
  type PauseReason,
  type RecordedState,
} from '../../resource/conditions.js'
import { decode, decodeOrRaw } from '../cache/decode.js'
import { releaseLabelledChildren } from '../children/by-label.js'
import { Children } from '../children/children.js'
import { describeUnready, NotReadyError, standingWhileWaiting, type Unready } from '../children/readiness.js'
import { dropInheritedConditions } from '../children/take-over.js'
import { finishCreations } from '../client/create-once.js'
import { setFinalizer } from '../client/patch.js'
import type { UserStatus } from '../client/status.js'
import { readUncertainWrites } from '../client/track.js'
import type { ControllerConfig } from '../define/define-controller.js'
import { ReconcileContext } from './context.js'
import {
  checkResult,
  keepAttempts,
  nothingToDo,
  outcomeOfError,
  outcomeOfLimit,
  outcomeOfResult,
  type Circumstances,
  type Outcome,
} from './outcome.js'
import type { Reconciliation } from './reconciliation.js'
import type { Recorded } from './report.js'

/**
 * One reconcile of one key: load, gate, call, classify, record and report. It calls the user's code at most
 * once, and never throws. To try again, it returns an outcome that sends the key back to the scheduler.
 */
export const reconcileKey = (run: Reconciliation): Promise<Outcome> =>
  run.reporter.span?.run(() => takeSteps(run)) ?? takeSteps(run)

async function takeSteps(run: Reconciliation): Promise<Outcome> {
  let outcome: Outcome
  let object: KubeObject | undefined
  try {
    object = await load(run)
    outcome = object ? ((await gate(run, object)) ?? (await call(run))) : nothingToDo
  } catch (thrown) {
    outcome = handleError(run, classifyInContext(run, thrown))
  }
  const recorded = await record(run, outcome)
  // 6. Report: the log line, any Event and the metrics.
  run.reporter.report(recorded, run.userCall)
  if (!object) return recorded.outcome
  run.reporter.statusChange(object)
  return followsUpStall(run, object, recorded.outcome)
    ? { ...recorded.outcome, next: { on: 'timer', afterMs: 0, purpose: 'requeue' } }
    : recorded.outcome
}

/** An error that stalls an object ends its reconcile early, so a controller that asks for it gets one more. */
const followsUpStall = ({ deps }: Reconciliation, loaded: KubeObject, { failure, next }: Outcome): boolean =>
  deps.config.options.retry?.reconcileStalled === true &&
  failure?.final === true &&
  next.on === 'change' &&
  deps.status.read(loaded).standing?.state !== 'Stalled'

const leavesStalledAlone = ({ policy, options }: ControllerConfig): boolean =>
  policy.delays !== undefined && !options.retry?.reconcileStalled

/** 1. Load: takes the object from the cache, after finishing the writes that an earlier reconcile could not. */
async function load({ deps, scope, reconciled }: Reconciliation): Promise<KubeObject | undefined> {
  await readUncertainWrites(scope)
  reconciled.load(deps.watches.object(reconciled.key))
  await deps.status.savePending(scope)
  await finishCreations(scope, deps.status)
  return reconciled.current
}

/** 2. Gate: returns an outcome if the user's code must not be called now. Otherwise it stores the finalizer. */
async function gate(run: Reconciliation, object: KubeObject): Promise<Outcome | undefined> {
  const { reconciled, scope, deps } = run
  const { kind, options } = deps.config
  const { finalizer } = options
  const { deletionTimestamp, finalizers = [] } = object.metadata
  if (reconciled.stale) return dropped(run)
  if (deletionTimestamp) {
    const needsCleanup = finalizersOf(deps.config).some((name) => finalizers.includes(name))
    // Only this process may know that the deletion is an orphaning one, so it acts on that at once.
    if (!needsCleanup || deps.watches.orphaning.has(object)) await releaseLabelledChildren(scope)
    return needsCleanup ? remainingWait(run) : nothingToDo
  }

  const pause = pauseOf(deps.config, object)
  await deps.status.showPause(scope, pause)
  if (pause) deps.childWaits.end(reconciled.key)
  if (pause || reconciled.stale) return reconciled.stale ? dropped(run) : nothingToDo

  const { standing, nextRetryTime } = deps.status.read(object)
  const isFinal = standing?.state === 'Stalled' && standing.reason !== childStalled && !nextRetryTime
  if (isFinal && leavesStalledAlone(deps.config)) return nothingToDo
  const wait = remainingWait(run)
  if (wait) return wait

  const fullPool = deps.limits.acquire(object)
  if (fullPool !== undefined) return outcomeOfLimit(fullPool, circumstancesOf(run))

  if (!finalizer || finalizers.includes(finalizer.name)) return undefined
  // An object that fails its schema throws here, and so gets no finalizer.
  const decoded = decode(kind, object)
  if (!(finalizer.when?.(decoded) ?? true)) return undefined
  const stored = await setFinalizer(scope, kind, object, finalizer.name, true)
  return !stored || stored.metadata.deletionTimestamp || reconciled.stale ? dropped(run) : undefined
}

/** The finalizers that `cleanup` stands behind: the controller's own, and those that it has inherited. */
const finalizersOf = ({ options: { finalizer, takeOver } }: ControllerConfig): string[] =>
  finalizer ? [...(takeOver?.finalizers ?? []), finalizer.name] : []

function pauseOf({ kind, options }: ControllerConfig, object: KubeObject): PauseReason | undefined {
  if (object.metadata.annotations?.[pausedAnnotation] === 'true') return 'PausedByAnnotation'
  const paused: unknown = options.paused?.(decode(kind, object))
  if (paused instanceof Promise) throw new TerminalError('The function given as paused must not be async.')
  return paused ? 'PausedByController' : undefined
}

/** A recorded `nextRetryTime` holds across restarts and resyncs, until the scheduler says that the wait has ended. */
function remainingWait(run: Reconciliation): Outcome | undefined {
  const { request, deps } = run
  const { before, now } = circumstancesOf(run)
  const afterMs = Date.parse(before.nextRetryTime ?? '') - now
  if (request.timer === 'ended' || !(afterMs > 0)) return undefined
  // After a restart we no longer know what the failed reconcile read, so any watched object might be it.
  if (request.timer === 'none')
    for (const { kind } of deps.config.watches) deps.readTracker.onCollection(request.key, kind, undefined)
  return {
    next: { on: 'timer', afterMs, purpose: before.standing?.state === 'Stalled' ? 'requeue' : 'retry' },
  }
}

/**
 * 3. Call: runs the user's `reconcile`, and prunes children if that returns Ready. For an object that is being
 * deleted it runs `cleanup` instead, and removes the finalizers once that is done.
 */
async function call(run: Reconciliation): Promise<Outcome> {
  const { reconciled, scope, userCall, deps } = run
  const { kind, options } = deps.config
  const object = reconciled.require()
  const atStart = circumstancesOf(run)
  const finalizer = atStart.cleaningUp ? options.finalizer : undefined
  // An object that fails its schema must still be cleaned up, or it could never be deleted.
  const copy = finalizer ? decodeOrRaw(kind, object) : decode(kind, object)
  const children = new Children(scope, deps)
  const ctx = new ReconcileContext(run, children, atStart.before.retryCount)

  deps.readTracker.clear(reconciled.key)
  const returned = await userCall
    .run(() => (finalizer ? finalizer.cleanup(copy, ctx) : options.reconcile(copy, ctx)))
    .catch((thrown: unknown) => {
      if (!(thrown instanceof NotReadyError)) throw thrown
    })
  const circumstances = { ...atStart, now: deps.world.clock.now() }
  const result = checkResult(returned, circumstances)
  const outcome = outcomeOfResult(result, circumstances, leavesStalledAlone(deps.config))
  if (result.status !== undefined) outcome.fields = deps.status.check(result.status)
  if (options.takeOver?.managers && deps.status.isVisible && !finalizer && !reconciled.stale)
    await dropInheritedConditions(scope, options.takeOver.managers, outcome.fields?.conditions)

  if (outcome.state?.standing.state !== 'Ready') return awaiting(run, outcome, undefined)
  if (children.blockedBy) {
    const stopped = { ...outcome, stoppedAt: describeUnready(children.blockedBy) }
    return awaiting(run, stopped, children.blockedBy, result.progressed ? undefined : atStart.before)
  }
  if (finalizer) {
    for (const name of finalizersOf(deps.config)) await setFinalizer(scope, kind, object, name, false)
    await releaseLabelledChildren(scope)
    return awaiting(run, nothingToDo, undefined)
  }
  // This comes before readiness, since an old child may hold what its replacement needs.
  const whyKept = reconciled.stale ? undefined : await children.prune()
  if (whyKept) {
    ctx.log.warn({}, whyKept)
    ctx.event('PruneSkipped', whyKept, { type: 'Warning' })
  }
  const unready = children.firstUnready()
  return awaiting(run, unready ? { ...outcome, awaitsRollout: true } : outcome, unready)
}

/** The outcome for an owner that waits for a child, if it does. `attempts` are those that it keeps. */
async function awaiting(
  { deps, reconciled }: Reconciliation,
  outcome: Outcome,
  unready: Unready | undefined,
  attempts: RecordedState = { retryCount: 0 },
): Promise<Outcome> {
  if (!unready) {
    deps.childWaits.end(reconciled.key)
    return outcome
  }
  const standing = await standingWhileWaiting(deps.childWaits, reconciled.key, unready)
  return { ...outcome, state: keepAttempts(attempts, standing) }
}

/** 4. Classify: gives an error its class. The retry policy, the hooks, the log and the metrics all use this one. */
function classifyInContext(run: Reconciliation, thrown: unknown): ClassifiedError {
  const { pause, draining, isHeld, host } = run.deps
  const error = classify(thrown)
  const otherCluster = (error.apiError?.host ?? host) !== host
  const object = run.reconciled.current
  const outage = pause.active || pause.outages !== run.outagesBefore
  const leaving = draining.aborted || !isHeld(run.request.key)
  // What goes wrong during an outage, a shutdown or a hand-over, or once the object is gone, is not the object's fault.
  if (outage || leaving || !object) return asInterruption(error)
  // Nothing pauses for another cluster, so its outage is a failure like that of any other service.
  if (otherCluster && error.class === 'Transient' && !isClassifiedConflict(error)) return asRetriable(error)
  // Cleanup never gives up, or the object could never be deleted.
  if (object.metadata.deletionTimestamp && error.class === 'Terminal') return asRetriable(error)
  return error
}

/** Tells the reporter about a classified error, and asks the retry policy what follows it. */
function handleError(run: Reconciliation, error: ClassifiedError): Outcome {
  run.reporter.error(error)
  const circumstances = circumstancesOf(run)
  const { before, streak, now, random, cleaningUp } = circumstances
  const history = {
    ...streak,
    retryCount: before.retryCount,
    transientForMs: now - (streak.transientSince ?? now),
  }
  const policy = cleaningUp ? cleanupPolicy : run.deps.config.policy
  return outcomeOfError(error, decide(error, history, policy, random), circumstances)
}

/** 5. Record: writes the outcome to status. If the server refuses that, it tries once to record the refusal. */
async function record(run: Reconciliation, outcome: Outcome): Promise<Recorded> {
  try {
    return await writeOutcome(run, outcome)
  } catch (refusal) {
    try {
      return await writeOutcome(run, handleError(run, classifyInContext(run, refusal)))
    } catch (thrown) {
      // No attempt can be counted without a status write, so all that is left is to say so and back off.
      const error = {
        ...classifyInContext(run, thrown),
        message: `Cannot write status: ${messageOf(thrown)}`,
      }
      if (error.class !== 'Transient' || error.cause === 'dependency') run.reporter.cannotRecord(error)
      return { outcome: handleError(run, asInterruption(error)), written: 'unchanged' }
    }
  }
}

async function writeOutcome(run: Reconciliation, outcome: Outcome): Promise<Recorded> {
  const { reconciled, scope, deps } = run
  if (!reconciled.stale) {
    if (!outcome.state) return { outcome, written: 'unchanged' }
    const written = await deps.status.write(
      scope,
      outcome.state,
      outcome.fields ?? failureFields(run, outcome),
    )
    if (written !== 'stale') return { outcome, written }
  }
  return { outcome: { ...dropped(run), error: outcome.error }, written: 'stale' }
}

/** The status fields that the user's `onFailure` adds to a failure or a parking. */
function failureFields(
  { deps, reconciled, reporter }: Reconciliation,
  { failure }: Outcome,
): UserStatus | undefined {
  const { kind, options } = deps.config
  try {
    const fields = failure && options.onFailure?.(decodeOrRaw(kind, reconciled.require()), { ...failure })
    return fields && deps.status.check(fields)
  } catch (error) {
    reporter.log.error(
      { error: messageOf(error) },
      'onFailure failed, so the failure is recorded without its fields',
    )
    return undefined
  }
}

/** The outcome when the object has changed under this reconcile: a new one starts at once, unless the object is gone. */
const dropped = ({ reconciled }: Reconciliation): Outcome =>
  reconciled.current ? { next: { on: 'stale' } } : nothingToDo

function circumstancesOf({ deps, request, reconciled: { current } }: Reconciliation): Circumstances {
  return {
    before: current ? deps.status.read(current) : { retryCount: 0 },
    streak: request.streak,
    now: deps.world.clock.now(),
    random: deps.world.random,
    cleaningUp: current?.metadata.deletionTimestamp !== undefined,
  }
}
