import { createRequire } from 'node:module'
import type * as undici from 'undici'
import type { Identity } from './credentials.js'
import type { ClusterEntry } from './kubeconfig.js'
import { proxyFor } from './proxy.js'

const load = createRequire(import.meta.url)
const keepAliveTimeout = 30_000

/** A pool of connections to the server, through its proxy if it has one. */
export function connect(cluster: ClusterEntry, tls: Identity['tls']): undici.Dispatcher {
  const uri = proxyFor(cluster)
  if (uri) return new (load('undici') as typeof undici).ProxyAgent({ uri, requestTls: tls, keepAliveTimeout })
  // The whole of undici, with its fetch, caches and mocks, would add 8 MB and 90 ms to every start.
  const Pool = load('undici/lib/dispatcher/pool.js') as typeof undici.Pool
  return new Pool(new URL(cluster.server).origin, { connect: tls, keepAliveTimeout })
}
