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
  const originals = new WeakMap<object, unknown>()
  const originalOf = (value: unknown): unknown => (isObject(value) && originals.get(value)) || value

  /** @param holder is the `this` of a method */
  function watched<V>(value: V, path: string, holder?: object): V {
    if (!isMethod(value) && !hasMethods(value)) return value
    const known = holder && isMethod(value) ? undefined : proxies.get(value)
    if (known) return known as V
    const handler: ProxyHandler<object> = {
      get(_, name) {
        const inner: unknown = Reflect.get(value, name)
        if (typeof name === 'string' && !isProvided(value, name))
          return watched(inner, `${path}.${name}`, value)
        return isMethod(inner) && name !== 'constructor' ? inner.bind(value) : inner
      },
      set: (_, name, inner) => Reflect.set(value, name, originalOf(inner)),
      apply(method: Method, _, given: unknown[]) {
        const args = given.map(originalOf)
        return call(path, method, args, () => method.apply(holder, args))
      },
    }
    // A proxy may not stand in for a frozen object's own fields.
    const target: object = Object.isFrozen(value) && !isMethod(value) ? thawed(value) : value
    const proxy = new Proxy(target, handler)
    proxies.set(value, proxy)
    originals.set(proxy, value)
    return proxy as V
  }

  function call(target: string, method: Method, args: unknown[], make: () => unknown): unknown {
    const isAsync = types.isAsyncFunction(method) || hooks.asynchronous.has(target)
    const state = hooks.state()
    if (state === 'loading') return resultOf(target, make())
    const write: Write = { target, args, countsAgainstQuota: false, call: isAsync ? 'async' : 'sync' }
    if (isAsync) return state === 'crashed' ? never : callAsync(write, make)
    // Code cannot be stopped between two lines, and an error would be uncaught in a timer that outlives the crash.
    if (state === 'crashed') return undefined
    const fault = hooks.inject(write)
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

const isObject = (value: unknown): value is object => Object(value) === value

const thawed = (frozen: object): object =>
  Object.assign(Object.create(Reflect.getPrototypeOf(frozen)) as object, frozen)

/** Of the language or of Node.js, as those of a Map, a Response or an EventEmitter are. */
const isProvidedType = (type: unknown): boolean =>
  typeof type === 'function' && (type === EventEmitter || Reflect.get(globalThis, type.name) === type)

/** An object and its prototypes, as far as the user has written them. */
function layersOf(value: object): object[] {
  const prototype = Reflect.getPrototypeOf(value)
  const isOwn = prototype && typeof value !== 'function' && !isProvidedType(prototype.constructor)
  return [value, ...(isOwn ? layersOf(prototype) : [])]
}

const isProvided = (value: object, name: string): boolean =>
  name in Object.prototype ||
  name === 'prototype' ||
  !layersOf(value).some((layer) => Object.hasOwn(layer, name))

/** Data is left as it is. */
function hasMethods(value: unknown, depth = 3): value is object {
  if (!isObject(value) || Array.isArray(value) || ArrayBuffer.isView(value) || value instanceof Error)
    return false
  if (value.constructor !== Object && isProvidedType(value.constructor)) return false
  return layersOf(value)
    .flatMap((layer) => Object.entries(Object.getOwnPropertyDescriptors(layer)))
    .filter(([name]) => !(name in Object.prototype) && name !== 'toJSON')
    .some(([, { value: inner }]) => isMethod(inner) || (depth > 0 && hasMethods(inner, depth - 1)))
}
