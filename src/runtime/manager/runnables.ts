import type { Endpoint } from '../../observe/serve.js'

/** Something that a manager starts and stops. */
export interface Runnable {
  /** Resolves when it is ready, so that the next phase may begin. If it rejects, the manager stops. */
  start(): Promise<void> | void
  /** It may be called at any time, even before `start`, and more than once. */
  stop(): Promise<void> | void
}

/**
 * Runnables start in this order.
 * - `servers`: probes and metrics, which every replica serves before it has talked to the API server.
 * - `caches`: informers, which every replica runs, so that a standby can take over at once.
 *
 * Controllers come after both, and run only on the shards that the replica holds.
 */
export type Phase = 'servers' | 'caches'

export class Runnables {
  readonly #phases: Record<Phase, Runnable[]> = { servers: [], caches: [] }

  add(phase: Phase, ...runnables: Runnable[]): void {
    this.#phases[phase].push(...runnables)
  }

  async start(phase: Phase): Promise<void> {
    await Promise.all(this.#phases[phase].map(async (runnable) => runnable.start()))
  }

  async stop(phase: Phase): Promise<void> {
    await Promise.all(this.#phases[phase].map(async (runnable) => runnable.stop()))
  }
}

/** A runnable for an HTTP server. Stopping it while it starts still closes its port. */
export function server(listen: () => Promise<Endpoint | undefined>): Runnable {
  let listening: Promise<Endpoint | undefined> | undefined
  return {
    async start() {
      await (listening = listen())
    },
    async stop() {
      // A failure to listen has been reported by `start`.
      const endpoint = listening?.catch(() => undefined)
      listening = undefined
      await (await endpoint)?.close()
    },
  }
}
