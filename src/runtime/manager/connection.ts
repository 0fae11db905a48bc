import { findClusterConfig } from '../../kube/auth/kubeconfig.js'
import type { CallOptions } from '../../kube/client-types.js'
import { HttpClient, type ConnectedClient } from '../../kube/client.js'
import { Batcher } from '../../kube/http/batcher.js'
import type { TransportHooks } from '../../kube/http/transport.js'
import type { ManagerOptions } from './types.js'

/** All that a manager needs from a client. */
export interface ManagerClient extends Omit<ConnectedClient, 'followLogs'> {
  /** Reads a path that belongs to no kind, such as `/version`. */
  readText(path: string, options?: CallOptions): Promise<string>
}

/** A manager's way to its API server. A test can give it one that needs no cluster. */
export interface Connection {
  /** Names the server in logs and metrics. */
  readonly host: string
  createClient(hooks: TransportHooks): ManagerClient
}

export function httpConnection(options: ManagerOptions): Connection {
  const config = findClusterConfig(options)
  const { connectionClock: clock, random, requestTimeout: timeout } = options
  return {
    host: new URL(config.cluster.server).host,
    createClient: (hooks) => new HttpClient(config, { clock, random, timeout }, hooks, new Batcher()),
  }
}
