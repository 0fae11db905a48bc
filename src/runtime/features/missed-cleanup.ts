// Reports an object that leaves the watch although it has a finalizer of ours, and so gets no cleanup.
import { keyOf } from '../../kube/kind.js'
import { outsideFinalizer } from '../ownership/marks.js'
import { defineFeature } from './registry.js'

defineFeature(({ config, watches, isHeld, events, log }) => {
  const { finalizer, outside, selector } = config.options
  const ours = [...(finalizer ? [finalizer.name] : []), ...(outside?.length ? [outsideFinalizer] : [])]
  if (ours.length === 0) return undefined
  watches.primary.listen({
    onChange({ object, deleted, relisted }) {
      const { deletionTimestamp, finalizers, uid } = object.metadata
      const name = deleted && !deletionTimestamp && ours.find((each) => finalizers?.includes(each))
      const key = keyOf(object.metadata)
      if (!name || !isHeld(key)) return
      if (selector) {
        // Leaving the selector looks like a deletion. No cleanup follows, since another controller may have it now.
        const message = `It no longer matches this controller's selector, but keeps the finalizer ${name}. Restore its labels before you delete it.`
        log.warn({ object: key }, message)
        events.record(config.fieldManager, object, { type: 'Warning', reason: 'LeftSelector', message })
      } else if (!relisted) {
        // The server's DELETE looks for finalizers once, and then deletes whatever version there is.
        const message = `The API server has deleted it just as it got the finalizer ${name}, so no cleanup runs. Look for what its last reconcile has made.`
        log.error({ object: key, uid }, message)
      }
    },
  })
  return undefined
})
