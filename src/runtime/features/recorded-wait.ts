// A `nextRetryTime` in status holds across restarts, resyncs and replicas, until the scheduler says that it has ended.
import { defineFeature } from './registry.js'

defineFeature(({ config, status, watches, readTracker, queue, world }) => ({
  // Another replica of this controller has just planned a retry. If that ended our wait, the two would never rest.
  intercept(key, { object, previous, deleted, relisted }) {
    if (!previous || deleted || relisted || object.metadata.uid !== watches.object(key)?.metadata.uid)
      return false
    const { nextRetryTime } = status.read(object)
    if (nextRetryTime === undefined || nextRetryTime === status.read(previous).nextRetryTime) return false
    queue.add(key, 'event')
    return true
  },

  before({ request }, object) {
    const { standing, nextRetryTime = '' } = status.read(object)
    const afterMs = Date.parse(nextRetryTime) - world.clock.now()
    if (request.timer === 'ended' || !(afterMs > 0)) return undefined
    // After a restart we no longer know what the failed reconcile read, so any watched object might be it.
    if (request.timer === 'none')
      for (const { kind } of config.watches) readTracker.onCollection(request.key, kind, undefined)
    return { next: { on: 'timer', afterMs, purpose: standing?.state === 'Stalled' ? 'requeue' : 'retry' } }
  },
}))
