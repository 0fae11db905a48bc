import { createLogger, systemClock, type Clock } from '../../observe/index.js'
import type { Definition } from '../../runtime/define/definitions.js'
import type { Manager } from '../../runtime/manager/types.js'
import { createManager } from '../../runtime/manager/manager.js'
import type { Fault } from '../proxy/faults.js'
import { openProxy, type FaultProxy } from '../proxy/proxy.js'
import type { Upstream } from '../proxy/upstream.js'

export interface ManagerProcessOptions {
  upstream: Upstream
  namespace: string
  controllers: readonly Definition[]
  namespaces: string[] | undefined
  clock: Clock
  skewMs: () => number
  /** Handles each request that the manager sends. */
  rule: Fault
  note: (line: string) => void
}

/** Simulates the process that runs the controllers, from its start to its crash. */
export interface ManagerProcess {
  readonly proxy: FaultProxy
  readonly manager: Manager
  /**
   * Stops delivering responses, watch events and timers to the manager. Aborting it would not simulate a
   * crash: its requests would fail, and `catch` and `finally` blocks would run that a real crash skips.
   */
  crash(): void
  /** Releases the manager and its proxy. Call it only after the run's result is known. */
  dispose(): Promise<void>
}

const never = new Promise<never>(() => {})

/** Creates a manager behind its own fault proxy. The caller starts the manager. */
export async function createManagerProcess(options: ManagerProcessOptions): Promise<ManagerProcess> {
  const { upstream, namespace, controllers, namespaces, clock, skewMs, rule, note } = options
  const proxy = await openProxy(upstream, { namespace, tls: false })
  let alive = true
  proxy.inject({}, async (request, forward) => {
    const reply = await (alive ? rule(request, forward) : never)
    return alive ? reply : never
  })
  const whileAlive = (base: Clock, retryMs = Infinity): Clock => ({
    now: () => base.now(),
    monotonic: () => base.monotonic(),
    after: (ms, callback, purpose) =>
      base.after(purpose === 'retry' ? Math.min(ms, retryMs) : ms, () => alive && callback(), purpose),
  })
  const log = createLogger({
    format: 'json',
    write: (line) => alive && note(`log: ${summarizeLogLine(line)}`),
  })
  try {
    const clocks = {
      clock: { ...whileAlive(clock), now: () => clock.now() + skewMs() },
      connectionClock: whileAlive(systemClock, 10),
    }
    // A loop that is slowed down would look settled, and the check is there to find loops.
    const manager = createManager({
      kubeconfig: proxy.kubeconfig,
      controllers,
      namespaces,
      log,
      throttle: false,
      webhooks: { address: '0' },
      ...clocks,
    })
    return {
      proxy,
      manager,
      crash() {
        alive = false
        proxy.holdWatches()
      },
      async dispose() {
        alive = false
        await manager.abort()
        await proxy.stop()
      },
    }
  } catch (error) {
    await proxy.stop()
    throw error
  }
}

function summarizeLogLine(line: string): string {
  const { msg, error } = JSON.parse(line) as { msg?: string; error?: unknown }
  return typeof error === 'string' ? `${msg} (${error})` : String(msg)
}
