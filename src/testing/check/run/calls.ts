// A controller's calls to the fakes count as its writes, so that the same faults strike them.
import { EventEmitter } from 'node:events'
import { types } from 'node:util'
import { fakesKind } from '../scenario/ignore.js'
import type { Write } from '../scenario/plan.js'

/** What a fault does to one call. */
export interface CallFault {
  /** Only a method that returns a promise waits for it. */
  before?: () => Promise<void>
  /** Whether the method runs, and whether its caller gets the result. */
  isMade: boolean
  isAnswered: boolean
  after?: () => void
}

export interface CallHooks {
  /** Whether the process that has these fakes has started, and whether it has crashed since. */
  state(): 'loading' | 'running' | 'crashed'
  /** The methods that have returned a promise in this run or in an undisturbed one. */
  asynchronous: Set<string>
  /** Records the call, and returns the fault to inject, if any. */
  inject(call: Write): CallFault | undefined
  around(call: Write, make: () => Promise<unknown>): Promise<unknown>
}

type Method = (...args: unknown[]) => unknown

const never = new Promise<never>(() => {})

const failure = (isMade: boolean): Error =>
  isMade
    ? Object.assign(new Error('The connection to the service broke before its response'), {
        code: 'ECONNRESET',
      })
    : Object.assign(new Error('503 Service Unavailable'), { status: 503, statusCode: 503 })

/** The fakes as one process sees them. What a method returns is watched too, if that has methods, as a client does. */
export function watchingCalls<T>(fakes: T, hooks: CallHooks): T {
  const proxies = new WeakMap<object, unknown>()

  function watched<V>(value: V, path: string): V {
    if (!hasMethods(value)) return value
    if (!proxies.has(value)) {
      // A proxy may not stand in for a frozen object's own fields.
      const target: object = Object.isFrozen(value) ? { ...value } : value
      const get = (_: object, name: string | symbol): unknown => {
        const inner: unknown = Reflect.get(value, name)
        if (typeof name === 'symbol' || name in Object.prototype) return inner
        if (!isMethod(inner)) return watched(inner, `${path}.${name}`)
        return (...args: unknown[]) => call(`${path}.${name}`, inner, args, () => inner.apply(value, args))
      }
      proxies.set(value, new Proxy(target, { get, set: (_, name, inner) => Reflect.set(value, name, inner) }))
    }
    return proxies.get(value) as V
  }

  function call(target: string, method: Method, args: unknown[], make: () => unknown): unknown {
    const isAsync = types.isAsyncFunction(method) || hooks.asynchronous.has(target)
    const state = hooks.state()
    if (state === 'loading') return resultOf(target, make())
    const write: Write = { target, args, countsAgainstQuota: false, call: isAsync ? 'async' : 'sync' }
    if (isAsync) return state === 'crashed' ? never : callAsync(write, make)
    // Code cannot be stopped between two lines, so a process that has crashed is refused.
    const fault = state === 'crashed' ? { isMade: false, isAnswered: false } : hooks.inject(write)
    const result = (fault?.isMade ?? true) ? make() : undefined
    fault?.after?.()
    if (fault?.isAnswered === false) throw failure(fault.isMade)
    return resultOf(target, result)
  }

  async function callAsync(write: Write, make: () => unknown): Promise<unknown> {
    const fault = hooks.inject(write)
    if (fault?.before) await fault.before()
    const made =
      (fault?.isMade ?? true)
        ? hooks.around(write, () => new Promise((resolve) => resolve(make())))
        : Promise.resolve()
    await made.catch(() => {})
    fault?.after?.()
    if (hooks.state() === 'crashed') return never
    if (fault?.isAnswered === false) throw failure(fault.isMade)
    return watched(await made, write.target)
  }

  function resultOf(target: string, result: unknown): unknown {
    if (!types.isPromise(result)) return watched(result, target)
    hooks.asynchronous.add(target)
    return result.then((value) => watched(value, target))
  }

  return watched(fakes, fakesKind)
}

// A class, such as that of an error, is no method.
const isMethod = (value: unknown): value is Method =>
  typeof value === 'function' && !/^class\b/.test(Function.prototype.toString.call(value))

/** Data is left as it is, and so is what the language or Node.js provides, such as a Map or a Response. */
function hasMethods(value: unknown, depth = 3): value is object {
  if (typeof value !== 'object' || value === null || Array.isArray(value) || value instanceof Error)
    return false
  const type: unknown = value.constructor
  if (typeof type === 'function' && type !== Object)
    return Reflect.get(globalThis, type.name) !== type && !(value instanceof EventEmitter)
  return Object.values(value).some((inner) => isMethod(inner) || (depth > 0 && hasMethods(inner, depth - 1)))
}
