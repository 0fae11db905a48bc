import type { Standing } from '../../../resource/conditions.js'
import { EarlyReturn } from '../../reconcile/user-call.js'

/** Ends a reconcile at an outside resource. That spends no attempt and prunes nothing. */
export class Stop extends EarlyReturn {
  constructor(
    readonly standing: Standing,
    /** When to look again. */
    readonly afterMs: number,
    /** Nothing new is known about the resource, so a standing that the owner has already still holds. */
    readonly isNoNews = false,
  ) {
    super(standing.message)
  }
}
