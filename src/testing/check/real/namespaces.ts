import { text } from 'node:stream/consumers'
import { ApiError } from '../../../failure/api-error.js'
import { withConflictRetry } from '../../../failure/conflict-retry.js'
import type { Client } from '../../../kube/client-types.js'
import type { KubeObject } from '../../../kube/kind.js'
import { Namespace, ServiceAccount } from '../../../kube/kinds.js'
import { objectPath } from '../../../kube/paths.js'
import type { Upstream } from '../../proxy/upstream.js'
import { namespaceFinalizer as finalizer } from '../compare/snapshot.js'
import { ignoreReasons } from '../run/touch.js'

/**
 * Replaces Kubernetes' finalizer on a new namespace with ours. On deletion, the namespace controller would
 * wait 5 s and then go through some 60 kinds, and might still be deleting when the next run reuses the name.
 */
export async function takeOverNamespace(
  { admin, upstream }: { admin: Client; upstream: Upstream },
  name: string,
): Promise<void> {
  const replaceFinalizer = async (): Promise<void> => {
    const current = await admin.get(Namespace, name)
    if (!current) return
    // The namespace may already be terminating, if its owner was deleted. It is still empty, so it needs no
    // finalizer.
    const { finalizers = [], deletionTimestamp } = current.metadata
    const metadata = {
      ...current.metadata,
      finalizers: deletionTimestamp ? finalizers : [...finalizers, finalizer],
    }
    const body = Buffer.from(JSON.stringify({ ...current, metadata, spec: {} }))
    const response = await upstream.send(
      'PUT',
      objectPath(Namespace, undefined, name, 'finalize'),
      { 'content-type': 'application/json' },
      body,
    )
    const message = await text(response)
    if (response.statusCode !== 200) throw new ApiError({ code: response.statusCode, message })
  }
  await Promise.all([
    withConflictRetry(replaceFinalizer),
    // A namespace rejects pods until it has this ServiceAccount, which would be an unplanned fault.
    admin
      .create(ServiceAccount, { metadata: { namespace: name, name: 'default' } })
      .catch(ignoreReasons('AlreadyExists', 'Forbidden', 'NotFound')),
  ])
}

export const hasOurFinalizer = (namespace: KubeObject): boolean =>
  namespace.metadata.finalizers?.includes(finalizer) ?? false

/** Removes our finalizer from an empty namespace. After a conflict, the caller's next pass tries again. */
export async function removeOurFinalizer(admin: Client, namespace: KubeObject): Promise<void> {
  const { resourceVersion, finalizers = [] } = namespace.metadata
  const metadata = { resourceVersion, finalizers: finalizers.filter((other) => other !== finalizer) }
  await admin.patch(Namespace, namespace, { metadata }).catch(ignoreReasons('Conflict', 'NotFound'))
}
