import { brand } from '../base/brand.js'
import { toMs, type Duration } from '../base/duration.js'
import { parseRetryAfter } from './retry-after.js'

/**
 * A failure that will pass by itself. No attempt is spent, and it shows in status only if it keeps coming.
 *
 * @example
 * throw new TransientError('The database is restarting', { retryAfter: '10s' })
 */
export class TransientError extends Error {
  static {
    brand(this, 'TransientError')
  }

  override readonly name: string = 'TransientError'
  readonly retryAfterMs: number | undefined

  /** `retryAfter` may also be the value of a `Retry-After` header. */
  constructor(message?: string, options: ErrorOptions & { retryAfter?: Duration | null } = {}) {
    super(message, options)
    const { retryAfter } = options
    if (typeof retryAfter === 'string') this.retryAfterMs = parseRetryAfter(retryAfter)
    if (retryAfter !== undefined && retryAfter !== null) this.retryAfterMs ??= toMs(retryAfter, 'retryAfter')
  }
}

/** The runtime waits for the end of something that it has begun on purpose. Status shows that at once, and no Event does. */
export class PlannedWait extends TransientError {}

/**
 * A limited resource has run out. The object is parked in `pool` until there is capacity, and spends no attempt.
 *
 * @example
 * throw new CapacityError('No licence is free', { pool: 'licences' })
 */
export class CapacityError extends Error {
  static {
    brand(this, 'CapacityError')
  }

  override readonly name: string = 'CapacityError'
  readonly pool: string

  constructor(message?: string, options: ErrorOptions & { pool?: string } = {}) {
    super(message, options)
    this.pool = options.pool ?? 'default'
  }
}

/**
 * A failure that no retry can fix until a person acts. `reason` becomes the reason of the Stalled condition.
 *
 * @example
 * throw new TerminalError('spec.region must be eu or us', { reason: 'InvalidSpec' })
 */
export class TerminalError extends Error {
  static {
    brand(this, 'TerminalError')
  }

  override readonly name: string = 'TerminalError'
  readonly reason: string

  constructor(message?: string, options: ErrorOptions & { reason?: string } = {}) {
    super(message, options)
    this.reason = options.reason ?? 'Terminal'
  }
}
