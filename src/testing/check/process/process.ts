import type { Fault } from '../../proxy/faults.js'
import { openProxy, type FaultProxy } from '../../proxy/proxy.js'
import type { Upstream } from '../../proxy/upstream.js'
import type { ObjectStanding } from '../compare/snapshot.js'

export interface ProcessOptions {
  upstream: Upstream
  namespace: string
  /** Handles each request that the process sends. */
  rule: Fault
  note: (line: string) => void
}

/** What runs the controllers, from one start to one crash. */
export interface ControllerProcess {
  readonly proxy: FaultProxy
  /** Rejects if the process cannot go on. */
  start(): Promise<void>
  isReconciling(): boolean
  standings(): ObjectStanding[]
  /** How long it may take to act on what it has seen, in waits that the check cannot skip. */
  slowestMs(): number
  /** Ends the wait for a resync, if the controllers rely on one. */
  resync(): void
  /** From this moment the process gets no response and no watch event. */
  crash(): void
  /** Releases the process and its proxy. Call it only after the run's result is known. */
  dispose(): Promise<void>
}

const never = new Promise<never>(() => {})

/** A proxy that falls silent when it is cut off. It breaks no connection, since the process would react to that. */
export async function openProcessProxy(
  { upstream, namespace, rule }: ProcessOptions,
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
