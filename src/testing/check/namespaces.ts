import { text } from 'node:stream/consumers'
import { ApiError, hasReason } from '../../failure/api-error.js'
import { withConflictRetry } from '../../failure/conflict-retry.js'
import type { KubeObject } from '../../kube/kind.js'
import { Namespace, ServiceAccount } from '../../kube/kinds.js'
import { objectPath } from '../../kube/paths.js'
import type { Site } from './site.js'

const finalizer = 'evenkeel.dev/check'

/**
 * Puts our finalizer in place of Kubernetes' own on a new namespace. The namespace controller would wait 5 s and
 * then sweep some 60 kinds, and might still be at it when the next run has a namespace of the same name.
 */
export async function takeCharge({ admin, upstream }: Site, name: string): Promise<void> {
  const replaceFinalizer = async (): Promise<void> => {
    const current = await admin.get(Namespace, name)
    if (!current) return
    // If its owner has gone, it may be on its way out already. It is still empty, so nothing need hold it.
    const { finalizers = [], deletionTimestamp } = current.metadata
    const metadata = {
      ...current.metadata,
      finalizers: deletionTimestamp ? finalizers : [...finalizers, finalizer],
    }
    const body = Buffer.from(JSON.stringify({ ...current, metadata, spec: {} }))
    const answer = await upstream.send(
      'PUT',
      objectPath(Namespace, undefined, name, 'finalize'),
      { 'content-type': 'application/json' },
      body,
    )
    const message = await text(answer)
    if (answer.statusCode !== 200) throw new ApiError({ code: answer.statusCode, message })
  }
  await Promise.all([
    withConflictRetry(replaceFinalizer),
    // Until it has this account a namespace refuses pods, which would be a fault that no plan ordered.
    admin
      .create(ServiceAccount, { metadata: { namespace: name, name: 'default' } })
      .catch(unless('AlreadyExists', 'Forbidden', 'NotFound')),
  ])
}

export const isHeld = (namespace: KubeObject): boolean =>
  namespace.metadata.finalizers?.includes(finalizer) ?? false

/** Lets an emptied namespace go. If it has changed meanwhile, the caller will see it again. */
export async function release({ admin }: Site, namespace: KubeObject): Promise<void> {
  const { resourceVersion, finalizers = [] } = namespace.metadata
  const metadata = { resourceVersion, finalizers: finalizers.filter((other) => other !== finalizer) }
  await admin.patch(Namespace, namespace, { metadata }).catch(unless('Conflict', 'NotFound'))
}

export const unless =
  (...reasons: string[]) =>
  (error: unknown): void => {
    if (!reasons.some((reason) => hasReason(error, reason))) throw error
  }
