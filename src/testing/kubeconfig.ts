import { stringify } from 'yaml'
import type { KeyPair } from '../base/authority.js'

interface KubeconfigFields {
  server: string
  /** The authority's certificate, as PEM. A server without TLS has none. */
  ca?: string
  credential: { token: string } | KeyPair
  namespace?: string
}

const base64 = (text: string) => Buffer.from(text).toString('base64')

/** A kubeconfig that refers to no other file. */
export function formatKubeconfig({ server, ca, credential, namespace }: KubeconfigFields): string {
  const name = 'evenkeel'
  const user =
    'token' in credential
      ? credential
      : { 'client-certificate-data': base64(credential.cert), 'client-key-data': base64(credential.key) }
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': ca && base64(ca) } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  })
}
