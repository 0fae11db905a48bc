import { AsyncLocalStorage } from 'node:async_hooks'
import type { Clock, Random } from '../../observe/clock.js'
import { seededRandom } from '../random.js'
import { replaceGlobals, type Machine } from './globals.js'
import { VirtualTime, type Purpose } from './virtual-time.js'

/** The code has done something that needs the real world. */
export class CannotSimulate extends Error {}

/** The code awaits something real, such as a file. Run it again with `waitsForIo`. */
export class AwaitsIo extends Error {}

export interface SimulationOptions {
  seed: string
  /** In milliseconds since 1970. */
  startTime: number
  /** How long to wait for something real, when nothing else could end a wait. With 0, it throws `AwaitsIo`. */
  waitsForIoMs: number
}

const real = { setImmediate, setTimeout, now: performance.now.bind(performance) }
const eventsBetweenLooks = 500
const longestIoMs = 120_000
const mostEvents = 2_000_000
const sleeps: readonly Purpose[] = ['sleep', 'retry', 'cluster']

// A simulation runs its events one after another in one turn of the event loop, so no other code can come between, and
// a variable says whose code is running. Only one that waits for real I/O pays for an AsyncLocalStorage.
let running: Simulation | undefined
const context = new AsyncLocalStorage<Simulation>()
let usersOfContext = 0
let users = 0
let restoreGlobals = (): void => {}

/** The machine's own monotonic time, also inside a simulation. */
export const realNow = real.now

/** Prepares this process for simulations, until the returned function is called. */
export function allowSimulations(): () => void {
  if (users++ === 0) restoreGlobals = replaceGlobals(() => running ?? context.getStore()?.unlessEnded)
  return () => {
    if (--users === 0) restoreGlobals()
  }
}

/** Runs code on virtual time. After each event, every promise that can settle does so before the next event. */
export class Simulation implements Machine {
  readonly time: VirtualTime
  readonly clock: Clock
  readonly random: Random
  hasWaitedForIo = false
  readonly #options: SimulationOptions
  #end: ((failure?: { error: unknown }) => void) | undefined
  #onIdle: ((isIdle: boolean) => void) | undefined
  #afterRejections: (() => void)[] = []
  /** While it waits for real I/O, says whether that has come. */
  #hasIoCome: (() => boolean) | undefined
  #events = 0
  #filesInUse = 0

  constructor(options: SimulationOptions) {
    this.#options = options
    this.time = new VirtualTime(options.startTime)
    this.clock = this.time.clockFor('sleep')
    this.random = this.randomFor('user')
  }

  get unlessEnded(): this | undefined {
    return this.#end && this
  }

  /** Each user of random numbers has its own, so that a fault less does not change all that follows. */
  randomFor(user: string): Random {
    return seededRandom(`${this.#options.seed} ${user}`)
  }

  /** When `main` ends, the timers that are left never fire. */
  run<T>(main: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      let result: T
      const usesContext = this.#options.waitsForIoMs > 0
      if (usesContext) usersOfContext++
      this.#end = (failure) => {
        this.#end = undefined
        // Until it is disabled, every promise of the process pays for it.
        if (usesContext && --usersOfContext === 0) context.disable()
        // In a turn of its own, so that the caller does not go on inside the simulation.
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- it is what `main` threw
        real.setImmediate(() => (failure ? reject(failure.error) : resolve(result)))
      }
      const start = (): void =>
        void main().then((value) => {
          result = value
          this.#end?.()
        }, this.fail)
      const enter = (): void => this.#enter(start)
      real.setImmediate(usesContext ? () => context.run(this, enter) : enter)
    })
  }

  /** Ends the simulation at once, whoever would catch the error. */
  readonly fail = (error: unknown): void => this.#end?.({ error })

  refuse(what: string): never {
    const error = new CannotSimulate(`the code under test ${what}`)
    this.fail(error)
    throw error
  }

  useFile(): () => void {
    this.#filesInUse++
    return () => void this.#filesInUse--
  }

  /** Resolves to true when only the passing of time can make anything happen, or to false if that takes many events. */
  idle(): Promise<boolean> {
    return new Promise((resolve) => (this.#onIdle = resolve))
  }

  /** Calls back once Node.js has reported the rejections that nothing handles, which takes a real turn. */
  afterRejections(callback: () => void): void {
    this.#afterRejections.push(callback)
  }

  /** Lets waiting code go on: by the next timer, if one with these purposes is set, and else by waiting for real I/O. */
  unblock(purposes: readonly Purpose[], isOver: () => boolean): void {
    // A file takes no time, so no timer may overtake it.
    const hasTimer = (): boolean =>
      this.time.pending().some(({ purpose }) => purposes.includes(purpose)) && this.#filesInUse === 0
    if (hasTimer()) this.time.fireNext()
    else if (this.#options.waitsForIoMs === 0) this.fail(new AwaitsIo())
    else this.#hasIoCome = () => !this.#end || this.time.isBusy || hasTimer() || isOver()
  }

  #enter(first: () => void): void {
    // eslint-disable-next-line @typescript-eslint/no-this-alias
    running = this
    first()
    this.#drain()
  }

  /** Node.js runs a tick that a microtask has queued only when no microtask is left. */
  #drain(): void {
    void Promise.resolve().then(this.#queueTick)
  }

  readonly #queueTick = (): void => process.nextTick(this.#step)

  readonly #step = (): void => {
    if (!this.#end) return void (running = undefined)
    if (this.#hasIoCome) return this.#leave(() => this.#waitForIo(real.now()))
    if (this.#afterRejections.length > 0) {
      for (const callback of this.#afterRejections.splice(0)) this.time.work(0, callback)
      return this.#leave(() => this.#enter(() => {}))
    }
    try {
      this.#next()
    } catch (error) {
      this.fail(error)
    }
    this.#drain()
  }

  #next(): void {
    const { isBusy } = this.time
    const onIdle = this.#onIdle
    if (++this.#events > mostEvents) throw new CannotSimulate(`a run has more than ${mostEvents} events`)
    if (onIdle && (!isBusy || this.#events % eventsBetweenLooks === 0)) {
      this.#onIdle = undefined
      onIdle(!isBusy)
    } else if (isBusy) this.time.fireNext()
    else this.unblock(sleeps, () => this.#onIdle !== undefined)
  }

  #leave(then: () => void): void {
    running = undefined
    real.setImmediate(then)
  }

  #waitForIo(since: number): void {
    const hasEnded = this.#hasIoCome?.() ?? true
    // With no timer at all, as while the modules load, only I/O can be awaited.
    const limitMs = this.time.pending().length > 0 ? this.#options.waitsForIoMs : longestIoMs
    if (!hasEnded && real.now() - since < limitMs)
      return void real.setTimeout(() => this.#waitForIo(since), 1)
    this.hasWaitedForIo ||= hasEnded
    this.#hasIoCome = undefined
    this.#enter(() => {
      if (!hasEnded && !this.time.fireNext())
        this.fail(new CannotSimulate('the code under test waits for something that never comes'))
    })
  }
}
