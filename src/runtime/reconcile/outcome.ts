import { toMs } from '../../base/duration.js'
import type { ClassifiedError } from '../../failure/classification.js'
import { backoffDelay } from '../../failure/backoff.js'
import { PlannedWait, TerminalError } from '../../failure/errors.js'
import type { RetryDecision } from '../../failure/policy.js'
import { isFields } from '../../kube/json.js'
import type { Random } from '../../observe/clock.js'
import {
  deniedAndRetried,
  parkedIn,
  ready,
  type RecordedState,
  type Standing,
} from '../../resource/conditions.js'
import type { UserStatus } from '../write/status.js'
import type { Failure, Note } from '../define/controller-types.js'
import type { Next, Streak } from './request.js'
import type { NewState } from './status-store.js'

/** What a reconcile has decided. The functions here that make one do no I/O. */
export interface Outcome {
  next: Next
  /** What to record. A Transient error records nothing, unless it keeps coming. */
  state?: NewState
  /** The user's status fields, to record in the same write. */
  fields?: UserStatus
  /** The failure or parking that `state` records, as `onFailure` is told it. */
  failure?: Failure
  error?: ClassifiedError
  /** The child at which `ctx.ready` ended the user's code. */
  stoppedAt?: string
  /** The user's code ran to its end, and only a child keeps the object from being Ready. */
  awaitsRollout?: boolean
}

export const nothingToDo: Outcome = { next: { on: 'change' } }

/** Whether the outcome would make the object Ready, or end its cleanup. */
export const isFinished = ({ state }: Outcome): boolean => state?.standing.state === 'Ready'

/** What an outcome depends on, besides the result or the error. */
export interface Circumstances {
  /** The state that was recorded before this reconcile. */
  before: RecordedState
  streak: Streak
  now: number
  random: Random
  cleaningUp: boolean
}

/** What `reconcile` or `cleanup` returned, once its names have been checked. */
export interface CheckedResult {
  status?: unknown
  waiting?: unknown
  failed?: unknown
  requeueAfter?: number | string
  progressed?: unknown
  prune?: unknown
}

const resultNames = ['status', 'waiting', 'failed', 'requeueAfter', 'progressed', 'prune']
const cleanupResultNames = ['waiting', 'requeueAfter']

/** Refuses unknown names, since a misspelt `waiting` would otherwise report Ready. */
export function checkResult(returned: unknown, { cleaningUp }: Circumstances): CheckedResult {
  const result = returned ?? {}
  const names = cleaningUp ? cleanupResultNames : resultNames
  const unknown = isFields(result) ? Object.keys(result).find((name) => !names.includes(name)) : typeof result
  if (isFields(result) && unknown === undefined) return result
  const message = `The controller returned ${isFields(result) ? `"${unknown}"` : `a ${unknown}`}. Return nothing, or some of: ${names.join(', ')}.`
  throw new TerminalError(message, { reason: 'InvalidResult' })
}

export function outcomeOfResult(
  { waiting, failed, requeueAfter, progressed }: CheckedResult,
  { before, streak, random, cleaningUp }: Circumstances,
): Outcome {
  const requeue = requeueAfter === undefined ? undefined : requeueOf(requeueAfter, streak, random)

  let standing = ready
  if (isNote(failed)) standing = standingFor('Stalled', 'Failed', failed)
  else if (isNote(waiting)) standing = standingFor('Reconciling', 'Waiting', waiting)
  else if (cleaningUp && requeue) standing = standingFor('Reconciling', 'Deleting', 'Cleaning up')

  const state =
    standing.state === 'Ready' || progressed ? { standing, retryCount: 0 } : keepAttempts(before, standing)
  return { next: requeue ?? { on: 'change' }, state }
}

const overdueBackoff = { baseMs: 100, maxMs: 300_000 }

/** A time that has just passed means now. If it stays in the past, the waits grow, or the object would loop hot. */
function requeueOf(
  after: number | string,
  { overdueRequeues }: Streak,
  random: Random,
): Next & { afterMs: number } {
  if (typeof after === 'number' && after < 0)
    return {
      on: 'overdue',
      afterMs: overdueRequeues && backoffDelay(overdueBackoff, overdueRequeues, random),
    }
  return { on: 'timer', afterMs: toMs(after, 'requeueAfter'), purpose: 'requeue' }
}

