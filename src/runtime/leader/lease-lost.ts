import { TransientError } from '../../failure/errors.js'

/** Ends work that only the leader may do. It spends no attempt. */
export const leaseLost = (): TransientError => new TransientError('This replica no longer holds the lease')
