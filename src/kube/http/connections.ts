import { isIP } from 'node:net'
import { checkServerIdentity, createSecureContext, type ConnectionOptions } from 'node:tls'
import type { Dispatcher } from 'undici'
import type { TlsOptions } from '../auth/credentials.js'
import type { ClusterEntry } from '../auth/kubeconfig.js'
import { trusting } from '../auth/roots.js'
import { equal } from '../json.js'
import { loadPool, loadProxyAgent } from '../../base/lazy-packages.cjs'
import { hostOf, proxyFor } from './proxy.js'

const keepAliveTimeout = 30_000

/** A client's pools of connections: one for its server, and one for each port that a redirect has led to. */
export class Connections {
  readonly #cluster: ClusterEntry
  readonly #pools = new Map<string, { tls: TlsOptions; dispatcher: Dispatcher }>()

  constructor(cluster: ClusterEntry) {
    this.#cluster = cluster
  }

  to(origin: string, tls: TlsOptions): Dispatcher {
    const pool = this.#pools.get(origin)
    if (pool && equal(pool.tls, tls)) return pool.dispatcher
    // close() lets the watches that use the old certificates finish.
    pool?.dispatcher.close().catch(() => {})
    const dispatcher = connect({ ...this.#cluster, server: origin }, tls)
    this.#pools.set(origin, { tls, dispatcher })
    return dispatcher
  }

  async close(): Promise<void> {
    const pools = [...this.#pools.values()]
    this.#pools.clear()
    await Promise.all(pools.map(({ dispatcher }) => dispatcher.destroy()))
  }
}

/** A pool of connections to the server, through its proxy if it has one. */
function connect(
  cluster: ClusterEntry,
  { ca, cert, key, servername, rejectUnauthorized }: TlsOptions,
): Dispatcher {
  const uri = proxyFor(cluster)
  const server = new URL(cluster.server)
  // Over SOCKS, undici would send even an address as the server's name.
  const name = servername ?? (uri?.startsWith('socks') ? hostOf(server) : undefined)
  // With one shared context, the certificates are parsed once and not for each connection.
  const secureContext =
    server.protocol === 'https:' ? createSecureContext({ ...trusting(ca), cert, key }) : undefined
  const tls = { secureContext, rejectUnauthorized, ...expecting(name) }
  if (!uri) return new (loadPool())(server.origin, { connect: tls, keepAliveTimeout })

  // kubectl checks a proxy against the cluster's CA, and most other programs against the system's roots.
  const proxyTls = uri.startsWith('https:')
    ? { secureContext: createSecureContext(trusting(ca, undefined)), rejectUnauthorized }
    : undefined
  return new (loadProxyAgent())({ uri, requestTls: tls, proxyTls, keepAliveTimeout })
}

/** Checks the certificate against this name. Newer versions of Node.js refuse an address as `servername`. */
function expecting(name: string | undefined): Pick<ConnectionOptions, 'servername' | 'checkServerIdentity'> {
  if (!name || !isIP(name)) return { servername: name }
  return {
    servername: 'unnamed.invalid',
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  }
}
