// Keeps an object from being reconciled until it has a slot in each of the controller's `limits`.
import { keyOf } from '../../kube/kind.js'
import { parkedIn } from '../../resource/conditions.js'
import { cachedReader } from '../capacity/cached-reader.js'
import { Limits } from '../capacity/limits.js'
import { isUnrecorded } from '../ownership/marks.js'
import { failureOf, keepAttempts, type Circumstances, type Outcome } from '../reconcile/outcome.js'
import { circumstancesOf } from '../reconcile/reconciliation.js'
import { defineFeature } from './registry.js'

defineFeature((deps) => {
  const { config, status, states, watches, queue, isHeld } = deps
  if (!config.options.limits?.length) return undefined
  const limits = new Limits({
    kind: config.kind,
    limits: config.options.limits,
    status,
    states,
    onAcquired: (key) => queue.add(key, 'capacity'),
    readerFor: (object) => cachedReader(deps, object),
  })
  // A limit's `max` reads only the cache.
  if (config.options.limits.some(({ max }) => typeof max === 'function'))
    for (const { informer } of watches.owned) informer.want('all')
  const unrecorded = watches.indexChildren(watches.owned, isUnrecorded)
  watches.primary.listen({
    onChange({ object, previous, deleted }) {
      if (!previous && !deleted && isHeld(keyOf(object.metadata))) limits.request(object)
    },
  })

  return {
    start: (objects) => limits.rebuild(objects, ({ metadata }) => unrecorded.of(keyOf(metadata)).length > 0),

    before(run, object) {
      const fullPool = object.metadata.deletionTimestamp ? undefined : limits.acquire(object)
      return fullPool === undefined ? undefined : parked(fullPool, circumstancesOf(run))
    },

    ended({ reconciled: { current } }, outcome) {
      if (current && ranToItsEnd(outcome)) limits.releaseUnused(current)
    },
  }
})

function parked(pool: string, { before, now }: Circumstances): Outcome {
  const state = keepAttempts(before, parkedIn(pool))
  const failure = failureOf(state, now, { class: 'Capacity', final: false, pool, parkedBy: 'limit' })
  return { next: { on: 'slot' }, state, failure }
}

/**
 * Whether the object's status can be trusted to say if it still uses its slots. It cannot before a retry or a
 * `requeueAfter: 0`, since the reconcile may have started work that status does not show yet.
 */
const ranToItsEnd = ({ next, state, error }: Outcome): boolean =>
  next.on === 'change' ||
  next.on === 'denial' ||
  ('afterMs' in next && next.afterMs > 0 && state !== undefined && !error)
