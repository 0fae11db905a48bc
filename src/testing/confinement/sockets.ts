// The places where Node.js's clients reach the network, whichever library calls them.
import dgram from 'node:dgram'
import net from 'node:net'
import { isFields, isList } from '../../kube/json.js'
import { intercept } from '../intercept.js'
import type { Target } from './targets.js'

/** The error for the calling code, if it may not reach this target. */
export type Guard = (target: Target) => Error | undefined

/** Asks `guard` before any lookup or packet, until the returned function is called. */
export function guardSockets(guard: Guard): () => void {
  const targets = new WeakMap<net.Socket, Target>()
  const undo = [
    intercept(net.Socket.prototype, 'connect', {
      apply(connect, socket: net.Socket, args: unknown[]) {
        const target = targetOfConnect(args)
        targets.set(socket, target)
        const error = guard(target)
        if (!error) return Reflect.apply(connect, socket, args)
        // It fails as a connection does: later, with what was written meanwhile held back.
        process.nextTick(() => socket.destroy(error))
        return Object.assign(socket, { connecting: true })
      },
    }),
    // A pool may hand over a connection that other code was allowed to open.
    ...['_write', '_writev'].map((name) =>
      intercept(net.Socket.prototype, name, {
        apply(write, socket: net.Socket, args: unknown[]) {
          const target = targets.get(socket) ?? peerOf(socket)
          const error = target && guard(target)
          return error ? fail(args, error) : Reflect.apply(write, socket, args)
        },
      }),
    ),
    intercept(dgram.Socket.prototype, 'send', {
      apply(send, socket: dgram.Socket, args: unknown[]) {
        const error = guard(targetOfDatagram(socket, args))
        return error ? fail(args, error) : Reflect.apply(send, socket, args)
      },
    }),
  ]
  return () => undo.forEach((each) => each())
}

function fail(args: unknown[], error: Error): void {
  const callback = args.at(-1)
  if (typeof callback === 'function') process.nextTick(callback, error)
}

/** `connect` takes options, a path, or a port and a host. Node.js itself passes its arguments as one list. */
function targetOfConnect(args: readonly unknown[]): Target {
  const [first, second] = isList(args[0]) ? args[0] : args
  const isPath = typeof first === 'string' && Number.isNaN(Number(first))
  const { path, host, port } = isFields(first) ? first : { path: isPath && first, host: second, port: first }
  if (path && typeof path === 'string') return { path }
  return { host: host && typeof host === 'string' ? host : 'localhost', port: Number(port) }
}

/** Standard output has no peer, and the answer to someone else's connection is no call. */
function peerOf(socket: net.Socket): Target | undefined {
  if (Reflect.get(socket, 'server')) return undefined
  const { remoteAddress: host, remotePort: port } = socket
  return host && port ? { host, port } : undefined
}

function targetOfDatagram(socket: dgram.Socket, [, ...args]: unknown[]): Target {
  try {
    const { address, port } = socket.remoteAddress()
    return { host: address, port }
  } catch {
    // It is not connected, so the arguments end with the port, and perhaps a host and a callback.
    const [port, host] = args.slice(args.length > 3 || typeof args[1] === 'number' ? 2 : 0)
    return targetOfConnect([{ port, host }])
  }
}
