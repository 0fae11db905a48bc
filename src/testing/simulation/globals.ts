// Leads the user's code to a simulation's time and randomness, without a change to that code.
import childProcess from 'node:child_process'
import crypto from 'node:crypto'
import dgram from 'node:dgram'
import { setMaxListeners } from 'node:events'
import fs from 'node:fs'
import http from 'node:http'
import { syncBuiltinESMExports } from 'node:module'
import net from 'node:net'
import timers from 'node:timers'
import timerPromises from 'node:timers/promises'
import { sleep, type Clock, type Random } from '../../observe/clock.js'
import { intercept } from '../intercept.js'
import { between, randomUuid } from '../random.js'

/** What stands in for the machine. */
export interface Machine {
  readonly clock: Clock
  readonly random: Random
  /** The code has done something that no simulation can. */
  refuse(what: string): never
  /** The code has begun to use a file. Returns a function to call when that has ended. */
  useFile(): () => void
}

type Callback = (...args: unknown[]) => void
type Simulated = (machine: Machine, ...args: never[]) => unknown
type Replacement = [owner: object, name: string, simulated: Simulated]

/** Has the methods of Node.js's `Timeout` that programs use. */
class VirtualTimeout {
  #cancel: () => void

  constructor(private readonly arm: (timeout: VirtualTimeout) => () => void) {
    this.#cancel = arm(this)
  }

  refresh(): this {
    this.#cancel()
    this.#cancel = this.arm(this)
    return this
  }

