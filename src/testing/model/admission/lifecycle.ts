import type { Call } from '../call.js'
import { builtInType, crdOf } from '../served.js'
import { forbidden, notFound } from '../statuses.js'
import { nameOf, type Attempt } from './attempt.js'

const immortal = ['default', 'kube-system', 'kube-public']

/** Nothing is created in a namespace, or of a kind, that is missing or on its way out. */
export function checkLifecycle({ store, type, resource, route }: Call, attempt: Attempt): void {
  const { operation } = attempt
  if (operation === 'DELETE' && resource === 'namespaces' && immortal.includes(route.name))
    throw forbidden(type, route.name, 'this namespace may not be deleted')
  if (operation !== 'CREATE') return
  if (type.custom && crdOf(store, resource)?.metadata.deletionTimestamp)
    throw forbidden(
      type,
      attempt.object?.metadata.name ?? '',
      'create not allowed while custom resource definition is terminating',
    )
  if (!type.namespaced) return
  const namespace = store.get('namespaces', undefined, route.namespace)
  if (!namespace) throw notFound(builtInType('namespaces'), route.namespace)
  if (!namespace.metadata.deletionTimestamp) return
  const message = `namespace ${route.namespace} is being terminated`
  const why = `unable to create new content in namespace ${route.namespace} because it is being terminated`
  throw forbidden(type, nameOf(attempt), why, [
    { reason: 'NamespaceTerminating', message, field: 'metadata.namespace' },
  ])
}
