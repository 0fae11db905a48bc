import { systemClock, type Clock } from '../../../observe/index.js'
import { createManager } from '../../../runtime/manager/manager.js'
import type { ProcessOptions } from '../run/environment.js'
import { managerOptionsOf } from '../run/manager-options.js'
import {
  openProcessProxy,
  pathsWatchedThrough,
  type ProxyOptions,
  type RealProcess,
} from './process-proxy.js'

/**
 * Stands in for a process with a manager in this one. A crash also stops its timers. Aborting it would be no
 * crash: its requests would fail, and `catch` and `finally` blocks would run that a real crash skips.
 */
export async function createManagerProcess(
  options: ProcessOptions & ProxyOptions,
  clock: Clock,
): Promise<RealProcess> {
  const { proxy, isAlive, cutOff } = await openProcessProxy(options, false)
  const whileAlive = (base: Clock, retryMs = Infinity): Clock => ({
    now: () => base.now(),
    monotonic: () => base.monotonic(),
    after: (ms, callback, purpose) =>
      base.after(purpose === 'retry' ? Math.min(ms, retryMs) : ms, () => isAlive() && callback(), purpose),
  })
  const resyncs: (() => void)[] = []
  try {
    const manager = createManager({
      ...managerOptionsOf(options, isAlive, ({ enqueue }) => void resyncs.push(enqueue)),
      kubeconfig: proxy.kubeconfig,
      clock: { ...whileAlive(clock), now: () => clock.now() + options.skewMs() },
      connectionClock: whileAlive(systemClock, 10),
    })
    manager.stopped.catch(options.onError)
    return {
      proxy,
      watchedPaths: () => pathsWatchedThrough(proxy),
      start: () => manager.start(),
      isReconciling() {
        const { queued, running } = manager.activity()
        return queued + running > 0
      },
      standings: () => manager.inspect(),
      slowestMs: () => 0,
      resync: () => resyncs.forEach((enqueueAll) => enqueueAll()),
      crash: cutOff,
      async dispose() {
        cutOff()
        await manager.abort()
        await proxy.stop()
      },
    }
  } catch (error) {
    await proxy.stop()
    throw error
  }
}
