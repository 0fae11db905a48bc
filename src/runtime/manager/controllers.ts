import { TransientError } from '../../failure/errors.js'
import type { Clock } from '../../observe/clock.js'
import type { ControllerLoop } from '../controller/controller.js'
import type { Activity, ObjectState } from '../controller/inspection.js'
import type { WatchEntry } from '../watches/watches.js'

// Most reconciles end well within this, and are better finished than interrupted.
const drainBeforeAbortMs = 2000

/** A manager's controllers, which start and stop together, a shard at a time. */
export class Controllers {
  readonly #loops: readonly ControllerLoop[]
  readonly #clock: Clock
  /** For each shard that is ours, what it waits for before its first reconcile. */
  readonly #starts = new Map<number, Promise<void> | undefined>()

  constructor(loops: readonly ControllerLoop[], clock: Clock) {
    this.#loops = loops
    this.#clock = clock
  }

  get watchEntries(): WatchEntry[] {
    return this.#loops.flatMap(({ watchEntries }) => watchEntries)
  }

  async start(shards: readonly number[], caughtUp?: Promise<void>): Promise<void> {
    for (const shard of shards) this.#starts.set(shard, caughtUp)
    if (caughtUp) await caughtUp
    const stillOurs = shards.filter((shard) => this.#starts.get(shard) === caughtUp)
    for (const loop of this.#loops) loop.start(stillOurs)
  }

  /** Resolves when the shard's reconciles have ended. */
  handOver(shard: number): Promise<void> {
    this.#starts.delete(shard)
    const reason = new TransientError('The object is going to another replica')
    return this.#drain((loop) => loop.handOver(shard), reason, shard)
  }

  /** Starts no more reconciles, and resolves when the workers have ended. */
  stop(reason: Error): Promise<void> {
    return this.#drain((loop) => loop.stop(), reason)
  }

  abort(reason: Error): void {
    for (const loop of this.#loops) {
      void loop.stop()
      loop.abortReconciles(reason)
    }
  }

  activity(): Activity {
    const each = this.#loops.map((loop) => loop.activity())
    const total = (field: keyof Activity): number => each.reduce((sum, activity) => sum + activity[field], 0)
    return { queued: total('queued'), running: total('running'), parked: total('parked') }
  }

  inspect(): ObjectState[] {
    return this.#loops.flatMap((loop) => loop.inspect())
  }

  async #drain(end: (loop: ControllerLoop) => Promise<void>, reason: Error, shard?: number): Promise<void> {
    const cancelAbort = this.#clock.after(drainBeforeAbortMs, () => {
      for (const loop of this.#loops) loop.abortReconciles(reason, shard)
    })
    await Promise.all(this.#loops.map(end))
    cancelAbort()
  }
}
