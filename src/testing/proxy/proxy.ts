import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer, type RequestListener } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import type { Socket } from 'node:net'
import { join } from 'node:path'
import { toMs, type Duration } from '../../observe/index.js'
import { createAuthority } from '../certificates.js'
import { formatKubeconfig } from '../kubeconfig.js'
import { listenOnFreePort } from '../ports.js'
import { removeDirectory, temporaryDirectory } from '../temporary-directory.js'
import { exchange } from './exchange.js'
import { faults, type Fault } from './faults.js'
import { matches, type ProxiedRequest, type RequestMatch } from './request.js'
import { Rules, type Rule, type RuleOptions } from './rules.js'
import { connectUpstream, type Upstream } from './upstream.js'
import { Watches } from './watches.js'

/** Options of {@link startFaultProxy}. A `Cluster` can be passed as it is. */
export interface FaultProxyOptions {
  kubeconfig: string
  /** The default namespace in the proxy's own kubeconfig. Default: that of `kubeconfig`. */
  namespace?: string
}

/** A proxy in front of the real API server that records each request and injects faults on demand. */
export interface FaultProxy extends AsyncDisposable {
  /** The path of the kubeconfig to give to the code under test. */
  readonly kubeconfig: string
  /** The proxy's URL, on loopback. */
  readonly server: string

  /** The requests so far, in order of arrival. */
  requests(match?: RequestMatch): ProxiedRequest[]
  /** How many requests have arrived. */
  count(match?: RequestMatch): number
  /** Forgets the requests so far. */
  clearRequests(): void

  /** Injects a fault into matching requests. Given several faults, it picks one at random each time. */
  inject(match: RequestMatch, fault: Fault | readonly Fault[], options?: RuleOptions): Rule
  /** Holds matching requests back from the real server until the rule is removed. */
  hold(match: RequestMatch, options?: RuleOptions): Rule

  /** Holds back the events of matching watches, including future watches, until removed. No event is lost. */
  holdWatches(match?: RequestMatch): { remove(): void }
  /** Delays each event of matching watches, including future watches, until removed. */
  delayWatches(by: Duration, match?: RequestMatch): { remove(): void }
  /** Breaks the connections of open watches, losing any events held back. Returns how many matched. */
  cutWatches(match?: RequestMatch): number
  /** Ends open watches with a 410, losing any events held back. Returns how many matched. */
  expireWatches(match?: RequestMatch): number
  /** Leaves open watches connected, but sends nothing more on them. Returns how many matched. */
  silenceWatches(match?: RequestMatch): number

  /** Breaks every connection and refuses new ones. */
  goOffline(): Promise<void>
  /** Accepts connections again, at the same address. */
  goOnline(): Promise<void>
  /** Removes every rule, hold and delay. */
  clearFaults(): void
  /** Ends the proxy. Rejects if a fault or a predicate of yours has thrown. */
  stop(): Promise<void>
}

/**
 * Starts a fault proxy in front of the server in `kubeconfig`. Requests are forwarded with that file's credentials.
 *
 * @example
 * const proxy = await startFaultProxy({ kubeconfig: cluster.kubeconfig })
 * proxy.inject({ verb: 'write' }, [faults.conflict(), faults.lostReply()], { share: 0.3 })
 * const client = createClient({ kubeconfig: proxy.kubeconfig })
 */
export async function startFaultProxy(options: FaultProxyOptions): Promise<FaultProxy> {
  const upstream = await connectUpstream(options.kubeconfig)
  return openProxy(upstream, { namespace: options.namespace ?? upstream.namespace, tls: true })
}

/**
 * A proxy without `tls` is much cheaper. No client sends it credentials, so its token is the start of each path.
 * Stopping it closes `upstream`.
 */
export async function openProxy(
  upstream: Upstream,
  { namespace, tls }: { namespace: string; tls: boolean },
): Promise<FaultProxy> {
  const state = {
    upstream,
    rules: new Rules(),
    watches: new Watches(),
    requests: new Array<ProxiedRequest>(),
  }
  const { rules, watches, requests } = state
  const thrown: unknown[] = []
  const sockets = new Set<Socket>()
  const authority = tls ? createAuthority() : undefined
  const token = randomBytes(24).toString('hex')
  const prefix = tls ? '' : `/${token}`

  const serve: RequestListener = (incoming, response) => {
    const { headers, url = '' } = incoming
    // Python's client writes the scheme in lower case.
    const hasToken = tls
      ? headers.authorization?.replace(/^bearer /i, 'Bearer ') === `Bearer ${token}`
      : url.startsWith(`${prefix}/`)
    if (!hasToken) return void response.writeHead(401).end()
    incoming.url = url.slice(prefix.length)
    exchange(incoming, response, state).catch((error: unknown) => {
      thrown.push(error)
      response.destroy()
    })
  }
  const listener = authority
    ? createTlsServer(authority.issue('fault-proxy', { hosts: ['127.0.0.1'] }), serve)
    : createServer(serve)
  // Closing an idle connection just as the client reuses it would be an unplanned fault.
  listener.keepAliveTimeout = 0
  listener.on('connection', (socket: Socket) => sockets.add(socket.on('close', () => sockets.delete(socket))))
  const port = await listenOnFreePort(listener)
  const server = `${tls ? 'https' : 'http'}://127.0.0.1:${port}`

  const directory = temporaryDirectory('evenkeel-proxy-')
  const kubeconfig = join(directory, 'kubeconfig')
  writeFileSync(
    kubeconfig,
    formatKubeconfig({ server: server + prefix, ca: authority?.cert, credential: { token }, namespace }),
  )

  async function goOffline(): Promise<void> {
    const closed = new Promise((resolve) => listener.close(resolve))
    for (const socket of sockets) socket.destroy()
    await closed
  }

  async function stop(): Promise<void> {
    await goOffline()
    upstream.close()
    removeDirectory(directory)
    if (thrown.length > 0) throw thrown.splice(0)[0]
  }

  const chosen = (match: RequestMatch = {}) => requests.filter((request) => matches(match, request))
  return {
    kubeconfig,
    server,
    requests: chosen,
    count: (match) => chosen(match).length,
    clearRequests: () => void (requests.length = 0),
    inject: (match, fault, options) => rules.add(match, [fault].flat(), options),
    hold(match, options) {
      let release = () => {}
      const released = new Promise<void>((resolve) => (release = resolve))
      return rules.add(match, [faults.before(() => released)], options, release)
    },
    holdWatches: (match = {}) => watches.lag({ match, ms: Infinity }),
    delayWatches: (by, match = {}) => watches.lag({ match, ms: toMs(by, 'The delay') }),
    cutWatches: (match = {}) => watches.interrupt('cut', match),
    expireWatches: (match = {}) => watches.interrupt('expire', match),
    silenceWatches: (match = {}) => watches.interrupt('silence', match),
    goOffline,
    async goOnline() {
      if (!listener.listening) await once(listener.listen(port, '127.0.0.1'), 'listening')
    },
    clearFaults() {
      rules.clear()
      watches.clearLags()
    },
    stop,
    [Symbol.asyncDispose]: stop,
  }
}
