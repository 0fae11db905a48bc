/** Takes a rejection that nothing handles, and says whether it was the one that it looks for. */
export interface RejectionWatcher {
  unhandled(reason: unknown, promise: Promise<unknown>): boolean
  /** A handler has come late. */
  handled(promise: Promise<unknown>): void
}

const watchers = new Set<RejectionWatcher>()

function onUnhandled(reason: unknown, promise: Promise<unknown>): void {
  const isClaimed = [...watchers].filter((watcher) => watcher.unhandled(reason, promise)).length > 0
  // With no other listener, Node.js would have ended the process.
  if (!isClaimed && process.listenerCount('unhandledRejection') === 1) throw reason
}

const onHandled = (promise: Promise<unknown>): void => watchers.forEach((watcher) => watcher.handled(promise))

/**
 * Only the engine knows whether an `await` stood in a `try`. This listens to it until the returned function is called,
 * and leaves every other rejection to the process.
 */
export function watchRejections(watcher: RejectionWatcher): () => void {
  if (watchers.size === 0) process.on('unhandledRejection', onUnhandled).on('rejectionHandled', onHandled)
  watchers.add(watcher)
  return () => {
    if (watchers.delete(watcher) && watchers.size === 0)
      process.off('unhandledRejection', onUnhandled).off('rejectionHandled', onHandled)
  }
}
