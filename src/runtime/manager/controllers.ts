import { TransientError } from '../../failure/errors.js'
import type { Clock } from '../../observe/clock.js'
import { ControllerLoop, type ControllerLoopOptions } from '../controller/controller.js'
import type { Activity, ObjectState } from '../controller/inspection.js'
import type { KeyTest } from '../controller/running.js'
import type { ControllerConfig } from '../define/define-controller.js'
import type { WatchEntry } from '../watches/watches.js'
import type { DueLists } from './due-lists.js'
import { heldKeys, type HeldKeys } from './held-shards.js'

export interface ControllersOptions extends Omit<ControllerLoopOptions, 'config' | 'isHeld' | 'isSplit'> {
  configs: readonly ControllerConfig[]
  shards: number
}

interface Running {
  loop: ControllerLoop
  held: HeldKeys
  /** A limit counts objects of all namespaces. */
  needsEveryList: boolean
}

/** Resolves when the caches of one controller's watches are fit to work from, but for some namespaces of its own kind. */
export type CaughtUp = (entries: readonly WatchEntry[]) => Promise<DueLists>

// Most reconciles end well within this, and are better finished than interrupted.
const drainBeforeAbortMs = 2000

/** A manager's controllers, which start and stop a shard at a time. */
export class Controllers {
  readonly #all: readonly Running[]
  readonly #clock: Clock
  /** For each shard that is ours, what it waits for before its first reconcile. */
  readonly #starts = new Map<number, CaughtUp | undefined>()

  constructor({ configs, shards, ...options }: ControllersOptions) {
    this.#all = configs.map((config) => {
      const held = heldKeys(config.sharded ? shards : 1)
      return {
        held,
        needsEveryList: Boolean(config.options.limits?.length),
        loop: new ControllerLoop({
          ...options,
          config,
          isHeld: held.has,
          isSplit: config.sharded && shards > 1,
        }),
      }
    })
    this.#clock = options.shared.world.processClock
  }

  get watchEntries(): WatchEntry[] {
    return this.#all.flatMap(({ loop }) => loop.watchEntries)
  }

  async prepare(): Promise<void> {
    for (const { loop } of this.#all) await loop.prepare()
  }

  /** A controller whose kind cannot be listed holds up no other, and neither does a namespace. */
  async start(shards: readonly number[], caughtUp?: CaughtUp): Promise<void> {
    for (const shard of shards) this.#starts.set(shard, caughtUp)
    const stillOurs = (): number[] => shards.filter((shard) => this.#starts.get(shard) === caughtUp)
    const starts = this.#all.map(async ({ loop, held, needsEveryList }) => {
      const due: DueLists = caughtUp ? await caughtUp(loop.watchEntries) : new Map()
      if (needsEveryList && due.size > 0) await Promise.all(due.values())
      const begin = (isNew: KeyTest | undefined): void => isNew && loop.start(isNew)
      begin(held.add(stillOurs(), [...due.keys()]))
      await Promise.all(
        [...due].map(async ([namespace, listed]) => {
          await listed
          begin(held.addNamespace(stillOurs(), namespace))
        }),
      )
    })
    await Promise.all(starts)
  }

  /** Resolves when the shard's reconciles have ended. */
  handOver(shard: number): Promise<void> {
    const reason = new TransientError('The object is going to another replica')
    this.#leave(shard)
    return this.#drain(({ loop, held }) => loop.handOver(held.keysOf(shard)), reason, shard)
  }

  /** Leaves every shard, aborts the reconciles under way, and resolves when they have ended. */
  async interrupt(reason: Error): Promise<void> {
    for (const shard of this.#starts.keys()) this.#leave(shard)
    const ended = this.#all.map(({ loop }) => loop.handOver(() => true))
    for (const { loop } of this.#all) loop.abortReconciles(reason)
    await Promise.all(ended)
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

  #leave(shard: number): void {
    this.#starts.delete(shard)
    for (const { loop, held } of this.#all) {
      held.delete(shard)
      // A source may take its events from a queue, and here they would be ignored.
      if (held.isEmpty()) loop.stopSources()
    }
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
