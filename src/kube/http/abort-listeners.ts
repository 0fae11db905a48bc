const listeners = new WeakMap<AbortSignal, Set<() => void>>()

/**
 * The functions to call when this signal aborts. Most requests share their client's signal, and joining a set costs
 * them far less than `addEventListener` does.
 */
export function abortListenersOf(signal: AbortSignal): Set<() => void> {
  const known = listeners.get(signal)
  if (known) return known
  const added = new Set<() => void>()
  listeners.set(signal, added)
  signal.addEventListener('abort', () => added.forEach((listener) => listener()))
  return added
}
