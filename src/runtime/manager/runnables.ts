import type { Endpoint } from '../../observe/serve.js'

/** A part of a manager. The parts start one after another, and stop in the reverse order. */
export interface Runnable {
  /** Resolves when it is ready, so that the next may start. If it rejects, the manager stops. */
  start(): Promise<void> | void
  /** Resolves when its work under way has ended. A shutdown waits for that up to its timeout, and a crash does not. */
  drain?(reason: Error): Promise<void>
  /** It may be called before `start`, or during it. `isClean` says that this is a shutdown, and no reconcile still runs. */
  stop?(ending: { isClean: boolean }): Promise<void> | void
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
