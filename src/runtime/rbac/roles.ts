import type { Kind, Manifest } from '../../kube/kind.js'
import {
  ClusterRole,
  ClusterRoleBinding,
  Role,
  RoleBinding,
  ServiceAccount,
  type PolicyRule,
} from '../../kube/kinds.js'
import { checkNamespaces } from '../../workloads/names.js'
import { controllersIn, type Definition } from '../define/definitions.js'
import { webhookSite, type WebhookOptions } from '../define/webhook-site.js'
import { defaultProgramName } from '../leader/lease-name.js'
import {
  describePermissions,
  leasePermissions,
  permissionsOf,
  placedIn,
  webhookPermissions,
  type Permission,
} from './permissions.js'
import { beyondWildcards, ofUnknownScope, type ClusterResource } from './scopes.js'

export interface RoleOptions {
  /** Of the service account, and of its roles. */
  name?: string
  /** Where the controllers run. */
  namespace: string
  /** The namespaces that they watch. Default: all. */
  namespaces?: readonly string[]
  leaderElection: boolean
  /** By default their Service has the name and the namespace of the service account. */
  webhooks?: WebhookOptions
  /** Only for a test: other projects' cluster-scoped resources. With them, a `*` covers every cluster-scoped kind. */
  clusterResources?: readonly ClusterResource[]
  /** Is told of `rules` that the roles may not grant. */
  warn?: (message: string) => void
}

/**
 * The RBAC rules that these controllers need, for one ClusterRole. Those for registering webhooks name objects that
 * depend on where the manager runs, so only `evenkeel rbac` has them.
 *
 * @example
 * await client.apply(ClusterRole, { metadata: { name: 'greetings' }, rules: rulesFor([controller]) })
 */
export function rulesFor(controllers: readonly Definition[]): PolicyRule[] {
  return [...asRules(controllers.flatMap(permissionsOf)), ...nonResourceRules(controllers)]
}

type RbacManifest = { apiVersion: string; kind: string; metadata: Manifest['metadata'] }

/** A service account with the least that these controllers need: a ClusterRole, and a Role for each namespace. */
export function rolesFor(controllers: readonly Definition[], options: RoleOptions): RbacManifest[] {
  const { name = defaultProgramName(controllers), namespace: home, namespaces = [], leaderElection } = options
  checkNamespaces([home, ...namespaces])
  const site = webhookSite(controllers, options.webhooks ?? {}, { namespace: home, name })
  const needed = [...controllers.flatMap(permissionsOf), ...(leaderElection ? leasePermissions(home) : [])]
  const unsure = namespaces.length > 0 ? ofUnknownScope(needed) : []
  if (unsure.length > 0) {
    options.warn?.(
      `These rules are granted only in the watched namespaces for other projects' kinds: ${describePermissions(unsure)}. If such a kind is cluster-scoped, add it to reads, with namespaced: false.`,
    )
  }
  const beyond = namespaces.length > 0 ? beyondWildcards(needed).map(({ resource }) => resource) : []
  if (beyond.length > 0) {
    options.warn?.(
      `A * in the resources of rules is granted only in the watched namespaces, and so not for ${beyond.slice(0, 5).join(', ')}${beyond.length > 5 ? ' and others' : ''}. Name each cluster-scoped resource that the controller needs.`,
    )
  }
  const permissions = placedIn(namespaces, needed, options.clusterResources)
  const account = { kind: ServiceAccount.kind, name, namespace: home }
  const manifests = [
    manifest(ServiceAccount, name, home),
    ...boundRoles(account, { role: name, binding: name }, permissions, nonResourceRules(controllers)),
  ]
  if (!site) return manifests
  // A release with no webhooks leaves these roles in place, and needs them to remove the last registration.
  const { configuration: role, service } = site
  const binding = name === service.name ? role : `${name}.${role}`
  return [
    ...manifests,
    ...boundRoles(account, { role, binding }, placedIn(namespaces, webhookPermissions(controllers, site))),
  ]
}

const manifest = (
  { apiVersion, kind }: Kind,
  name: string,
  namespace?: string,
  body?: object,
): RbacManifest => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...body,
})

/** A ClusterRole and a Role for each namespace, each with its binding. */
function boundRoles(
  subject: { kind: string; name: string; namespace: string },
  names: { role: string; binding: string },
  permissions: readonly Permission[],
  clusterRules: readonly PolicyRule[] = [],
): RbacManifest[] {
  return [...new Set([undefined, ...permissions.map(({ namespace }) => namespace)])].flatMap((namespace) => {
    const rules = asRules(permissions.filter((permission) => permission.namespace === namespace))
    if (!namespace) rules.push(...clusterRules)
    if (rules.length === 0) return []
    const [role, binding] = namespace ? [Role, RoleBinding] : [ClusterRole, ClusterRoleBinding]
    const roleRef = { apiGroup: role.group, kind: role.kind, name: names.role }
    return [
      manifest(role, names.role, namespace, { rules }),
      manifest(binding, names.binding, namespace, { roleRef, subjects: [subject] }),
    ]
  })
}

const nonResourceRules = (controllers: readonly Definition[]): PolicyRule[] =>
  controllersIn(controllers)
    .flatMap(({ options }) => options.rules ?? [])
    .filter((rule) => rule.nonResourceURLs)

/** Folds permissions into as few RBAC rules as stay readable: one for each group and set of verbs. */
function asRules(permissions: readonly Permission[]): PolicyRule[] {
  const verbsOf = new Map<string, Permission & { verbs: Set<string> }>()
  for (const permission of permissions) {
    const id = [permission.group, permission.resource, permission.name ?? ''].join(' ')
    verbsOf.set(id, {
      ...permission,
      verbs: (verbsOf.get(id)?.verbs ?? new Set<string>()).add(permission.verb),
    })
  }
  const rules = new Map<string, PolicyRule>()
  for (const [, { group, resource, name, verbs }] of [...verbsOf].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const sorted = [...verbs].sort()
    const id = JSON.stringify([group, sorted, name])
    const resources = [...(rules.get(id)?.resources ?? []), resource]
    rules.set(id, {
      apiGroups: [group],
      resources,
      ...(name !== undefined && { resourceNames: [name] }),
      verbs: sorted,
    })
  }
  return [...rules.values()]
}
