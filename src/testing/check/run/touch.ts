import { hasReason } from '../../../failure/api-error.js'
import type { Client } from '../../../kube/client-types.js'
import type { ProxiedRequest } from '../../proxy/request.js'
import type { ClusterObjects } from './environment.js'

/** Changes the object that a request names, and changes it back, as another writer might. */
export async function touch(admin: Client, objects: ClusterObjects, request: ProxiedRequest): Promise<void> {
  const { verb, namespace, name } = request
  const kind = verb !== 'create' && name ? await objects.watch(request) : undefined
  if (!kind) return
  for (const value of ['touched', null])
    await admin
      .patch(kind, { namespace, name }, { metadata: { annotations: { 'evenkeel.dev/check': value } } })
      .catch(ignoreReasons('NotFound'))
}

export const ignoreReasons =
  (...reasons: string[]) =>
  (error: unknown): void => {
    if (!reasons.some((reason) => hasReason(error, reason))) throw error
  }
