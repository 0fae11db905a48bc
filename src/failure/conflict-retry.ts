import { sleep, type Clock, type Random } from '../observe/clock.js'
import { messageOf, UsageError } from '../base/usage-error.js'
import { backoffDelay } from './backoff.js'
import { isConflict } from './classify.js'
import { helperDefaults } from './defaults.js'

/** How often a conflicting write is tried again. */
export interface ConflictBudget {
  /** Tries after the first. 0 means one write. Default: 3. */
  retries?: number
  /** The longest first wait. Each later one doubles, up to 30 s. Default: 200. */
  baseMs?: number
}

/** Options of {@link withConflictRetry}. */
export interface ConflictRetryOptions extends ConflictBudget {
  /** Ends a wait, and stops further tries. */
  signal?: AbortSignal
  /** Gets a line for each retry, and one warning after the last. Default: no log. */
  log?: Record<'info' | 'warn', (fields: object, message: string) => void>
  /** Names the write in the log. Default: `write`. */
  operation?: string
  /** Called for each conflict. `last` is true for the one that is thrown. */
  onConflict?: (error: unknown, last: boolean) => void
  clock?: Clock
  random?: Random
}

export function checkConflictBudget({ retries = 3, baseMs = 200 }: ConflictBudget): Required<ConflictBudget> {
  if (!Number.isInteger(retries) || retries < 0) {
    throw new UsageError(`The number of conflict retries is ${retries}. Use a whole number, 0 or more.`)
  }
  if (!Number.isFinite(baseMs) || baseMs < 0) {
    throw new UsageError(`The base wait for conflict retries is ${baseMs}. Use milliseconds, 0 or more.`)
  }
  return { retries, baseMs }
}

/**
 * Calls `write` until it gets past conflicts, at most `retries + 1` times. `attempt` counts from 0.
 * `write` must read afresh each time. Any other error is thrown at once.
 *
 * @example
 * await withConflictRetry(async () => {
 *   const current = await client.get(ConfigMap, 'counter')
 *   if (current) await client.update(ConfigMap, { ...current, data: { seen: 'yes' } })
 * })
 */
export async function withConflictRetry<T>(
  write: (attempt: number) => T | Promise<T>,
  options: ConflictRetryOptions = {},
): Promise<T> {
  const { retries, baseMs } = checkConflictBudget(options)
  const { signal, operation = 'write', clock = helperDefaults.clock } = options
  for (let tries = 1; ; tries++) {
    signal?.throwIfAborted()
    try {
      return await write(tries - 1)
    } catch (error) {
      if (!isConflict(error)) throw error
      const fields = { operation, tries, reason: 'Conflict', code: 409, error: messageOf(error) }
      options.onConflict?.(error, tries > retries)
      if (tries > retries) {
        options.log?.warn(fields, 'Conflict (409): retries are used up')
        throw error
      }
      const waitMs = backoffDelay({ baseMs, maxMs: Math.max(baseMs, 30_000) }, tries, options.random)
      options.log?.info({ ...fields, waitMs }, 'Conflict (409): retrying after a fresh read')
      if (waitMs > 0) await sleep(clock, waitMs, { signal, purpose: 'retry' })
    }
  }
}
