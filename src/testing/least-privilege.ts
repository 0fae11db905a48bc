// An administrator never meets a missing permission, so managers in tests sign in as they would in production.
import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { parseDocument } from 'yaml'
import { findClusterConfig } from '../kube/auth/kubeconfig.js'
import { createClient } from '../kube/client.js'
import { defineKind } from '../kube/define-kind.js'
import { isOfKind } from '../kube/kind.js'
import { ClusterRole, CustomResourceDefinition, Role, type PolicyRule } from '../kube/kinds.js'
import { sleep, systemClock } from '../observe/clock.js'
import type { ManagerOptions } from '../runtime/manager/types.js'
import { permissionsOf } from '../runtime/rbac/permissions.js'
import { rolesFor } from '../runtime/rbac/roles.js'
import { ofUnknownScope, type ClusterResource } from '../runtime/rbac/scopes.js'
import { applyManifests } from './install.js'

export interface LeastPrivilegeOptions extends Pick<
  ManagerOptions,
  'controllers' | 'namespaces' | 'leaderElection' | 'webhooks'
> {
  /** An administrator's. */
  kubeconfig: string
  /** The kubeconfig of a fault proxy to go through. The new one is written beside it. Default: `kubeconfig`. */
  through?: string
}

const SubjectAccessReview = defineKind<{ spec: object; status?: { allowed: boolean } }>({
  group: 'authorization.k8s.io',
  version: 'v1',
  kind: 'SubjectAccessReview',
  namespaced: false,
})

/** A kubeconfig for a new service account, which has only the roles that `evenkeel rbac` prints for a manager. */
export async function leastPrivilege(options: LeastPrivilegeOptions): Promise<string> {
  const {
    kubeconfig,
    through = kubeconfig,
    controllers,
    namespaces,
    leaderElection = false,
    webhooks,
  } = options
  const name = `manager-${randomBytes(5).toString('hex')}`
  const namespace =
    (typeof leaderElection === 'object' && leaderElection.namespace) ||
    findClusterConfig({ kubeconfig: through }).namespace
  const user = `system:serviceaccount:${namespace}:${name}`
  const manifests = rolesFor(controllers, {
    name,
    namespace,
    namespaces,
    leaderElection: Boolean(leaderElection),
    webhooks,
    clusterResources: await customClusterResources(options),
  })
  for (const { object } of await applyManifests({ kubeconfig }, manifests)) {
    const rule = isOfKind(Role, object) || isOfKind(ClusterRole, object) ? object.rules?.[0] : undefined
    if (rule) await untilInForce(kubeconfig, user, rule, object.metadata.namespace)
  }

  // The fault proxy replaces a request's credentials with its own, but passes impersonation on.
  const config = parseDocument(readFileSync(through, 'utf8'))
  config.setIn(['users', 0, 'user', 'as'], user)
  const path = `${through}-${name}`
  writeFileSync(path, String(config), { mode: 0o600, flag: 'wx' })
  return path
}

/** CRDs are large, so they are listed only if `rules` leave a doubt. */
async function customClusterResources({
  kubeconfig,
  controllers,
}: LeastPrivilegeOptions): Promise<ClusterResource[]> {
  if (ofUnknownScope(controllers.flatMap(permissionsOf)).length === 0) return []
  const client = createClient({ kubeconfig })
  const crds = await client.list(CustomResourceDefinition).finally(() => client.close())
  return crds.flatMap(({ spec }) =>
    spec.scope === 'Cluster' ? { group: spec.group, resource: spec.names.plural } : [],
  )
}

/** The authorizer reads roles from a cache, so a new one takes a moment. */
export async function untilInForce(
  kubeconfig: string,
  user: string,
  rule: PolicyRule,
  namespace?: string,
): Promise<void> {
  const {
    apiGroups,
    resources,
    resourceNames,
    verbs: [verb],
  } = rule
  const [resource, subresource] = resources?.[0]?.split('/') ?? []
  const resourceAttributes = {
    group: apiGroups?.[0],
    resource,
    subresource,
    name: resourceNames?.[0],
    namespace,
    verb,
  }
  const review = { metadata: {}, spec: { user, resourceAttributes } }
  const client = createClient({ kubeconfig })
  const signal = AbortSignal.timeout(60_000)
  try {
    while (!(await client.create(SubjectAccessReview, review)).status?.allowed)
      await sleep(systemClock, 5, { signal })
  } finally {
    await client.close()
  }
}
