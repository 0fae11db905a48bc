// What a policy with `retry.delays` adds: its Stalled is final, unless `reconcileStalled` says otherwise.
import { childMissing, childStalled, type Standing } from '../../resource/conditions.js'
import type { ControllerDeps } from '../reconcile/deps.js'
import type { Feature } from '../reconcile/feature.js'
import { nothingToDo, timeText } from '../reconcile/outcome.js'
import { defineFeature } from './registry.js'

const isFinal = (standing: Standing | undefined): boolean =>
  standing?.state === 'Stalled' && ![childStalled, childMissing].includes(standing.reason)

const leaveStalledAlone = ({ status, world }: ControllerDeps): Feature => ({
  before(_, object) {
    const { standing, nextRetryTime } = status.read(object)
    return isFinal(standing) && !nextRetryTime && !object.metadata.deletionTimestamp ? nothingToDo : undefined
  },

  // The time in status is what lets a Stalled object with a timer, such as `requeueAfter`, past the gate above.
  after(_, outcome) {
    const { state, next } = outcome
    if (!state || !isFinal(state.standing) || !('afterMs' in next)) return outcome
    return { ...outcome, state: { ...state, nextRetryTime: timeText(world.clock.now() + next.afterMs) } }
  },
})

/** An error that stalls an object ends its reconcile early, so it gets one more. */
const reconcileStalled = ({ status, queue }: ControllerDeps): Feature => ({
  ended({ reconciled: { key, loaded } }, { failure, next }) {
    const hasJustStalled = failure?.final && loaded && status.read(loaded).standing?.state !== 'Stalled'
    if (hasJustStalled && next.on === 'change') queue.add(key, 'requeue')
  },
})

defineFeature((deps) => {
  const { policy, options } = deps.config
  if (!policy.delays) return undefined
  return options.retry?.reconcileStalled ? reconcileStalled(deps) : leaveStalledAlone(deps)
})
