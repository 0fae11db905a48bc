import { messageOf } from '../../base/usage-error.js'
import type { ClassifiedError } from '../../failure/classification.js'
import { isServersOwn } from '../../failure/classify-api-error.js'
import {
  asDependencyFailure,
  asInterruption,
  asRetriable,
  classify,
  isClassifiedConflict,
} from '../../failure/classify.js'
import { cleanupPolicy, decide } from '../../failure/policy.js'
import { decode, decodeOrRaw } from '../cache/decode.js'
import type { UserStatus } from '../write/status.js'
import { readUncertainWrites, uncertainWrites } from '../write/write.js'
import { ReconcileContext } from './context.js'
import type { Feature, UserCode } from './feature.js'
import {
  checkResult,
  isFinished,
  nothingToDo,
  outcomeOfError,
  outcomeOfResult,
  type Outcome,
} from './outcome.js'
import { circumstancesOf, dropped, lateError, type Reconciliation } from './reconciliation.js'
import type { Recorded } from './report.js'
import { unlessEarlyReturn } from './user-call.js'

/**
 * One reconcile of one key: load, gate, call, classify, record and report. It calls the user's code at most
 * once, and never throws. To try again, it returns an outcome that sends the key back to the scheduler.
 */
export const reconcileKey = (run: Reconciliation, features: readonly Feature[]): Promise<Outcome> =>
  run.reporter.follow(async () => {
    let outcome: Outcome
    try {
      await load(run, features)
      outcome = run.reconciled.current
        ? ((await gate(run, features)) ?? (await call(run, features)))
        : nothingToDo
    } catch (thrown) {
      outcome = handleError(run, classifyInContext(run, thrown))
    }
    const recorded = await record(run, outcome)
    // 6. Report: the log line, any Event and the observer.
    run.reporter.report(recorded, run.userCall)
    run.reporter.statusChange()
    return recorded.outcome
  })

/** 1. Load: takes the object from the cache, and finishes what an earlier reconcile could not. */
async function load(run: Reconciliation, features: readonly Feature[]): Promise<void> {
  const { deps, scope, reconciled } = run
  const uncertain = deps.states.get(reconciled.key, uncertainWrites)
  if (uncertain) await readUncertainWrites(scope, uncertain.values())
  reconciled.load(deps.watches.object(reconciled.key))
  for (const feature of features) if (feature.load) await feature.load(run)
}

/** 2. Gate: returns an outcome if the user's code must not be called now. */
async function gate(run: Reconciliation, features: readonly Feature[]): Promise<Outcome | undefined> {
  for (const feature of features) {
    if (run.reconciled.stale) break
    const outcome = feature.before && (await feature.before(run, run.reconciled.require()))
    if (outcome) return outcome
  }
  return run.reconciled.stale ? dropped(run) : undefined
}

/** 3. Call: runs the user's code, and lets each feature act on its result. */
async function call(run: Reconciliation, features: readonly Feature[]): Promise<Outcome> {
  const { reconciled, userCall, deps } = run
  const atStart = circumstancesOf(run)
  const code = atStart.cleaningUp ? await cleanupOf(run, features) : reconcileOf(run)
  if (reconciled.stale) return dropped(run)
  let calledFor: Feature | undefined
  const ctx = new ReconcileContext(run, atStart.before.retryCount, (feature) => (calledFor = feature))
  const extensions = features.flatMap((feature) => feature.extend?.(run, ctx) ?? [])

  deps.readTracker.clear(reconciled.key)
  const late = deps.states.get(reconciled.key, lateError)
  deps.states.delete(reconciled.key, lateError)
  const returned = code && (await userCall.run(() => code(ctx)).catch(unlessEarlyReturn))
  if (late) throw late.error

  const circumstances = { ...atStart, now: deps.world.clock.now() }
  const result = checkResult(returned, circumstances)
  let outcome = outcomeOfResult(result, circumstances)
  if (result.status !== undefined) outcome.fields = deps.status.check(result.status)
  for (const feature of [calledFor, ...extensions, ...features])
    if (feature?.after) outcome = await feature.after(run, outcome, result)
  return atStart.cleaningUp && isFinished(outcome) ? nothingToDo : outcome
}

function reconcileOf({ deps: { config }, reconciled }: Reconciliation): UserCode {
  const copy = decode(config.kind, reconciled.require())
  return (ctx) => config.options.reconcile(copy, ctx)
}

async function cleanupOf(run: Reconciliation, features: readonly Feature[]): Promise<UserCode | undefined> {
  for (const feature of features) {
    const code = await feature.cleanup?.(run)
    if (code) return code
  }
  return undefined
}

/** 4. Classify: gives an error its class. The retry policy, the hooks, the log and the metrics all use this one. */
function classifyInContext(run: Reconciliation, thrown: unknown): ClassifiedError {
  const { pause, draining, isHeld, host } = run.deps
  const error = classify(thrown)
  const otherCluster = (error.apiError?.host ?? host) !== host
  const object = run.reconciled.current
  const outage = pause.active || pause.outages !== run.outagesBefore
  const leaving = draining.aborted || !isHeld(run.request.key) || run.userCall.interrupted
  // What goes wrong during an outage, a shutdown or a hand-over, or once the object is gone, is not the object's fault.
  if (outage || leaving || !object) return asInterruption(error)
  // Nothing pauses for another cluster, so its outage is a failure like that of any other service.
  if (otherCluster && error.class === 'Transient' && !isClassifiedConflict(error)) return asRetriable(error)
  // Our own server's 500 must not spend the attempts of an object that has nothing wrong with it.
  if (!otherCluster && error.class === 'Retriable' && error.apiError && isServersOwn(error.apiError))
    return asDependencyFailure(error)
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