  readonly close = (): this => (this.#cancel(), this)
  readonly ref = (): this => this
  readonly unref = (): this => this
  readonly hasRef = (): boolean => true
}

/** As Node.js reads a delay. */
const delayOf = (given: unknown): number =>
  Number(given) >= 1 && Number(given) < 2 ** 31 ? Number(given) : 1

const timerFunctions: Record<string, Simulated> = {
  setTimeout: ({ clock }, callback: Callback, ms: unknown, ...args: unknown[]) =>
    new VirtualTimeout(() => clock.after(delayOf(ms), () => callback(...args))),
  setInterval: ({ clock }, callback: Callback, ms: unknown, ...args: unknown[]) =>
    new VirtualTimeout((self) => clock.after(delayOf(ms), () => (self.refresh(), callback(...args)))),
  setImmediate: ({ clock }, callback: Callback, ...args: unknown[]) =>
    new VirtualTimeout(() => clock.after(0, () => callback(...args))),
}

function fill<T extends ArrayBufferView>(
  random: Random,
  view: T,
  offset = 0,
  size = view.byteLength - offset,
): T {
  const bytes = new Uint8Array(view.buffer, view.byteOffset + offset, size)
  for (let at = 0; at < size; at++) bytes[at] = random() * 256
  return view
}

/** Node.js's random functions give their result to a callback, if there is one. */
function returning<T>({ clock }: Machine, args: unknown[], value: T): T | undefined {
  const callback = args.at(-1)
  if (typeof callback !== 'function') return value
  clock.after(0, () => void Reflect.apply(callback, undefined, [null, value]))
  return undefined
}

/** Node.js holds on to its own until it is aborted, and so to the whole of a process that has crashed. */
function anySignal(_: Machine, signals: AbortSignal[]): AbortSignal {
  const controller = new AbortController()
  for (const signal of signals) {
    if (signal.aborted) controller.abort(signal.reason)
    setMaxListeners(0, signal)
    signal.addEventListener('abort', () => controller.abort(signal.reason))
  }
  return controller.signal
}

const refusing =
  (what: string): Simulated =>
  (machine) =>
    machine.refuse(what)

const replacements = (): Replacement[] => [
  [Date, 'now', ({ clock }) => clock.now()],
  [performance, 'now', ({ clock }) => clock.monotonic()],
  [process.hrtime, 'bigint', ({ clock }) => BigInt(clock.monotonic()) * 1_000_000n],
  ...[globalThis, timers].flatMap((owner) =>
    Object.entries(timerFunctions).map(([name, simulated]): Replacement => [owner, name, simulated]),
  ),
  [
    timerPromises,
    'setTimeout',
    ({ clock }, ms: unknown, value?: unknown, options?: { signal?: AbortSignal }) =>
      sleep(clock, delayOf(ms), { signal: options?.signal }).then(() => value),
  ],
  [timerPromises, 'setImmediate', ({ clock }, value?: unknown) => sleep(clock, 0).then(() => value)],
  [timerPromises.scheduler, 'wait', ({ clock }, ms: unknown) => sleep(clock, delayOf(ms))],
  [
    AbortSignal,
    'timeout',
    ({ clock }, ms: number) => {
      const controller = new AbortController()
      const abort = () => controller.abort(new DOMException('The operation timed out', 'TimeoutError'))
      clock.after(ms, abort, 'timeout')
      return controller.signal
    },
  ],
  [AbortSignal, 'any', anySignal],

  [Math, 'random', ({ random }) => random()],
  [crypto, 'randomUUID', ({ random }) => randomUuid(random)],
  [crypto.webcrypto, 'randomUUID', ({ random }) => randomUuid(random)],
  [crypto.webcrypto, 'getRandomValues', ({ random }, view: ArrayBufferView) => fill(random, view)],
  [
    crypto,
    'randomFillSync',
    ({ random }, view: ArrayBufferView, offset?: number, size?: number) => fill(random, view, offset, size),
  ],
  [
    crypto,
    'randomBytes',
    (machine, size: number, ...rest: unknown[]) =>
      returning(machine, rest, fill(machine.random, Buffer.alloc(size))),
  ],
  [
    crypto,
    'randomInt',
    (machine, ...args: unknown[]) => {
      const [least = 0, end = 0] = [0, ...args.filter((each) => typeof each === 'number')].slice(-2)
      return returning(machine, args, between(machine.random, least, end - 1))
    },
  ],

  [globalThis, 'fetch', refusing('calls fetch')],
  [http.Agent.prototype, 'addRequest', refusing('sends an HTTP request')],
  [net.Socket.prototype, 'connect', refusing('opens a socket')],
  [net.Server.prototype, 'listen', refusing('listens on a socket')],
  [dgram.Socket.prototype, 'bind', refusing('opens a socket')],
  [childProcess.ChildProcess.prototype, 'spawn', refusing('starts a program')],
  ...['spawnSync', 'execSync', 'execFileSync'].map((name): Replacement => [
    childProcess,
    name,
    refusing('starts a program'),
  ]),
]

/**
 * Each replaced function asks `current` whose call it is, and for anyone outside a simulation it does what it always
 * did. Returns a function that puts the originals back.
 */
export function replaceGlobals(current: () => Machine | undefined): () => void {
  const undo: (() => void)[] = []
  const replace = (...what: Parameters<typeof intercept>): void => void undo.push(intercept(...what))

  for (const [owner, name, simulated] of replacements())
    replace(owner, name, {
      apply(real, self, args: never[]): unknown {
        const machine = current()
        return machine ? simulated(machine, ...args) : Reflect.apply(real, self, args)
      },
    })
  for (const owner of [globalThis, timers])
    for (const name of ['clearTimeout', 'clearInterval', 'clearImmediate'])
      replace(owner, name, {
        apply: (real, _, [timeout]: unknown[]) =>
          void (timeout instanceof VirtualTimeout ? timeout.close() : real(timeout)),
      })
  // Those that have a twin which returns a promise, and those that streams use.
  for (const name of [...Object.keys(fs.promises), 'read', 'write', 'close'].filter(
    (each) => !/watch|glob/.test(each),
  )) {
    replace(fs.promises, name, {
      apply(real, self, args: unknown[]): unknown {
        const result: unknown = Reflect.apply(real, self, args)
        const done = current()?.useFile()
        if (done) Promise.resolve(result).then(done, done)
        return result
      },
    })
    replace(fs, name, {
      apply(real, self, args: unknown[]): unknown {
        const [machine, callback] = [current(), args.at(-1)]
        if (!machine || typeof callback !== 'function') return Reflect.apply(real, self, args)
        const ended = (...results: unknown[]): unknown => (
          done(),
          Reflect.apply(callback, undefined, results)
        )
        const result: unknown = Reflect.apply(real, self, args.with(-1, ended))
        const done = machine.useFile()
        return result
      },
    })
  }
  replace(globalThis, 'Date', {
    apply: () => String(new Date()),
    construct: (real, args, target) =>
      Reflect.construct(
        real,
        args.length > 0 ? args : [Date.now()],
        target === Date ? real : target,
      ) as object,
  })
  const { constructor } = Date.prototype
  Date.prototype.constructor = Date
  undo.push(() => (Date.prototype.constructor = constructor))
  syncBuiltinESMExports()
  return () => {
    for (const each of undo) each()
    syncBuiltinESMExports()
  }
}
