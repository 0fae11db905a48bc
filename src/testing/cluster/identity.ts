import { hasReason } from '../../failure/api-error.js'
import { formatKubeconfig } from '../kubeconfig.js'
import type { Endpoint } from './endpoint.js'

/** Someone with no permissions until RBAC grants some. `namespace` defaults to `default`. */
export type Identity =
  { user: string; groups?: readonly string[] } | { serviceAccount: string; namespace?: string }

/** A user gets a client certificate. A service account is created if need be, and gets a token for a day. */
export async function kubeconfigOf(identity: Identity, endpoint: Endpoint): Promise<string> {
  const cluster = { server: endpoint.server, ca: endpoint.authority.cert }
  if ('user' in identity)
    return formatKubeconfig({ ...cluster, credential: endpoint.authority.issue(identity.user, identity) })

  const { serviceAccount: name, namespace = 'default' } = identity
  const accounts = `/api/v1/namespaces/${encodeURIComponent(namespace)}/serviceaccounts`
  await endpoint.send('POST', accounts, { metadata: { name } }).catch((error: unknown) => {
    if (!hasReason(error, 'Conflict')) throw error
  })
  const reply = await endpoint.send('POST', `${accounts}/${name}/token`, {
    spec: { expirationSeconds: 86_400 },
  })
  const { token } = (JSON.parse(reply) as { status: { token: string } }).status
  return formatKubeconfig({ ...cluster, credential: { token }, namespace })
}