/** Turns the retry policy's decision about an error into what to record and what to wait for. */
export function outcomeOfError(
  error: ClassifiedError,
  decision: RetryDecision,
  { before, now, cleaningUp }: Circumstances,
): Outcome {
  const message = cleaningUp ? `Cleanup failed: ${error.message}` : error.message
  const failing = (next: Next, state: NewState, facts: FailureFacts): Outcome => ({
    next,
    state,
    error,
    failure: { ...failureOf(state, now, facts), error: error.thrown },
  })

  switch (decision.action) {
    case 'backoff': {
      const isPlanned = error.thrown instanceof PlannedWait
      const reason = isPlanned ? 'WaitingForChild' : 'Transient'
      const state = keepAttempts(before, { state: 'Reconciling', reason, message })
      const next: Next = { on: 'backoff', afterMs: decision.afterMs }
      return { error, next, ...((decision.show || isPlanned) && { state }) }
    }
    case 'park': {
      const { pool } = decision
      const parkedBy = error.class === 'Capacity' && error.isQuota ? 'quota' : 'error'
      const state = keepAttempts(before, parkedIn(pool))
      return failing({ on: 'pool', pool }, state, { class: 'Capacity', final: false, pool, parkedBy })
    }
    case 'retry': {
      const { retryCount, afterMs } = decision
      const standing: Standing = { state: 'Reconciling', reason: 'Retriable', message }
      const state = {
        standing,
        retryCount,
        lastRetryTime: timeText(now),
        nextRetryTime: timeText(now + afterMs),
      }
      return failing({ on: 'timer', afterMs, purpose: 'retry' }, state, { class: 'Retriable', final: false })
    }
    case 'stall': {
      if (decision.afterMs !== undefined) {
        const next: Next = { on: 'denial', afterMs: decision.afterMs }
        const standing = deniedAndRetried(decision.reason, message)
        if (isSameDenial(before.standing, standing)) return { error, next }
        return failing(next, keepAttempts(before, standing), { class: 'Terminal', final: true })
      }
      const exhausted = error.class === 'Retriable'
      const state = keepAttempts(before, {
        state: 'Stalled',
        reason: decision.reason,
        message: exhausted
          ? `Retriable error on each of ${before.retryCount + 1} attempts: ${message}`
          : message,
      })
      return failing({ on: 'change' }, state, { class: exhausted ? 'Retriable' : 'Terminal', final: true })
    }
  }
}

/** A webhook may put a time or a request's id in its message. That is no news, and must not cost a write. */
function isSameDenial(recorded: Standing | undefined, latest: Standing): boolean {
  // The server quotes names, and those do matter.
  const withoutFigures = (message: string): string =>
    message.replace(/"[^"]*"|[\w-]+/g, (word) => (/^[^"]*\d/.test(word) ? '' : word))
  return recorded?.state === 'Stalled' && withoutFigures(recorded.message) === withoutFigures(latest.message)
}

type FailureFacts = Pick<Failure, 'class' | 'final' | 'pool' | 'parkedBy'>

export const failureOf = (
  { standing, retryCount }: NewState,
  time: number,
  facts: FailureFacts,
): Failure => ({
  ...facts,
  reason: standing.reason,
  message: standing.message,
  retryCount,
  time,
})

export const keepAttempts = ({ retryCount, lastRetryTime }: RecordedState, standing: Standing): NewState => ({
  standing,
  retryCount,
  lastRetryTime,
})

const isNote = (note: unknown): note is Note | true => note !== undefined && note !== null && note !== false

function standingFor(state: Standing['state'], reason: string, note: Note | true): Standing {
  if (typeof note === 'object') return { state, reason: note.reason || reason, message: note.message ?? '' }
  return { state, reason, message: note === true ? '' : String(note) }
}

export const timeText = (ms: number): string => new Date(ms).toISOString()
