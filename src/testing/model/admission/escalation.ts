import { equal } from '../../../kube/json.js'
import type { PolicyRule } from '../../../kube/kinds.js'
import type { Call } from '../call.js'
import {
  allows,
  isAllowed,
  isPrivileged,
  missingRoles,
  rbacGroup,
  rulesOf,
  rulesOfRole,
  type Access,
  type RoleRef,
} from '../rbac.js'
import { forbidden, notFound } from '../statuses.js'
import type { Attempt } from './attempt.js'

/** Nobody grants a permission that they lack, unless they may `escalate` or `bind` the role. */
export function refuseEscalation({ store, type, user, route }: Call, { object, oldObject }: Attempt): void {
  if (type.group !== rbacGroup || !object || isPrivileged(user)) return
  const withoutOwners = ({ metadata, ...rest }: typeof object) => [
    rest,
    metadata.labels,
    metadata.annotations,
  ]
  if (oldObject && equal(withoutOwners(object), withoutOwners(oldObject))) return
  const { namespace } = route
  const ref = object.roleRef as RoleRef | undefined
  const role = { group: rbacGroup, plural: ref ? `${ref.kind.toLowerCase()}s` : type.plural }
  const exemption = { group: rbacGroup, resource: role.plural, namespace, name: ref?.name ?? route.name }
  if (isAllowed(store, user, { ...exemption, verb: ref ? 'bind' : 'escalate' })) return
  const granted = ref ? rulesOfRole(store, ref, namespace) : ((object.rules ?? []) as PolicyRule[])
  if (!granted) throw notFound(type, exemption.name)
  const held = rulesOf(store, user, namespace)
  const lacking = granted.flatMap(accessesOf).filter((access) => !held.some((rule) => allows(rule, access)))
  if (lacking.length === 0) return
  const missing = missingRoles(store, user, namespace).map(
    ({ kind, name }) => `${kind.toLowerCase()}s.${rbacGroup} "${name}" not found`,
  )
  const unresolved = missing.length > 0 ? `; resolution errors: [${missing.join(' ')}]` : ''
  const who = `user "${user.username}" (groups=[${user.groups.map((group) => `"${group}"`).join(' ')}])`
  const why = `${who} is attempting to grant RBAC permissions not currently held:\n${described(lacking)}${unresolved}`
  throw forbidden(type, object.metadata.name, why)
}

const accessesOf = ({
  verbs,
  apiGroups = [],
  resources = [],
  resourceNames,
  nonResourceURLs = [],
}: PolicyRule): Access[] =>
  verbs.flatMap((verb) => [
    ...nonResourceURLs.map((path) => ({ verb, path })),
    ...apiGroups.flatMap((group) =>
      resources.flatMap((whole) => {
        const [resource, subresource] = whole.split('/')
        return (resourceNames ?? ['']).map((name) => ({ verb, group, resource, subresource, name }))
      }),
    ),
  ])

function described(accesses: Access[]): string {
  const verbs = new Map<string, string[]>()
  for (const { verb, group, resource, subresource, name, path } of accesses) {
    const names = name ? `, ResourceNames:["${name}"]` : ''
    const subject = path
      ? `NonResourceURLs:["${path}"]`
      : `APIGroups:["${group}"], Resources:["${resource}${subresource ? `/${subresource}` : ''}"]${names}`
    verbs.set(subject, [...(verbs.get(subject) ?? []), `"${verb}"`])
  }
  return [...verbs]
    .map(([subject, list]) => `{${subject}, Verbs:[${list.join(' ')}]}`)
    .sort()
    .join('\n')
}
