import { fieldOf } from '../../kube/json.js'
import type { PolicyRule } from '../../kube/kinds.js'
import type { LabelSelector } from '../../kube/selector.js'
import type { Request } from '../../kube/send.js'
import type { User } from './call.js'
import type { Stored } from './objects/types.js'
import type { Route } from './route.js'
import { selects, termsOf } from './selection.js'
import { forbidden } from './statuses.js'
import type { Store } from './store.js'

export const rbacGroup = 'rbac.authorization.k8s.io'

/** What someone wants to do. A request for no resource has a `path`. */
export interface Access {
  verb: string
  group?: string
  resource?: string
  subresource?: string
  namespace?: string
  name?: string
  path?: string
}

export interface RoleRef {
  kind: string
  name: string
}

type Binding = Stored & { roleRef: RoleRef; subjects?: { kind: string; name: string; namespace?: string }[] }

export const administrator: User = { username: 'admin', groups: ['system:masters', 'system:authenticated'] }

export function userOf({ headers }: Pick<Request, 'headers'>): User {
  const username = headers?.['impersonate-user']
  return username ? userNamed(username) : administrator
}

/** A user, with the groups that the server adds. */
export function userNamed(username: string, given?: readonly string[]): User {
  if (username === 'system:anonymous') return { username, groups: ['system:unauthenticated'] }
  const namespace = /^system:serviceaccount:([^:]+):/.exec(username)?.[1]
  const groups = given ?? (namespace ? ['system:serviceaccounts', `system:serviceaccounts:${namespace}`] : [])
  return {
    username,
    groups: groups.includes('system:authenticated') ? groups : [...groups, 'system:authenticated'],
  }
}

export const isPrivileged = ({ groups }: User): boolean => groups.includes('system:masters')

export function accessOf(route: Route): Access {
  const { verb, group, resource, subresource, path, query } = route
  if (!resource) return { verb, path }
  const namespace = resource === 'namespaces' && !group ? route.name : route.namespace
  const selected =
    verb === 'list' || verb === 'watch'
      ? termsOf(query.fieldSelector).find(({ field, equals }) => equals && field === 'metadata.name')
      : undefined
  const name = selected?.value ?? route.name
  return { verb: verb === 'apply' ? 'patch' : verb, group, resource, subresource, namespace, name }
}

/** Throws the server's refusal unless the user may do this. */
export function authorize(store: Store, user: User, access: Access): void {
  if (isAllowed(store, user, access)) return
  const { verb, group = '', resource = '', subresource, namespace, name = '', path } = access
  const what = subresource ? `${resource}/${subresource}` : resource
  const where = namespace ? `in the namespace "${namespace}"` : 'at the cluster scope'
  const deed = path ? `path "${path}"` : `resource "${what}" in API group "${group}" ${where}`
  const missing = missingRoles(store, user, namespace).map(
    ({ kind, name }) => `${kind.toLowerCase()}.${rbacGroup} "${name}" not found`,
  )
  const hint =
    missing.length > 1 ? `: RBAC: [${missing.join(', ')}]` : missing.map((each) => `: RBAC: ${each}`).join()
  throw forbidden({ group, plural: resource }, name, `User "${user.username}" cannot ${verb} ${deed}${hint}`)
}

export const isAllowed = (store: Store, user: User, access: Access): boolean =>
  isPrivileged(user) || rulesOf(store, user, access.namespace).some((rule) => allows(rule, access))

/** What a user may do in a namespace, or with none, in all of the cluster. */
export const rulesOf = (store: Store, user: User, namespace: string | undefined): PolicyRule[] =>
  bindingsOf(store, user, namespace).flatMap(
    ({ roleRef, metadata }) => rulesOfRole(store, roleRef, metadata.namespace) ?? [],
  )

/** The roles that a user is bound to, and that do not exist. */
export const missingRoles = (store: Store, user: User, namespace: string | undefined): RoleRef[] =>
  bindingsOf(store, user, namespace)
    .filter(({ roleRef, metadata }) => !rulesOfRole(store, roleRef, metadata.namespace))
    .map(({ roleRef }) => roleRef)

function bindingsOf(store: Store, { username, groups }: User, namespace: string | undefined): Binding[] {
  const local = namespace ? store.list(`rolebindings.${rbacGroup}`, namespace) : []
  const bindings = store.list(`clusterrolebindings.${rbacGroup}`).concat(local) as Binding[]
  return bindings.filter(({ subjects, metadata }) =>
    subjects?.some(({ kind, name, namespace = metadata.namespace }) => {
      if (kind === 'Group') return groups.includes(name)
      return username === (kind === 'User' ? name : `system:serviceaccount:${namespace}:${name}`)
    }),
  )
}

/** It is undefined if there is no such role. */
export function rulesOfRole(
  store: Store,
  ref: RoleRef,
  namespace: string | undefined,
): PolicyRule[] | undefined {
  const role =
    ref.kind === 'Role'
      ? store.get(`roles.${rbacGroup}`, namespace, ref.name)
      : store.get(`clusterroles.${rbacGroup}`, undefined, ref.name)
  return role && aggregated(store, role, [])
}

function aggregated(store: Store, role: Stored, visited: Stored[]): PolicyRule[] {
  if (!role.aggregationRule) return (role.rules ?? []) as PolicyRule[]
  visited.push(role)
  const selectors = (fieldOf(role.aggregationRule, 'clusterRoleSelectors') ?? []) as LabelSelector[]
  return store
    .list(`clusterroles.${rbacGroup}`)
    .filter((each) => !visited.includes(each) && selectors.some((one) => selects(one, each.metadata.labels)))
    .flatMap((each) => aggregated(store, each, visited))
}

const has = (list: readonly string[] | undefined, value: string): boolean =>
  list !== undefined && (list.includes(value) || list.includes('*'))

export function allows(rule: PolicyRule, access: Access): boolean {
  const { verb, group = '', resource = '', subresource, name = '', path } = access
  if (!has(rule.verbs, verb)) return false
  if (path !== undefined)
    return (rule.nonResourceURLs ?? []).some((url) =>
      url.endsWith('*') ? path.startsWith(url.slice(0, -1)) : url === path,
    )
  const named = subresource
    ? has(rule.resources, `${resource}/${subresource}`) || has(rule.resources, `*/${subresource}`)
    : has(rule.resources, resource)
  return (
    named && has(rule.apiGroups, group) && (!rule.resourceNames?.length || rule.resourceNames.includes(name))
  )
}
