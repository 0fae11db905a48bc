import { readFileSync } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import { Agent, request } from 'node:https'
import { parse } from 'yaml'

export interface Upstream {
  namespace: string | undefined
  send(
    method: string,
    path: string,
    headers: Record<string, string | string[] | undefined>,
    body: Buffer,
  ): Promise<IncomingMessage>
  close(): void
}

interface Kubeconfig {
  clusters: [{ cluster: { server: string; 'certificate-authority-data': string } }]
  users: [{ user: Record<string, string | undefined> }]
  contexts: [{ context: { namespace?: string } }]
}

/** The way to the real server. */
export function connectUpstream(kubeconfig: string): Upstream {
  const {
    clusters: [{ cluster }],
    users: [{ user }],
    contexts: [{ context }],
  } = parse(readFileSync(kubeconfig, 'utf8')) as Kubeconfig
  const decode = (data: string | undefined) => data && Buffer.from(data, 'base64')
  const agent = new Agent({
    keepAlive: true,
    ca: decode(cluster['certificate-authority-data']),
    cert: decode(user['client-certificate-data']),
    key: decode(user['client-key-data']),
  })
  const authorization = user.token && { authorization: `Bearer ${user.token}` }
  return {
    namespace: context.namespace,
    send: (method, path, headers, body) =>
      new Promise((resolve, reject) => {
        request(cluster.server, { agent, method, path, headers: { ...headers, ...authorization } }, resolve)
          .on('error', reject)
          .end(body)
      }),
    close: () => agent.destroy(),
  }
}
