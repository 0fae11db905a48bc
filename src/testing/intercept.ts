export type AnyFunction = (...args: unknown[]) => unknown

interface Intercepted {
  real: AnyFunction
  /** Absent if the function is inherited. */
  own: PropertyDescriptor | undefined
  handlers: Set<ProxyHandler<AnyFunction>>
}

const intercepted = new WeakMap<object, Map<string, Intercepted>>()

const isFunction = (value: unknown): value is AnyFunction => typeof value === 'function'

/**
 * Puts a handler in front of one of Node.js's functions, until the returned function is called. A simulation and a
 * confinement intercept some of the same ones, and may end in either order.
 */
export function intercept(owner: object, name: string, handler: ProxyHandler<AnyFunction>): () => void {
  const real: unknown = Reflect.get(owner, name)
  if (!isFunction(real)) return () => {}
  const ofOwner = intercepted.get(owner) ?? new Map<string, Intercepted>()
  const own = Object.getOwnPropertyDescriptor(owner, name)
  const entry = ofOwner.get(name) ?? { real, own, handlers: new Set() }
  intercepted.set(owner, ofOwner.set(name, entry))
  entry.handlers.add(handler)
  install(owner, name, entry)
  return () => {
    if (!entry.handlers.delete(handler)) return
    if (entry.handlers.size === 0) ofOwner.delete(name)
    install(owner, name, entry)
  }
}

function install(owner: object, name: string, { real, own, handlers }: Intercepted): void {
  const value = [...handlers].reduce((inner, handler) => new Proxy(inner, handler), real)
  if (handlers.size > 0) Object.defineProperty(owner, name, { configurable: true, writable: true, value })
  else if (own) Object.defineProperty(owner, name, own)
  else Reflect.deleteProperty(owner, name)
}
