const listenersOf = new WeakMap<AbortSignal, (() => void)[]>()

/**
 * Calls back when the signal aborts, and returns a function that cancels that. Most requests share their client's
 * signal. Its own list of listeners, or a Set, would keep ended requests alive until a full collection.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = listenersOf.get(signal) ?? follow(signal)
  listeners.push(listener)
  return () => {
    const index = listeners.indexOf(listener)
    if (index >= 0) listeners.splice(index, 1)
  }
}

function follow(signal: AbortSignal): (() => void)[] {
  const listeners: (() => void)[] = []
  listenersOf.set(signal, listeners)
  signal.addEventListener('abort', () => listeners.splice(0).forEach((listener) => listener()))
  return listeners
}
