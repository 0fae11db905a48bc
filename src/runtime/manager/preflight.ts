import { hasReason } from '../../failure/api-error.js'
import { isUnserved, type ApiClient } from '../../kube/client.js'
import { keyOf, resourceName } from '../../kube/kind.js'
import { collectionPath } from '../../kube/paths.js'
import type { World } from '../../kube/world.js'
import type { Logger } from '../../observe/logger.js'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { isOwnResource } from '../../resource/resource.js'
import type { Informer } from '../cache/informer.js'
import { refuseSecondLease } from '../leader/earlier-lease.js'
import {
  describePermissions,
  leasePermissions,
  missingPermissions,
  permissionsOf,
  webhookPermissions,
  type Permission,
} from '../rbac/permissions.js'
import type { Place } from './options.js'
import type { Runnable } from './runnables.js'
import type { ManagerOptions } from './types.js'

const grantThem = '"evenkeel rbac MODULE" prints the roles to apply. Give it the same flags.'

/** The checks that a manager makes before it stores anything. */
export const preflight = (
  clients: { fenced: ApiClient; forLease(): ApiClient },
  { controllers, namespaces = [], leaderElection }: ManagerOptions,
  { election, site }: Place,
  world: World,
  log: Logger,
): Runnable => ({
  async start() {
    const permissions = [
      ...controllers.flatMap(permissionsOf),
      ...(election ? leasePermissions(election.lease.namespace) : []),
      ...(site ? webhookPermissions(controllers, site) : []),
    ]
    await checkPermissions(clients.fenced, permissions, namespaces, log)
    const isNamed = typeof leaderElection === 'object' && leaderElection.name !== undefined
    if (election && !isNamed)
      await refuseSecondLease(
        clients.forLease(),
        election.lease,
        { controllers, namespaces },
        world.connectionClock.now(),
      )
  },
})

/** Fails quickly, and names the fix, when there is no cluster or it does not know us. */
export async function checkConnection(client: ApiClient): Promise<void> {
  try {
    await client.readText('/version', { timeout: '10s' })
  } catch (error) {
    // Any other response shows that a server is there, and the watches keep retrying until it works.
    const problem = explainConnection(error)
    if (problem) throw problem
  }
}

/** The error to show a person, if this one means that the cluster cannot be used at all. */
export function explainConnection(error: unknown): UsageError | undefined {
  if (hasReason(error, 'Unauthorized')) {
    return new UsageError(
      'The API server refused our credentials (401). Log in again, or check the user in the kubeconfig. An http:// server is sent none.',
    )
  }
  if (!hasReason(error, 'Unreachable')) return undefined
  if (error.cause instanceof UsageError) return error.cause
  return new UsageError(
    `${error.message}. Check that the cluster is running and that the kubeconfig points at it.`,
  )
}

/** Names every missing permission in one message. It is fatal only if the controllers could do nothing. */
async function checkPermissions(
  client: ApiClient,
  permissions: Permission[],
  namespaces: readonly string[],
  log: Logger,
): Promise<void> {
  const missing = await missingPermissions(client, permissions, namespaces)
  if (missing.length === 0) return
  const message = `RBAC forbids these, which the controllers need: ${describePermissions(missing)}. ${grantThem}`
  if (missing.some(({ required }) => required)) throw new UsageError(message)
  log.warn(message)
}

/** Resolves when an informer has its first list, or when an optional one turns out to be missing. Later errors are logged. */
export function firstList(informer: Informer, optional: boolean, log: Logger): Promise<void> {
  const { kind } = informer.scope
  const resource = resourceName(kind)
  let lastLogged: string | undefined
  return new Promise((resolve, reject) => {
    informer.listen({
      onSynced: resolve,
      onChange: () => (lastLogged = undefined),
      onSkipped: ({ metadata }, error) =>
        log.error(
          { resource, object: keyOf(metadata), error: messageOf(error) },
          'Skipped a change to an object',
        ),
      onWentBack: (versions) =>
        log.warn(
          { resource, ...versions },
          'Versions went back, as after a restore of etcd, so the cache was rebuilt',
        ),
      onError(error) {
        const absent = isUnserved(error)
        const refused = absent || hasReason(error, 'Forbidden')
        if (refused && !optional && !informer.synced) {
          const install = isOwnResource(kind)
            ? 'Install its CRD: evenkeel crds MODULE | kubectl apply -f -'
            : 'Install its CRD, or mark the kind { optional: true }. If it is installed, check that its version, plural and scope are those that "kubectl api-resources" shows.'
          const problem = absent
            ? `The cluster does not serve ${resource} (${kind.kind}) at ${collectionPath(kind, informer.scope.namespaces?.[0])}. ${install}`
            : `${messageOf(error)}. ${grantThem}`
          return reject(new UsageError(problem))
        }
        if (refused) resolve()
        if (lastLogged === messageOf(error)) return
        lastLogged = messageOf(error)
        if (absent && optional)
          log.info({ resource }, 'An optional kind is not installed. It is picked up when it appears')
        else if (!hasReason(error, 'Unreachable'))
          log.warn({ resource, error: lastLogged }, 'A watch failed, and will be retried')
      },
    })
  })
}
