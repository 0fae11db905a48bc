import { createConnection, type Socket } from 'node:net'
import { resolve } from 'node:path'
import { backoffDelay } from '../../failure/index.js'
import {
  createLogger,
  messageOf,
  systemClock,
  UsageError,
  type Clock,
  type Logger,
} from '../../observe/index.js'
import { hasCode } from '../errors.js'
import type { NriHandler } from './handler.js'
import { Session } from './session.js'

/** Options of {@link connectNri}. */
export interface NriOptions {
  /** Default: `/var/run/nri/nri.sock`. */
  socket?: string
  /** Default: a logger at level `info`. */
  log?: Logger
  /** Default: the machine's own. */
  clock?: Clock
}

/** A connection to the container runtime that reconnects by itself. */
export interface NriConnection {
  /** Why events are not arriving, and what to change. Undefined while they are. */
  readonly problem: string | undefined
  close(): void
}

const reconnectBackoff = { baseMs: 100, maxMs: 2000 }
// The kernel's limit. Node.js would cut a longer path short and connect to something else.
const longestSocketPath = 107

/**
 * Registers with the container runtime as an NRI plugin, and reconnects until it is closed.
 * Whatever the handler does, the runtime gets a success within half its deadline.
 *
 * @example
 * const connection = connectNri(plugin, { socket: '/run/nri/nri.sock' })
 */
export function connectNri(handler: NriHandler, options: NriOptions = {}): NriConnection {
  const { log = createLogger(), clock = systemClock } = options
  const path = socketPath(options.socket)
  let problem: string | undefined = `Waiting for the runtime's snapshot from ${path}.`
  let socket: Socket
  let cancelRetry: (() => void) | undefined
  let failures = 0
  let closed = false

  function connect(): void {
    const began = clock.monotonic()
    let failure: unknown = 'the runtime closed it'
    socket = createConnection({ path })
    socket.on('error', (error) => (failure = error))
    socket.on('close', () => {
      if (closed) return
      const found = `${describeFailure(failure, path)} Reconnecting.`
      if (found !== problem) log.warn((problem = found))
      failures = clock.monotonic() - began > reconnectBackoff.maxMs ? 1 : failures + 1
      cancelRetry = clock.after(backoffDelay(reconnectBackoff, failures), connect, 'retry')
    })
    new Session(socket, { handler, clock, log, onSnapshot: () => (problem = undefined) })
  }

  connect()
  return {
    get problem() {
      return problem
    },
    close() {
      closed = true
      problem = 'The NRI connection is closed.'
      cancelRetry?.()
      socket.destroy()
    },
  }
}

export function socketPath(given = '/var/run/nri/nri.sock'): string {
  const path = resolve(given)
  if (Buffer.byteLength(path) <= longestSocketPath) return path
  throw new UsageError(`The NRI socket path ${path} is over ${longestSocketPath} bytes. Use a shorter one.`)
}

export function describeFailure(failure: unknown, path: string): string {
  if (hasCode(failure, 'ENOENT', 'ENOTDIR')) {
    return (
      `There is no NRI socket at ${path}. Enable NRI in the runtime (containerd 1.7: disable = false under ` +
      `[plugins."io.containerd.nri.v1.nri"]), mount the socket's folder, or set --nri-socket.`
    )
  }
  if (hasCode(failure, 'EACCES', 'EPERM')) {
    return `No permission to open the NRI socket ${path}. Run as root.`
  }
  if (hasCode(failure, 'ECONNREFUSED')) {
    return (
      `Nothing listens on the NRI socket ${path}. Start the runtime, and mount the socket's folder ` +
      `and not the socket itself, which is replaced at each start.`
    )
  }
  return `The NRI connection to ${path} ended (${messageOf(failure)}).`
}
