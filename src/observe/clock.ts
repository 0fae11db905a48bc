/**
 * Why a timer was set, so that a test clock can skip some waits and hold others.
 * - `retry`: a wait before trying again, or before probing a full pool.
 * - `requeue`: a controller's `requeueAfter`.
 * - `timeout`: a deadline or a period.
 */
export type TimerPurpose = 'retry' | 'requeue' | 'timeout'

/** The source of time and timers. Replace it to test without waiting. */
export interface Clock {
  /** Milliseconds since 1970. It can jump. */
  now(): number
  /** Milliseconds since some fixed moment. It never jumps. */
  monotonic(): number
  /** Calls back once after `ms`, and returns a function that cancels the call. */
  after(ms: number, callback: () => void, purpose?: TimerPurpose): () => void
  /** Calls back once the work that is ready has run, with no time passing. Default: `setImmediate`. */
  nextTurn?(callback: () => void): void
}

/** Returns a number from 0 up to 1, as `Math.random` does. */
export type Random = () => number

// Node.js fires a longer timeout at once.
const longestTimeout = 2 ** 31 - 1

/** The machine's own clock. */
export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, callback) {
    let timer: NodeJS.Timeout
    const arm = (left: number): void => {
      timer =
        left > longestTimeout
          ? setTimeout(arm, longestTimeout, left - longestTimeout)
          : setTimeout(callback, left)
    }
    arm(ms)
    return () => clearTimeout(timer)
  },
}

/** Calls back in the next turn of the event loop, or in what the clock takes for one. */
export function nextTurn(clock: Clock, callback: () => void): void {
  if (clock.nextTurn) clock.nextTurn(callback)
  else setImmediate(callback)
}

/** Resolves after `ms` on the clock, or rejects with the signal's reason. */
export async function sleep(
  clock: Clock,
  ms: number,
  { signal, purpose }: { signal?: AbortSignal; purpose?: TimerPurpose } = {},
): Promise<void> {
  signal?.throwIfAborted()
  await new Promise<void>((resolve) => {
    const finish = (): void => {
      cancel()
      signal?.removeEventListener('abort', finish)
      resolve()
    }
    const cancel = clock.after(ms, finish, purpose)
    signal?.addEventListener('abort', finish)
  })
  signal?.throwIfAborted()
}

/** Resolves to whether `work` ends within this time, and before the signal aborts. It leaves no timer behind. */
export async function endsWithin(
  clock: Clock,
  ms: number,
  work: Promise<unknown>,
  signal: AbortSignal,
): Promise<boolean> {
  const over = new AbortController()
  const timeUp = sleep(clock, ms, { signal: AbortSignal.any([signal, over.signal]) }).catch(() => {})
  return Promise.race([work.then(() => true), timeUp.then(() => false)]).finally(() => over.abort())
}
