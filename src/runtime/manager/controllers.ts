import { TransientError } from '../../failure/errors.js'
import type { Clock } from '../../observe/clock.js'
import { ControllerLoop, type ControllerLoopOptions } from '../controller/controller.js'
import type { Activity, ObjectState } from '../controller/inspection.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { WatchEntry } from '../watches/watches.js'
import { heldKeys, type HeldKeys } from './held-shards.js'

export interface ControllersOptions extends Omit<ControllerLoopOptions, 'config' | 'isHeld'> {
  configs: readonly ControllerConfig[]
  shards: number
}

interface Running {
  loop: ControllerLoop
  held: HeldKeys
}

// Most reconciles end well within this, and are better finished than interrupted.
const drainBeforeAbortMs = 2000

/** A manager's controllers, which start and stop together, a shard at a time. */
export class Controllers {
  readonly #all: readonly Running[]
  readonly #clock: Clock
  /** For each shard that is ours, what it waits for before its first reconcile. */
  readonly #starts = new Map<number, Promise<void> | undefined>()

  constructor({ configs, shards, ...options }: ControllersOptions) {
    this.#all = configs.map((config) => {
      const held = heldKeys(config.sharded ? shards : 1)
      return { held, loop: new ControllerLoop({ ...options, config, isHeld: held.has }) }
    })
    this.#clock = options.shared.world.processClock
  }

  get watchEntries(): WatchEntry[] {
    return this.#all.flatMap(({ loop }) => loop.watchEntries)
  }

  async start(shards: readonly number[], caughtUp?: Promise<void>): Promise<void> {
    for (const shard of shards) this.#starts.set(shard, caughtUp)
    if (caughtUp) await caughtUp
    const stillOurs = shards.filter((shard) => this.#starts.get(shard) === caughtUp)
    for (const { loop, held } of this.#all) {
      const isNew = held.add(stillOurs)
      if (isNew) loop.start(isNew)
    }
  }

  /** Resolves when the shard's reconciles have ended. */
  handOver(shard: number): Promise<void> {
    this.#starts.delete(shard)
    const reason = new TransientError('The object is going to another replica')
    for (const { held } of this.#all) held.delete(shard)
    return this.#drain(({ loop, held }) => loop.handOver(held.keysOf(shard)), reason, shard)
  }

  /** Starts no more reconciles, and resolves when the workers have ended. */
  stop(reason: Error): Promise<void> {
    return this.#drain(({ loop }) => loop.stop(), reason)
  }

  abort(reason: Error): void {
    for (const { loop } of this.#all) {
      void loop.stop()
      loop.abortReconciles(reason)
    }
  }

  activity(): Activity {
    const each = this.#all.map(({ loop }) => loop.activity())
    const total = (field: keyof Activity): number => each.reduce((sum, activity) => sum + activity[field], 0)
    return { queued: total('queued'), running: total('running'), parked: total('parked') }
  }

  inspect(): ObjectState[] {
    return this.#all.flatMap(({ loop }) => loop.inspect())
  }

  async #drain(end: (each: Running) => Promise<void>, reason: Error, shard?: number): Promise<void> {
    const cancelAbort = this.#clock.after(drainBeforeAbortMs, () => {
      for (const { loop, held } of this.#all)
        loop.abortReconciles(reason, shard === undefined ? undefined : held.keysOf(shard))
    })
    await Promise.all(this.#all.map(end))
    cancelAbort()
  }
}
