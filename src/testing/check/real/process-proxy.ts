import type { Fault } from '../../proxy/faults.js'
import { openProxy, type FaultProxy } from '../../proxy/proxy.js'
import type { Upstream } from '../../proxy/upstream.js'
import type { ControllerProcess } from '../run/environment.js'

export interface ProxyOptions {
  upstream: Upstream
  namespace: string
  rule: Fault
}

/** A process that keeps real time. */
export interface RealProcess extends ControllerProcess {
  readonly proxy: FaultProxy
  /** How long it may take to act on what it has seen, in waits that the check cannot skip. */
  slowestMs(): number
  /** The run has settled in a state that is known to be right. */
  onExpectedState?(): void
  /** Ends the wait for a resync, if the controllers rely on one. */
  resync(): void
}

export const pathsWatchedThrough = (proxy: FaultProxy): string[] =>
  proxy.requests({ verb: 'watch' }).map(({ path }) => path)

const never = new Promise<never>(() => {})

/** A proxy that falls silent when it is cut off. It breaks no connection, since the process would react to that. */
export async function openProcessProxy(
  { upstream, namespace, rule }: ProxyOptions,
  tls: boolean,
): Promise<{ proxy: FaultProxy; isAlive: () => boolean; cutOff: () => void }> {
  const proxy = await openProxy(upstream, { namespace, tls })
  let alive = true
  proxy.inject({}, async (request, forward) => {
    const reply = await (alive ? rule(request, forward) : never)
    return alive ? reply : never
  })
  return {
    proxy,
    isAlive: () => alive,
    cutOff() {
      alive = false
      proxy.holdWatches()
    },
  }
}
